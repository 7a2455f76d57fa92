import numpy as np
import pandas as pd
import pytest

from densefit import Classifier, Regressor
from densefit.likelihoods import LIKELIHOODS

QUICK = {"n_members": 2, "epochs": 3, "hidden": (8,), "random_state": 0}
generator = np.random.default_rng(0)
X = pd.DataFrame({"a": generator.normal(size=200), "b": generator.choice(list("uvw"), 200)})
SIGNAL = (X.a + (X.b == "u") + 0.3 * generator.normal(size=200)).to_numpy()


@pytest.mark.parametrize("likelihood", [name for name in LIKELIHOODS if name != "categorical"])
def test_every_likelihoods_mean(likelihood, export):
    y = 1 / (1 + np.exp(-SIGNAL))
    y = y if likelihood in ("beta", "bernoulli") else np.ceil(20 * y)
    export(Regressor(likelihood, **QUICK).fit(X, y)).assert_agrees(X, y.std())


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("y", [SIGNAL + 1e9, SIGNAL * 1e-9, SIGNAL[:, None], np.c_[SIGNAL, 7 - SIGNAL]])
def test_the_targets_units_and_shape(y, dtype, export):
    export(Regressor(dtype=dtype, **QUICK).fit(X, y)).assert_agrees(X, y.std(axis=0).min())


def test_correlated_targets(export):
    y = np.c_[SIGNAL, 50 - 3 * SIGNAL + X.a]
    export(Regressor("multivariate_gaussian", **QUICK).fit(X, y)).assert_agrees(X)


def test_members_that_differ(export):
    model = Regressor(**QUICK).fit(X, SIGNAL)
    for recipe in ({"activation": lambda z: z / (1 + np.abs(z))}, {"activation": "elu", "n_quantiles": 4}):
        other = Regressor(recipe=recipe, **QUICK | {"hidden": (5, 3)}).fit(X, SIGNAL)
        model.model_.members[len(recipe) - 1] = other.members_[0]
    export(model).assert_agrees(X)


def test_exposure_multiplies_the_mean_and_an_impossible_one_gives_nan(export):
    table = X.assign(years=generator.uniform(0.5, 2, 200))
    exported = export(Regressor(exposure="years", **QUICK).fit(table, generator.poisson(2 * table.years)))
    exported.assert_agrees(table)
    assert exported.metadata["inputs"] == {"a": "number", "b": "category", "years": "exposure"}
    (means,) = exported.run(table[:3].assign(years=[0, -1, np.nan]))
    np.testing.assert_array_equal(means, [0, np.nan, np.nan])


@pytest.mark.parametrize(
    "y",
    [
        SIGNAL > 0,
        np.where(SIGNAL > 0, "sí", "no"),
        np.digitize(SIGNAL, [0, 1]).astype(np.uint8),
        np.array([10, 20, 30], object)[np.digitize(SIGNAL, [0, 1])],
        np.c_[SIGNAL > 0, SIGNAL > 1, X.b == "v"].astype(int),
    ],
    ids=["boolean", "text", "multiclass", "objects", "multilabel"],
)
def test_probabilities_and_labels(y, export):
    model = Classifier(**QUICK).fit(X, y)
    exported = export(model)
    exported.assert_agrees(X)
    assert [output.name for output in exported.session.get_outputs()] == ["probabilities", "label"]
    assert exported.run(X)[1].tolist() == model.predict(X).tolist()
    assert exported.metadata["classes"] == np.unique(y).tolist()


def test_columns_keep_names_that_the_graph_would_use(export):
    names = ["prediction", "_0", "_1", "_7", "X", "n_rows", "größe (m²)"]
    table = pd.DataFrame(generator.normal(size=(200, len(names))), columns=names)
    exported = export(Regressor(**QUICK).fit(table, SIGNAL))
    exported.assert_agrees(table)
    assert [each.name for each in exported.session.get_inputs()] == names
    assert exported.session.get_outputs()[0].name == "prediction_"
