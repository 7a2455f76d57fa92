import numpy as np
import pytest
from scipy.stats import rankdata
from sklearn.tree import DecisionTreeRegressor

from densefit.estimators.knots import Grid

GENERATOR = np.random.default_rng(0)
VALUES = GENERATOR.integers(0, 200, (2000, 3)).astype(np.float32)
ROWS = np.arange(2000)


def test_splits_on_one_column_are_those_of_scikit_learns_tree():
    y = np.sin(VALUES[:, :1] / 20) + GENERATOR.normal(size=(2000, 1))
    grid = Grid(VALUES)
    below, above = grid.best_splits(0, grid.gains_alone(ROWS, y)[0], 200, 0)
    tree = DecisionTreeRegressor(max_depth=7).fit(VALUES[:, :1], y).tree_
    np.testing.assert_array_equal(np.sort((below + above) / 2), np.sort(tree.threshold[tree.feature == 0]))


def test_one_tree_on_all_columns_finds_a_rule_and_ignores_gaps():
    values = VALUES // 5
    values[::7, 0] = np.nan
    y = ((values[:, 0] > 25) & (values[:, 1] < 11))[:, None] * 1.0
    grid = Grid(values)
    gains = grid.gains_together(ROWS, y, np.zeros((2000, 0)), 31, 0)
    found = [np.concatenate(grid.best_splits(j, gains[j], 4, 8)).tolist() for j in range(3)]
    assert found == [[25, 26], [10, 11], []]


def test_ranks_count_ties_as_half():
    expected = (rankdata(VALUES[:, 2]) - 0.5) / 2000
    assert Grid(VALUES).ranks(2, VALUES[:, 2]) == pytest.approx(expected)
