"""Tables as they come, from the raw frame to the prediction."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

from densefit import Classifier, Regressor

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "id": np.arange(300),
        "size": RNG.normal(size=300),
        "gappy": np.where(RNG.random(300) < 0.2, np.nan, RNG.normal(size=300)),
        "flag": RNG.random(300) < 0.5,
        "town": RNG.choice(["Ås", "Bergen", "Oslo"], 300),
        "sold": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(0, 900, 300), "D"),
        "wait": pd.to_timedelta(RNG.integers(0, 900, 300), "s"),
        "fixed": 20.0,
    }
)
Y = (FRAME["size"] + FRAME.flag + 2 * (FRAME.town == "Oslo") + 2 * FRAME.gappy.isna()).to_numpy()
QUICK = {"n_members": 2, "hidden": (16,), "epochs": 40, "random_state": 0}


@pytest.fixture(scope="module", params=["auto", "plain"])
def model(request):
    return Regressor(recipe=request.param, **QUICK | {"epochs": 150}).fit(FRAME, Y)


def test_every_kind_of_column_is_used_and_described(model):
    kinds = [column.kind for column in model.columns_]
    assert kinds == ["identifier", "number", "number", "number", "category", "date", "duration", "constant"]
    assert model.scores_.model["rmse"] < 0.4 * Y.std()


@pytest.mark.parametrize(
    ("table_of", "column_of"),
    [(pl.from_pandas, pl.Series), (pa.Table.from_pandas, pa.array), (pd.DataFrame.convert_dtypes, pd.array)],
    ids=["polars", "arrow", "nullable"],
)
def test_every_library_gives_the_same_fit(table_of, column_of):
    weight = np.linspace(1, 2, 300)
    expected = Regressor(**QUICK).fit(FRAME, Y, weight).predict(FRAME)
    fitted = Regressor(**QUICK).fit(table_of(FRAME), column_of(Y), column_of(weight))
    assert np.array_equal(fitted.predict(FRAME), expected)
    assert np.array_equal(fitted.predict(table_of(FRAME)), expected)


def test_columns_match_by_name_and_levels_by_value(model):
    towns = pd.Categorical(FRAME.town, ["Oslo", "Moss", "Bergen", "Ås"])
    changed = FRAME.assign(town=towns, flag=FRAME.flag.astype("int8"), extra=1).iloc[:, ::-1]
    assert np.array_equal(model.predict(changed), model.predict(FRAME))
    with pytest.raises(ValueError, match="town"):
        model.predict(FRAME.drop(columns="town"))


def test_a_column_that_never_varied_has_no_effect(model):
    assert np.array_equal(model.predict(FRAME.assign(fixed=19.9)), model.predict(FRAME))


@pytest.mark.parametrize("name", ["size", "flag", "town", "sold", "wait"])
def test_a_gap_first_seen_at_prediction_gives_an_ordinary_result(model, name):
    predicted = model.predict(FRAME.assign(**{name: None}))
    assert ((predicted > Y.min() - 2) & (predicted < Y.max() + 2)).all()


def test_all_unseen_levels_predict_alike(model):
    first, second = (model.predict(FRAME.assign(town=town)) for town in ("Moss", "Tromsø"))
    assert np.array_equal(first, second)
    assert abs(first.mean() - Y.mean()) < 2


@pytest.mark.parametrize("value", [1.7e308, -1.7e308, 1e39, 5e-324])
def test_any_finite_number_gives_a_finite_result(model, value):
    extreme = FRAME[:5].assign(size=value, gappy=-value)
    for method in (model.predict, model.predict_interval, model.input_gradient, model.novelty):
        assert np.isfinite(method(extreme)).all()


def test_numbers_far_from_zero_keep_their_digits():
    x = RNG.normal(size=(300, 1))
    assert Regressor(**QUICK).fit(1e9 + x, x[:, 0]).score(1e9 + x, x[:, 0]) > 0.95


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_column_of_p_values_may_hold_neighbours_closer_than_any_knots(dtype):
    p_values = np.where(np.arange(300) % 3, 10.0 ** -RNG.uniform(25, 60, 300), RNG.random(300))[:, None]
    assert Regressor(dtype=dtype, **QUICK).fit(p_values, p_values[:, 0]).scores_.model["rmse"] < 0.1


def test_categorical_overrides_the_guess():
    table = pd.DataFrame({"zip": RNG.integers(1000, 1008, 300)})
    assert Regressor(categorical=["zip"], **QUICK).fit(table, Y).columns_[0].kind == "category"


def test_numbers_read_as_text_give_the_same_fit():
    text = FRAME.assign(gappy=[" " if np.isnan(value) else repr(value) for value in FRAME.gappy.tolist()])
    from_text, clean = (Regressor(**QUICK).fit(table, Y).predict(table) for table in (text, FRAME))
    assert np.array_equal(from_text, clean)


def test_a_table_without_a_usable_column_predicts_the_mean():
    np.testing.assert_allclose(
        Regressor(**QUICK).fit(FRAME[["id", "fixed"]], Y).predict(FRAME), Y.mean(), atol=0.2
    )


def test_a_hundred_thousand_levels_are_learned():
    level = np.random.default_rng(0).permutation(np.repeat(np.arange(100_000), 3))
    table, y = pd.DataFrame({"shop": pd.Categorical(level)}), level % 2
    fitted = Classifier(recipe={"batch_size": 4096}, n_members=1, hidden=(8,), epochs=6, random_state=0)
    assert fitted.fit(table, y).columns_[0].description.startswith("category with 100,000 levels")
    assert fitted.scores_.model["accuracy"] > 0.8


def test_fifty_thousand_sparse_columns_are_never_made_dense():
    y = np.arange(2000) % 2
    words = scipy.sparse.random_array((2000, 49_998), density=2e-4, rng=np.random.default_rng(0))
    table = scipy.sparse.hstack([words, np.eye(2)[y]], format="csr")
    tracemalloc.start()
    fitted = Classifier(n_members=1, hidden=(8,), epochs=20, random_state=0).fit(table[:1800], y[:1800])
    accuracy, peak = fitted.score(table[1800:], y[1800:]), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert accuracy > 0.9
    assert peak < 0.3 * 1800 * 50_000 * 4
