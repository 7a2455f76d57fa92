from dataclasses import replace

import numpy as np
import pytest

from densefit import Regressor
from densefit.estimators.building import build_member
from densefit.estimators.curves import MOST_CURVED, starting_curves
from densefit.estimators.problem import Problem
from densefit.estimators.recipe import CANDIDATES

X = np.random.default_rng(0).normal(size=(300, 3))
ROWS = np.arange(200)


@pytest.fixture
def problem():
    return Regressor()._problem(X, 3 * (X[:, 0] > 0.5) + X[:, 1], None, None, {})


@pytest.mark.parametrize("name", ["detailed", "smooth", "stepped"])
def test_a_member_starts_with_the_wanted_curves(problem, name):
    recipe = CANDIDATES[name].sized(300)
    state = build_member(problem, recipe, ROWS, 0).state
    embedding = state.architecture.embedding
    table = embedding.curve_values(state.parameters.curves)
    curves = starting_curves(problem, recipe, ROWS, 0)
    assert len(curves) == 3
    for (_, first, count), curve in zip(embedding.curves.layout, curves, strict=True):
        np.testing.assert_allclose(table[first : first + count], curve.values, atol=1e-5)


@pytest.mark.parametrize("name", CANDIDATES)
def test_held_out_targets_do_not_reach_a_member(problem, name):
    y = problem.data.y.copy()
    y[200:] = 100 * (X[200:, 2:] > 0)
    altered = Problem(replace(problem.data, y=y), problem.schema)
    one, other = (
        build_member(each, CANDIDATES[name].sized(300), ROWS, 0).state for each in (problem, altered)
    )
    np.testing.assert_array_equal(one.architecture.embedding.knots, other.architecture.embedding.knots)
    np.testing.assert_array_equal(one.parameters.flat, other.parameters.flat)


def test_a_wide_table_has_curves_for_its_telling_columns_and_flags_for_other_gaps():
    wide = np.random.default_rng(0).normal(size=(300, 400))
    y = np.abs(wide[:, 399])
    wide[0, :300] = np.nan
    problem = Regressor()._problem(wide, y, None, None, {})
    curves = starting_curves(problem, CANDIDATES["smooth"], ROWS, 0)
    bent = [curve.column for curve in curves if len(curve.knots) > 1]
    assert (len(bent), bent[-1]) == (MOST_CURVED, 399)
    assert {curve.column for curve in curves} >= set(range(300))


def test_knots_come_from_the_rows_with_weight():
    long = np.random.default_rng(0).normal(size=(100_000, 1))
    weight = np.arange(100_000) < 12
    problem = Regressor()._problem(long, long[:, 0], weight, None, {})
    (curve,) = starting_curves(problem, CANDIDATES["detailed"], np.arange(12), 0)
    np.testing.assert_array_equal(curve.knots, np.sort(problem.data.X[:12, 0]))


@pytest.mark.parametrize("name", ["detailed", "stepped"])
def test_a_member_whose_rows_all_miss_the_sample_gets_quantile_knots(name):
    long = np.random.default_rng(0).normal(size=(40_000, 1))
    problem = Regressor()._problem(long, long[:, 0], None, None, {})
    unsampled = np.setdiff1d(np.arange(40_000), problem.grid_rows)
    (curve,) = starting_curves(problem, CANDIDATES[name], unsampled, 0)
    assert len(curve.knots) == CANDIDATES[name].n_quantiles
