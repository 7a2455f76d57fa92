import numpy as np
import pandas as pd
import pytest

from densefit import Regressor

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(400, 2)), columns=["a", "b"])
Y = (X.a - 2 * X.b).to_numpy() + 0.5 * RNG.normal(size=400)
QUICK = {"n_members": 2, "hidden": (16,), "epochs": 30, "random_state": 0}


@pytest.fixture(scope="module")
def model():
    return Regressor(**QUICK).fit(X, Y)


def test_a_flat_target_and_one_column_give_the_same_fit(model):
    for column in (Y[:, None], pd.DataFrame({"y": Y})):
        assert np.array_equal(Regressor(**QUICK).fit(X, column).predict(X), model.predict(X)[:, None])


@pytest.mark.parametrize(("factor", "shift"), [(1e9, 0), (1e-9, 0), (1, 1e9), (1e110, 0), (1e-110, 0)])
def test_mean_and_spread_move_with_the_target(model, factor, shift):
    moved = Regressor(**QUICK).fit(X, Y * factor + shift)
    np.testing.assert_allclose((moved.predict(X) - shift) / factor, model.predict(X), atol=0.02)
    np.testing.assert_allclose(moved.predict_dist(X).std() / factor, model.predict_dist(X).std(), rtol=0.03)
    assert moved.scores_.model["rmse"] / factor == pytest.approx(model.scores_.model["rmse"], rel=0.02)


@pytest.mark.parametrize("value", [0.0, 7.5])
def test_a_constant_target_is_predicted(value):
    fitted = Regressor(**QUICK).fit(X, np.full(400, value))
    np.testing.assert_allclose(fitted.predict_interval(X), value, atol=1e-6)


def test_several_targets_keep_their_units_and_are_matched_by_name():
    y = pd.DataFrame({"small": 1e-3 * Y, "large": 1e6 * X.a + 5e6})
    fitted = Regressor(**QUICK).fit(X, y, X_val=X, y_val=y[["large", "small"]])
    assert (np.abs(fitted.predict(X) - y).mean() < 0.3 * y.std()).all()
    assert fitted.predict_interval(X).shape == (400, 2, 2)


@pytest.mark.parametrize("n_rows", [2, 3, 5, 8, 15])
def test_an_interval_from_few_rows_is_wide_and_its_ends_never_cross(n_rows, model):
    low, high = Regressor(hidden=(16,), random_state=0).fit(X[:n_rows], Y[:n_rows]).predict_interval(X).T
    assert (np.isfinite(low) & (low < high) & np.isfinite(high)).all()
    assert np.mean(high - low) > np.diff(model.predict_interval(X)).mean()


@pytest.mark.parametrize("likelihood", [None, "negative_binomial", "tweedie"])
def test_doubling_the_exposure_doubles_the_mean(likelihood):
    table = X.assign(years=RNG.uniform(0.5, 2, 400))
    counts = np.random.default_rng(1).poisson(table.years * np.exp(1 + X.a / 2))
    doubled = table.assign(years=2 * table.years)
    fitted = Regressor(likelihood, exposure="years", **QUICK).fit(table, counts)
    mean = fitted.predict(table)
    np.testing.assert_allclose(fitted.predict(doubled), 2 * mean, rtol=1e-12)
    np.testing.assert_allclose(fitted.predict_dist(doubled).mean(), 2 * mean, rtol=1e-4)
    at_half_the_rate = Regressor(likelihood, exposure="years", **QUICK).fit(doubled, counts)
    np.testing.assert_allclose(at_half_the_rate.predict(doubled), mean, rtol=0.05)


def test_a_zero_exposure_is_refused_only_with_a_count():
    table, counts = X.assign(years=np.arange(400) % 4), np.arange(400) % 4
    assert Regressor(exposure="years", **QUICK).fit(table, counts).predict(table)[0] == 0
    with pytest.raises(ValueError, match="exposure must be positive where the target is"):
        Regressor(exposure="years", **QUICK).fit(table, counts + 1)


def test_input_gradient_is_in_the_columns_own_units():
    table = (X * [1e3, 1e-3]).assign(kind=RNG.choice(["u", "v"], 400), years=RNG.uniform(1, 2, 400))
    fitted = Regressor(exposure="years", dtype="float64", **QUICK).fit(table, np.exp(Y / 3))
    new = table[:20].assign(a=table.a[:20] * 0.77, b=table.b[:20] * 0.77)
    gradient = fitted.input_gradient(new)
    assert not gradient[:, 2].any()
    for position, name in [(0, "a"), (1, "b"), (3, "years")]:
        step = 1e-7 * table[name].std()
        above, below = (fitted.predict(new.assign(**{name: new[name] + move})) for move in (step, -step))
        np.testing.assert_allclose(gradient[:, position] * 2 * step, above - below, atol=1e-12)


@pytest.mark.parametrize(
    ("likelihood", "y", "message"),
    [
        (None, np.where(np.arange(400) == 7, np.nan, Y), "must be finite.* row 7"),
        (None, ["high"] * 400, "y must hold real numbers"),
        (None, Y * 1e300, "units nearer to 1"),
        (None, Y * 1e-300, "units nearer to 1"),
        (None, np.ma.masked_less(Y, 0), "y has masked values"),
        (None, Y[:-1], "X has 400 rows, but y has 399"),
        ("gamma", Y, "must be positive for Gamma"),
        ("categorical", Y, "use Classifier"),
    ],
)
def test_a_wrong_target_is_named(likelihood, y, message):
    with pytest.raises(ValueError, match=message):
        Regressor(likelihood).fit(X, y)


@pytest.mark.parametrize(
    ("X", "y", "advice"),
    [
        ("homes.csv", "price", "read_table"),
        ([[1], [2]], "price", r"pass table\['price'\]"),
        ([[1], [2]], ["yes", "no"], "use Classifier"),
    ],
)
def test_first_mistakes_are_told_what_to_do(X, y, advice):
    with pytest.raises((TypeError, ValueError), match=advice):
        Regressor().fit(X, y)
