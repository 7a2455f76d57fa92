from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import densefit


def test_it_agrees_with_python_row_by_row(run, save, homes, price_model, monkeypatch):
    monkeypatch.setattr("densefit.cli.new_table._BATCH_CELLS", 1)
    many = homes.sample(700, replace=True, random_state=0).drop(columns="price")
    result = run(
        "predict", price_model, save(many), "--interval", 0.8, "--quantiles", "0.25,.5", "--keep", "id"
    )
    model, frame = densefit.load(price_model), result.frame
    assert list(frame) == ["id", "prediction", "lower", "upper", "quantile_0.25", "quantile_0.5"]
    assert result.cells("id") == list(many.id)
    expected = [
        model.predict(many),
        model.predict_interval(many, 0.8),
        model.predict_quantiles(many, [0.25, 0.5]),
    ]
    np.testing.assert_allclose(frame.iloc[:, 1:], np.column_stack(expected), rtol=1e-5)


def test_classes_come_with_probabilities_and_sets(run, save, homes, town_model):
    result, model = run("predict", town_model, save(homes), "--set", 0.8), densefit.load(town_model)
    assert result.cells("prediction") == list(model.predict(homes))
    probabilities = result.frame[[f"probability_{name}" for name in model.classes_]]
    np.testing.assert_allclose(probabilities, model.predict_proba(homes), atol=1e-6)
    sets = [cell.split("|") for cell in result.cells("set")]
    assert list(map(sorted, sets)) == [
        list(model.classes_[row]) for row in model.model_.prediction_sets(homes, 0.8)
    ]
    assert [members[0] for members in sets] == result.cells("prediction")


def test_several_targets(run, fit, homes):
    fit(homes, "price", "--target", "area")
    frame, model = run("predict", "m", "table.csv", "--interval", 0.5).frame, densefit.load("m")
    np.testing.assert_allclose(
        frame[["prediction_price", "prediction_area"]], model.predict(homes), rtol=1e-6
    )
    np.testing.assert_allclose(
        frame[["lower_area", "upper_area"]], model.predict_interval(homes, 0.5)[:, 1], 1e-5
    )
    assert "90% coverage (area)" in run("evaluate", "m", "table.csv").out


def test_several_labels(run, fit, homes):
    fit(homes.assign(large=1 * (homes.area > 99), dear=1 * (homes.price > 400)), "large,dear")
    frame = run("predict", "m", "table.csv").frame
    assert list(frame) == ["prediction_large", "prediction_dear", "probability_large", "probability_dear"]
    np.testing.assert_array_equal(frame.iloc[:, :2], densefit.load("m").predict(homes))
    assert run("evaluate", "m", "table.csv", "--json").json["n_rows"] == 200


@pytest.mark.parametrize("name", ["new.csv", "new.parquet", "new.jsonl"])
def test_kept_columns_are_unchanged(run, save, homes, price_model, name):
    new = homes[:3].assign(id=["007", "NA", "1e3"], account=np.arange(3) + 1234567890123456789)
    new["area"] = ["50.10", "60", "70.0"]
    save(new, "new.csv"), new.to_parquet("new.parquet")
    new.to_json("new.jsonl", orient="records", lines=True, date_format="iso")
    result = run("predict", price_model, name, "--keep", "ID,account", "--keep", "area", "--missing", "007")
    for column in ("id", "account", "area"):
        assert result.cells(column) == list(map(str, new[column]))
    assert list(run("predict", price_model, name, "--keep-all").frame) == [*new, "prediction"]


def test_text_stays_text_in_a_spreadsheet(run, fit, homes):
    fit(homes.assign(town="=" + homes.town, id="@" + homes.id), "town")
    result = run("predict", "m", "table.csv", "--keep", "id")
    assert {cell[:2] for cell in result.cells("prediction") + result.cells("id")} == {"'=", "'@"}


def test_novel_rows_and_unseen_categories_are_counted_aloud(run, save, homes, price_model):
    homes.loc[:2, "town"], homes.loc[5, "area"] = "Paris", 1e6
    result = run("predict", price_model, save(homes), "--novelty")
    novel = result.frame.novelty > 1
    assert novel[5]
    assert f"Novel: {novel.sum()} of 200 rows" in result.err
    assert "'town' (3 rows)" in result.err


def test_a_missing_exposure_says_how_to_get_a_rate(run, fit, refuse, save, claims):
    fit(claims, "claims", "--exposure", "years")
    counts = run("predict", "m", "table.csv").frame.prediction
    assert "--rate" in refuse("predict", "m", save(claims[["age"]]))
    np.testing.assert_allclose(
        run("predict", "m", "table.csv", "--rate").frame.prediction * claims.years, counts
    )
    claims.loc[3, "years"] = None
    message = refuse("predict", "m", save(claims))
    assert "data row 4" in message
    assert "--rate" in message


def test_output_files(run, save, homes, price_model):
    printed = run("predict", price_model, save(homes))
    assert not run("predict", price_model, "table.csv", "-o", "out.csv").out
    assert Path("out.csv").read_text() == printed.out
    run("predict", price_model, "table.csv", "-o", "out.parquet")
    pd.testing.assert_frame_equal(pd.read_parquet("out.parquet"), printed.frame)


def test_a_table_without_rows_gives_a_header(run, save, homes, price_model, town_model):
    source = save(homes[:0])
    assert run("predict", price_model, source, "--interval", 0.9).out == "prediction,lower,upper\n"
    assert run("predict", town_model, source, "--set", 0.8, "--keep", "id").out.count("\n") == 1


@pytest.mark.parametrize(
    ("is_classifier", "flags", "expected"),
    [
        (False, "--interval 90", "between 0 and 1"),
        (False, "--quantiles 0.5,1", "between 0 and 1"),
        (False, "--quantiles median", "--quantiles"),
        (False, "--set 0.9", "--interval"),
        (True, "--interval 0.9", "--set"),
        (False, "--rate", "--exposure"),
        (False, "--keep idd", "nearest name is 'id'"),
        (False, "--keep-all", "two columns named 'prediction'"),
        (False, "-o out.xlsx", "CSV or Parquet"),
    ],
)
def test_a_request_that_cannot_be_met(
    refuse, save, homes, price_model, town_model, is_classifier, flags, expected
):
    model = town_model if is_classifier else price_model
    assert expected in refuse("predict", model, save(homes.assign(prediction=1)), *flags.split())
