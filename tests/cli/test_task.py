import numpy as np
import pytest

import densefit
from densefit.likelihoods import LIKELIHOODS, GaussianMixture, MultivariateGaussian, Quantile, Tweedie

X = np.random.default_rng(0).normal(size=120).round(3)


def table(*cells):
    return {"x": X, "y": np.resize(np.array(cells, object), len(X))}


@pytest.mark.parametrize(
    ("cells", "flags", "task"),
    [
        ((1, 2, 3), (), "regression"),
        ((1, 2), (), "classification"),
        (("a", "b", "c"), (), "classification"),
        ((1, 2, 3), ("--task", "classification"), "classification"),
        ((1, 2, 3), ("--likelihood", "categorical"), "classification"),
        ((0, 1), ("--task", "regression"), "regression"),
        ((0, 1), ("--likelihood", "poisson"), "regression"),
        ((0, 1), ("--likelihood", "bernoulli"), "classification"),
    ],
)
def test_the_task_is_inferred_and_announced(run, fit, cells, flags, task):
    assert f"Fitting a {task} of 'y'" in fit(table(*cells), "y", *flags).err
    assert run("inspect", "m", "--json").json["task"] == task


@pytest.mark.parametrize(
    "labels",
    [
        ("0", "1"),
        ("0.0", "1.0"),
        ("-1", "1"),
        ("01", "02"),
        ("FALSE", "TRUE"),
        ("0.5", "1.50"),
        ("None", "Some"),
    ],
)
def test_labels_are_written_as_in_the_file(run, fit, labels):
    fit({"x": X, "y": np.where(X > 0, *labels)}, "y", "--epochs", 60)
    result = run("predict", "m", "table.csv")
    assert set(result.cells("prediction")) == set(labels)
    assert list(result.frame)[1:] == [f"probability_{label}" for label in labels]
    assert run("evaluate", "m", "table.csv", "--json").json["model"]["accuracy"] > 0.8


@pytest.mark.parametrize("labels", [("yes", "no"), (0, 1), (0.5, 1.5), (1, 2, 3.5)])
def test_rows_with_no_target_are_left_out_and_counted(run, fit, labels):
    cells = (*labels * 3, "NA", "?", "")[-6:]
    assert "Left out 60 rows" in fit(table(*cells), "y").err
    result = run("evaluate", "m", "table.csv", "--json")
    assert "Left out 60 rows" in result.err
    assert (result.json["n_rows"], result.json["n_without_target"]) == (60, 60)


def test_na_among_short_codes_is_not_guessed(run, fit, refuse, save):
    source = save(table("EU", "AS", "NA"))
    assert "--missing NA or --type y=text" in refuse("fit", source, "-t", "y", "-o", "m")
    fit(source, "y", "--type", "y=text")
    assert run("inspect", "m", "--json").json["classes"] == ["AS", "EU", "NA"]


def test_a_count_family_is_suggested_for_counts_only(fit, claims, homes):
    assert "--likelihood poisson" in fit(claims, "claims").err
    assert "--likelihood" not in fit(homes.assign(price=homes.price.round() + 5000), "price").err
    assert "--likelihood" not in fit(claims, "claims", "--exposure", "years").err


@pytest.mark.parametrize("name", sorted(LIKELIHOODS.keys() - {"categorical"}))
def test_every_likelihood_fits_predicts_and_is_scored(run, fit, name):
    counts = LIKELIHOODS[name]().supports(np.array([[0.3]])) in (False, [[False]])
    fit(table(0, 1, 2, 5) if counts or "poisson" in name else table(0.2, 0.3, 0.7), "y", "--likelihood", name)
    assert type(densefit.load("m").likelihood_) is LIKELIHOODS[name]
    frame = run("predict", "m", "table.csv", "--interval", 0.5).frame
    assert (frame.lower <= frame.upper).all()
    assert run("evaluate", "m", "table.csv", "--json").json["model"]["rmse"] > 0


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--likelihood tweedie --power 1.2", Tweedie(1.2)),
        ("--levels 0.2,0.8", Quantile((0.2, 0.8))),
        ("--components 2", GaussianMixture(2)),
        ("--covariance learned", MultivariateGaussian("learned")),
    ],
)
def test_a_likelihood_takes_its_settings(fit, flags, expected):
    fit(table(0, 1, 2.5), "y", *flags.split())
    assert densefit.load("m").likelihood_ == expected


def test_a_covariance_can_be_given(fit):
    fit(table(0, 1, 2.5) | {"z": X**2}, "y,z", "--covariance", "[[1,0.5],[0.5,2]]")
    np.testing.assert_allclose(densefit.load("m").likelihood_.covariance, [[1, 0.5], [0.5, 2]])


@pytest.mark.parametrize(
    ("cells", "flags", "expected"),
    [
        ((1, 2, 3), "--likelihood gama", "gamma"),
        ((1, 2, 3), "--likelihood gamma --power 1.5", "tweedie"),
        ((1, 2, 3), "--power 3", "power"),
        ((1, 2, 3), "--covariance [[1,", "matrix"),
        ((1, 2, 3), "--task classification --likelihood gamma", "cannot go with"),
        ((1, 2, 3), "--exposure x --likelihood gamma", "poisson"),
        ((1, 2, 3), "--censored x --likelihood gamma", "lognormal"),
        ((1, "", 0, 3), "--likelihood gamma --drop-row 2", "data row 3, column 'y'"),
        ((1, 2, "inf"), "", "data row 3, column 'y'"),
        (("a", "b"), "--task regression", "data row 1, column 'y'"),
        (("a",), "", "in every row"),
        (("",), "", "No row has a value"),
        (("2024-01-01", "2024-01-02"), "", "dates"),
        ([f"name{i}x" for i in range(120)], "", "--task classification"),
    ],
)
def test_a_target_that_does_not_suit_is_refused(refuse, save, cells, flags, expected):
    assert expected in refuse("fit", save(table(*cells)), "-t", "y", "-o", "m", *flags.split())
