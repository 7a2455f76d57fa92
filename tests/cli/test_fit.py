from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import densefit
from densefit import Regressor

SAME = {"n_members": 1, "epochs": 3, "hidden": (8,), "random_state": 0}


def uses(run):
    return run("inspect", "m", "--json").json["columns"]


def test_results_go_to_stdout_and_progress_to_stderr(fit, homes):
    result = fit(homes, "price", "--drop", "sold", "--progress")
    scores = densefit.load("m").scores_
    lines = [" ".join(line.split()) for line in result.out.splitlines()]
    assert f"Out-of-fold scores on {scores.n_rows} rows" in lines
    assert f"rmse {scores.model['rmse']:.4g} {scores.baseline['rmse']:.4g}" in lines
    assert [line.split()[0] for line in lines[lines.index("Columns") + 1 :]] == list(homes)
    assert {"sold not used: dropped", "garden true or false", "price the target"} <= set(lines)
    assert "%|" in result.err
    assert "%|" not in result.out
    assert densefit.load("m").predict(homes).shape == (200,)


def test_the_seed_decides_the_model(fit, homes):
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        fit(homes, "price", "--seed", seed, output=name)
    assert Path("a").read_bytes() == Path("b").read_bytes() != Path("c").read_bytes()


def test_named_columns_act_as_they_do_in_python(run, fit, claims):
    claims = claims.assign(w=np.arange(300) % 3 + 1.0, household=[f"h{i // 4}" for i in range(300)])
    result = fit(claims, "CLAIMS", "--exposure", " Years", "--weight", "w", "--groups", "household")
    assert "constant rate baseline" in result.out
    X = claims.drop(columns="claims")
    expected = Regressor(exposure="years", **SAME).fit(X, claims.claims, "w", groups="household").predict(X)
    np.testing.assert_allclose(run("predict", "m", "table.csv").frame.prediction, expected, rtol=1e-6)
    assert [uses(run)[name] for name in ("years", "w")] == ["the exposure", "row weights"]


def test_censoring(run, fit, homes):
    homes = homes[["area"]].assign(price=homes.price.clip(upper=500), open=homes.price > 500)
    fit(homes.assign(open=np.where(homes.open, "yes", "no")), "price", "--censored", "open")
    expected = Regressor(**SAME).fit(homes[["area", "open"]], homes.price, censored="open").predict(homes)
    np.testing.assert_allclose(run("predict", "m", "table.csv").frame.prediction, expected, rtol=1e-6)


def test_rows_can_be_put_in_time_order(run, fit, refuse, save, homes):
    assert "Scores on the latest 40 rows" in fit(homes, "price", "--order-by", "sold").out
    fit(homes.sort_values("sold", kind="stable"), "price", "--ordered", output="sorted")
    assert densefit.load("m").scores_ == densefit.load("sorted").scores_
    assert "holds text" in refuse("fit", "table.csv", "-t", "price", "-o", "m", "--order-by", "town")


def test_a_trend_in_row_order_gets_a_caution(fit):
    x, noise = np.random.default_rng(0).normal(size=(2, 2000))
    out = fit({"x": x, "y": np.linspace(0, 10, 2000) + noise}, "y", "--members", 2).out
    assert "--ordered" in out
    assert "ordered=" not in out


def test_a_validation_file_is_scored(run, fit, save, homes):
    other = homes[150:].rename(columns=str.upper).iloc[:, ::-1]
    other.iloc[0, 0] = None
    result = fit(homes[:150], "price", "--validation", save(other, "other.csv"))
    assert "Validation scores on 49 rows" in result.out
    assert "Left out 1 row of other.csv" in result.err
    assert run("inspect", "m", "--json").json["training_rows"] == 150


def test_no_hidden_layer(fit, homes):
    fit(homes, "price", "--hidden", 0)
    assert len(densefit.load("m").members_[0].weights) == 1


def test_balanced_classes(fit, homes):
    fit(homes, "town", "--balanced")
    assert densefit.load("m").class_weight == "balanced"


def test_codes_and_declared_text_are_categories(run, fit, homes):
    numbers = np.arange(200) % 20
    table = homes.assign(
        zip=[f"{n:05d}" for n in numbers], grade=numbers / 4, account=np.arange(200) + 10**18
    )
    fit(table, "price", "--type", "grade=category")
    found = uses(run)
    assert found["zip"] == found["grade"] == "category with 20 levels"
    assert "identifier" in found["account"]
    assert "Unseen" not in run("predict", "m", "table.csv").err


def test_a_row_index_without_a_name_is_no_feature(run, fit, save, homes):
    fit(save(homes.sort_values("price").reset_index(drop=True), index=True), "price")
    assert uses(run)["column1"] == "not used: it has no name"
    assert run("predict", "m", "table.csv", "--keep", "column1").cells("column1")[:2] == ["0", "1"]


@pytest.mark.parametrize(
    ("cell", "fix"), [("12 m2", "--unit m2"), ("unknown", "--missing unknown"), ("unknown", "--drop area")]
)
def test_an_odd_cell_stops_the_fit_until_a_flag_settles_it(run, fit, refuse, save, homes, cell, fix):
    homes = homes.astype({"area": str})
    homes.loc[17, "area"] = cell
    message = refuse("fit", save(homes), "-t", "price", "-o", "m")
    assert "data row 18, column 'area'" in message
    assert fix in message or fix.startswith("--drop")
    fit("table.csv", "price", *fix.split())
    assert len(run("predict", "m", "table.csv").frame) == 200  # The model remembers the flag.


def test_a_totals_row_is_not_trained_on(fit, refuse, save, homes):
    total = pd.DataFrame({"id": ["Total"], "area": [homes.area.sum()], "price": [homes.price.sum()]})
    source = save(pd.concat([homes, total]))
    assert "--totals drop" in refuse("fit", source, "-t", "price", "-o", "m")
    assert "on 200 rows" in fit(source, "price", "--totals", "drop").err


def test_a_bad_weight_is_located(refuse, save, claims):
    claims.loc[2, "claims"], claims.loc[5, "years"] = None, -1
    result = refuse("fit", save(claims), "-t", "claims", "-o", "m", "--weight", "years")
    assert "data row 6, column 'years'" in result


def test_a_table_larger_than_memory_names_the_flag(refuse, save, homes, monkeypatch):
    monkeypatch.setattr("densefit.cli.memory.memory_limit", lambda: 5000)
    monkeypatch.delattr("densefit.tables.TableReader.read")
    assert "--stream" in refuse("fit", save(homes), "-t", "price", "-o", "m")


def test_a_report(fit, homes):
    fit(homes[["town", "area"]].rename(columns={"area": "<b>area"}), "town", "--report", "r.html")
    page = Path("r.html").read_text()
    assert "&lt;b&gt;area" in page
    assert "<b>area" not in page
