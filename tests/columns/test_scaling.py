import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import RobustScaler, StandardScaler

from densefit.columns import Encoder

FINITE = st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1, max_size=8)


def column(values):
    return np.array(values, float)[:, None]


def test_scaling_agrees_with_scikit_learn():
    X = np.random.default_rng(0).lognormal(size=(102, 3))
    X[:9, 1] = np.nan
    u = RobustScaler().fit_transform(X)
    assert_allclose(Encoder.fit(X).transform(X, float), u / np.sqrt(1 + u * u / 9), atol=1e-12)
    assert_allclose(Encoder.fit(X, plain=True).transform(X, float), StandardScaler().fit_transform(X))


def test_half_the_range_stands_in_for_a_zero_interquartile_range():
    encoder = Encoder.fit(column([0] * 9 + [8]))
    assert_allclose(encoder.transform([[16]]), [[4 / (5 / 3)]])


@pytest.mark.parametrize("plain", [False, True])
@pytest.mark.parametrize(("factor", "shift"), [(1, 1e12), (1e-200, 0), (1e200, 0)])
def test_units_do_not_matter(plain, factor, shift):
    X = column(range(50))
    moved = X * factor + shift
    expected = Encoder.fit(X, plain=plain).transform(X)
    assert_allclose(Encoder.fit(moved, plain=plain).transform(moved), expected, atol=1e-6)


@settings(derandomize=True, max_examples=150, deadline=None)
@given(FINITE, FINITE, st.booleans())
def test_any_finite_input_gives_a_finite_result(seen, new, plain):
    encoder = Encoder.from_state(Encoder.fit(column(seen), plain=plain).to_state())
    assert np.isfinite(encoder.transform(column(new))).all()


def test_gaps_stay_only_where_there_were_gaps_at_fit():
    encoder = Encoder.fit([[1, 1, 7], [2, np.nan, 7], [4, 3, np.nan]])
    assert_array_equal(encoder.transform([[np.nan] * 3, [2, 2, 6.9]]), [[0, np.nan, np.nan], [0, 0, 0]])


def test_one_row_of_a_long_column_is_noticed():
    X = np.zeros((300_000, 4))
    X[123_457, :2] = 1, np.nan
    X[:, 3] = np.arange(len(X)) % 4
    encoder = Encoder.fit(X)
    found = [(feature.column, feature.has_missing, feature.n_distinct) for feature in encoder.features]
    assert found == [(0, False, 2), (1, True, 1), (3, False, 4)]
    X[5, 2] = np.inf
    with pytest.raises(ValueError, match=r"'x2'.*infinity"):
        Encoder.fit(X)
