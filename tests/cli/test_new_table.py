from pathlib import Path

import numpy as np
import pytest

from densefit import Classifier, Regressor

QUICK = {"n_members": 1, "epochs": 3, "hidden": (8,), "random_state": 0}


def as_csv(frame, **options):
    return frame.to_csv(index=False, **options)


SAVED_AS = {
    "semicolons": lambda homes: as_csv(homes, sep=";", decimal=","),
    "tabs": lambda homes: as_csv(homes, sep="\t"),
    "byte-order mark": lambda homes: "\ufeff" + as_csv(homes),
    "CRLF": lambda homes: as_csv(homes, lineterminator="\r\n"),
    "CR": lambda homes: as_csv(homes, lineterminator="\r"),
    "blank rows": lambda homes: as_csv(homes).replace("\n", "\n\n,,,,,\n", 9),
    "trailing column": lambda homes: as_csv(homes, lineterminator=",\n"),
    "title": lambda homes: "Homes sold\n\n" + as_csv(homes),
    "names": lambda homes: as_csv(homes.rename(columns=lambda name: f" {name.upper()} ")),
    "spaces": lambda homes: as_csv(homes).replace(",", " , "),
    "day first": lambda homes: as_csv(homes, date_format="%d/%m/%Y"),
    "month names": lambda homes: as_csv(homes, date_format="%d %b %Y"),
    "reordered": lambda homes: as_csv(homes.iloc[:, ::-1]),
    "extra": lambda homes: as_csv(homes.assign(note=["x"] + ["1.5"] * 199)),
    **{mark: lambda homes, mark=mark: as_csv(homes, na_rep=mark) for mark in ("NA", "n/a", "?")},
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_as_people_save_it_gives_the_clean_predictions(run, fit, save, homes, price_model, form):
    homes.loc[[3, 150], "area"] = None
    clean = run("predict", price_model, save(homes)).out
    Path("saved.csv").write_bytes(SAVED_AS[form](homes).encode())
    assert run("predict", price_model, "saved.csv").out == clean
    if form in ("semicolons", "title", "names", "day first", "?"):
        fit("table.csv", "price", output="clean"), fit("saved.csv", "price")
        assert run("predict", "m", "table.csv").out == run("predict", "clean", "table.csv").out


def test_every_format_gives_the_same_predictions(run, save, homes, price_model):
    homes.to_parquet("t.parquet"), homes.to_excel("t.xlsx", index=False)
    homes.to_json("t.jsonl", orient="records", lines=True, date_format="iso")
    Path("parts").mkdir()
    save(homes[:70], "parts/2.csv"), save(homes[70:], "parts/10.csv")
    sources = (save(homes), "t.parquet", "t.xlsx", "t.jsonl", "parts", "parts/*.csv")
    assert len({run("predict", price_model, source).out for source in sources}) == 1


def test_the_models_types_decide(run, fit, refuse, save, homes):
    homes = homes.assign(
        grade=np.resize(["1", "2", "B", "C", "D"], 200), garden=np.where(homes.garden, "Y", "N")
    )
    fit(save(homes, date_format="%d/%m/%Y"), "price", "--type", "garden=boolean")
    whole = run("predict", "m", "table.csv").frame.prediction
    row = int(np.flatnonzero((homes.grade == "1") & (homes.sold.dt.day < 13) & (homes.sold.dt.month > 1))[0])
    alone = run("predict", "m", save(homes[row : row + 1], date_format="%d/%m/%Y"))
    assert alone.frame.prediction[0] == pytest.approx(whole[row])
    assert "column 'area': 'big'" in refuse("predict", "m", save(homes.assign(area="big")))
    assert "nearest name is 'aera'" in refuse("predict", "m", save(homes.rename(columns={"area": "aera"})))


def test_without_a_header_columns_cannot_slip(run, fit, refuse, save, homes):
    homes = homes[["price", "area", "town", "id"]]
    source = save(homes, header=False)
    assert "--no-header" in refuse("fit", source, "-t", "price", "-o", "m")
    assert "column1 to column4" in refuse("fit", source, "-t", "price", "-o", "m", "--no-header")
    fit(source, "column1", "--no-header")
    expected = run("predict", "m", source).out
    assert run("predict", "m", save(homes.iloc[:, 1:], header=False)).out == expected
    assert "expects 4" in refuse("evaluate", "m", source)
    assert "expects 4 or, without the target, 3" in refuse(
        "predict", "m", save(homes.iloc[:, 2:], header=False)
    )


def test_a_model_fitted_to_a_frame_in_python(run, save, homes):
    X = homes[["town", "area", "garden", "sold"]]
    model = Classifier(**QUICK).fit(X, (homes.price > 400).to_numpy(int))
    model.save("m")
    frame = run("predict", "m", save(homes.assign(dear=1.0 * (homes.price > 400)))).frame
    np.testing.assert_allclose(frame.probability_1, model.predict_proba(X)[:, 1], atol=1e-6)
    scores = run("evaluate", "m", "table.csv", "--target", "dear", "--json").json["model"]
    assert scores["accuracy"] == pytest.approx(model.score(X, homes.price > 400))


def test_a_model_fitted_to_arrays_matches_by_position(run, refuse, save, claims):
    X = claims[["age", "years"]].to_numpy()
    model = Regressor(**QUICK).partial_fit(X, claims.claims.to_numpy())
    model.save("m")
    np.testing.assert_allclose(
        run("predict", "m", save(claims.iloc[:, :2])).frame.prediction, model.predict(X)
    )
    assert "by position" in refuse("predict", "m", save(claims))
    assert "--target" in refuse("evaluate", "m", "table.csv")
    assert run("evaluate", "m", "table.csv", "--target", "claims", "--json").json["n_rows"] == 300
