from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics

import densefit
from densefit.cli.known_rows import Known, Sample


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr("densefit.cli.new_table._BATCH_CELLS", 1)


def test_weighted_scores_agree_with_scikit_learn(run, save, homes, price_model):
    test = homes.sample(600, replace=True, random_state=0).assign(w=np.arange(600) % 4)
    found = run("evaluate", price_model, save(test), "--weight", "w", "--interval", 0.8, "--json").json
    model, y = densefit.load(price_model), test.price
    lower, upper = model.predict_interval(test, 0.8).T
    expected = {
        "rmse": metrics.root_mean_squared_error(y, model.predict(test), sample_weight=test.w),
        "mae": metrics.mean_absolute_error(y, model.predict(test), sample_weight=test.w),
        "negative log-likelihood": -np.average(model.predict_dist(test).logpdf(y), weights=test.w),
        "80% coverage": np.average(y.between(lower, upper), weights=test.w),
        "80% width": np.average(upper - lower, weights=test.w),
    }
    assert found["model"] == pytest.approx(expected, rel=1e-5)
    errors = (y - homes.price.mean()).abs()
    assert found["baseline"]["mae"] == pytest.approx(np.average(errors, weights=test.w), rel=1e-5)


def test_class_scores_agree_with_scikit_learn(run, save, homes, town_model):
    found = run("evaluate", town_model, save(homes.assign(town=homes.town.str.upper())), "--json").json
    model = densefit.load(town_model)
    log_loss = metrics.log_loss(homes.town, model.predict_proba(homes))
    assert found["model"] == pytest.approx({"log loss": log_loss, "accuracy": model.score(homes, homes.town)})
    assert found["baseline"]["accuracy"] == pytest.approx(homes.town.value_counts(normalize=True).max())


def test_with_an_exposure_the_baseline_is_a_constant_rate(run, fit, claims):
    fit(claims, "claims", "--exposure", "years")
    expected = metrics.mean_poisson_deviance(
        claims.claims, claims.years * claims.claims.sum() / claims.years.sum()
    )
    baseline = run("evaluate", "m", "table.csv", "--json").json["baseline"]
    assert baseline["poisson deviance"] == pytest.approx(expected, rel=1e-5)


def test_censored_rows_count_by_their_chance_of_survival(run, fit, homes):
    homes = homes.assign(price=homes.price.clip(upper=500), open=homes.price > 500)
    fit(homes, "price", "--censored", "open")
    found, model = run("evaluate", "m", "table.csv", "--json").json["model"], densefit.load("m")
    spread = model.predict_dist(homes)
    logs = np.where(homes.open, np.log(1 - spread.cdf(homes.price)), spread.logpdf(homes.price))
    assert found["negative log-likelihood"] == pytest.approx(-logs.mean(), rel=1e-5)
    assert found["mae"] == pytest.approx((homes.price - model.predict(homes))[~homes.open].abs().mean(), 1e-5)


def test_the_fits_weights_apply_where_the_table_has_them(run, fit, save, claims):
    fit(claims, "claims", "--weight", "years")
    weighted = run("evaluate", "m", "table.csv").out
    assert weighted == run("evaluate", "m", "table.csv", "--weight", "years").out
    plain = run("evaluate", "m", save(claims.drop(columns="years")))
    assert plain.out != weighted
    assert "same weight" in plain.err


def test_targets_that_cannot_be_scored(run, refuse, save, homes, town_model, price_model):
    homes.loc[8, "town"] = "Paris"
    message = refuse("evaluate", town_model, save(homes))
    assert "data row 9" in message
    assert "--missing Paris" in message
    assert run("evaluate", town_model, "table.csv", "--missing", "Paris", "--json").json["n_rows"] == 199
    assert "no row to score" in refuse("evaluate", price_model, save(homes.assign(price=None)))
    assert "'price' is missing" in refuse("evaluate", price_model, save(homes.drop(columns="price")))


def test_a_report(run, save, homes, price_model):
    run("evaluate", price_model, save(homes), "--report", "r.html")
    assert "price.densefit on table.csv" in Path("r.html").read_text()


def test_a_reports_sample_is_bounded_and_spans_the_table():
    sample = Sample()
    for rows in np.arange(100_000.0).reshape(10, -1):
        sample.add(Known(pa.table({"x": rows}), rows[:, None], rows + 1, rows % 2 == 1))
    X, y, weight, censored = sample.rows
    assert len(X) == 20_000
    assert X["x"].to_pylist() == list(y[:, 0]) == sorted(weight - 1)
    assert not censored.any()
    assert np.histogram(y, 10)[0].min() > 1800
