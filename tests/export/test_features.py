import numpy as np
import onnx
import pandas as pd
import pytest
import scipy.sparse
from onnxruntime.capi.onnxruntime_pybind11_state import Fail

from densefit import Regressor

QUICK = {"n_members": 2, "epochs": 3, "hidden": (8,), "random_state": 0}


def mixed_table(seed, n=400):
    generator = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "id": [f"row {i}" for i in range(n)],
            "town": generator.choice(["Ås", " Oslo", "New York "], n),
            "offset": 1e9 + generator.normal(size=n),
            "sold": pd.Timestamp("2019", tz="CET") + pd.to_timedelta(generator.integers(0, 30_000, n), "h"),
            "flag": generator.random(n) < 0.4,
            "postcode": 1000 + np.minimum(generator.zipf(1.3, n), 300),
            "day": pd.Timestamp("1969-12-01") + pd.to_timedelta(generator.integers(0, 60, n), "D"),
            "wait": pd.to_timedelta(generator.exponential(900, n), "s"),
            "count": pd.array(generator.poisson(3, n), "Int64"),
            "ticked": np.where(generator.random(n) < 0.5, 1.0, np.nan),
            "country": "NO",
        }
    )
    gappy = ["town", "sold", "count"]
    table[gappy] = table[gappy].mask(generator.random((n, 3)) < 0.1)
    return table, table.offset - 1e9 + table.flag + generator.normal(size=n)


@pytest.mark.parametrize("options", [{}, {"recipe": "plain"}, {"dtype": "float64"}])
def test_every_kind_of_column(options, export):
    (X, y), (new, _) = mixed_table(0), mixed_table(1)
    model = Regressor(categorical=["postcode"], **QUICK, **options).fit(X, y)
    assert model.columns_[5].levels.pooled
    exported = export(model)
    assert list(exported.metadata["inputs"]) == list(X.columns[1:-1])
    with_gaps = new.mask(np.random.default_rng(2).random(new.shape) < 0.2)
    for table in (X, new, with_gaps, new[:1], new[:0], new.assign(town=None), new.assign(town="")):
        exported.assert_agrees(table)
    huge = new.assign(offset=np.resize([1.7e308, -1.7e308], len(new)))
    np.testing.assert_allclose(exported.run(huge)[0], model.predict(huge), 1e-4, 1e-4)


def test_inputs_of_unequal_length_are_refused(export):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=["a", "b"])
    session = export(Regressor(**QUICK).fit(X, X.a)).session
    with pytest.raises(Fail, match="dimensions"):
        session.run(None, {"a": np.zeros(2), "b": np.zeros(4)})


def test_an_arrays_columns_are_named_by_position(export):
    X = np.random.default_rng(0).normal(size=(50, 3)) * [1, 0, 1]
    model = Regressor(**QUICK).fit(X, X[:, 0])
    (result,) = export(model).session.run(None, {"x0": X[:, 0], "x2": X[:, 2]})
    np.testing.assert_allclose(result, model.predict(X), atol=1e-4)


def test_a_column_without_a_name_is_named_by_position(export):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)), columns=["", "x0"])
    model = Regressor(**QUICK).fit(X, X.x0)
    (result,) = export(model).session.run(None, {"x0_": X[""].to_numpy(), "x0": X.x0.to_numpy()})
    np.testing.assert_allclose(result, model.predict(X), atol=1e-4)


def test_a_sparse_model_takes_one_matrix(export):
    X = scipy.sparse.random_array((100, 300), density=0.02, rng=0, format="csr")
    model = Regressor(**QUICK).fit(X, 10 * X.sum(axis=1))
    assert not all(column.used for column in model.columns_)
    (result,) = export(model).session.run(None, {"X": X.toarray()})
    np.testing.assert_allclose(result, model.predict(X), atol=1e-4)


@pytest.mark.parametrize("exposure", [None, "years"])
def test_a_model_without_features(exposure, export):
    X = pd.DataFrame({"country": ["NO"] * 40, "years": 2.0})
    export(Regressor(exposure=exposure, **QUICK).fit(X, np.arange(40) % 5)).assert_agrees(X)


def test_a_column_adds_one_node(export):
    def n_nodes(width):
        cells = np.random.default_rng(0).integers(0, 3, (60, width))
        model = Regressor(categorical=range(0, width, 2), recipe="detailed", **QUICK).fit(cells, cells[:, 0])
        return len(onnx.load(export(model).path).graph.node)

    assert n_nodes(104) - n_nodes(4) == 100
