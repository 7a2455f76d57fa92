"""Each number's curves before training: their knots, and their values there."""

from typing import NamedTuple

import numpy as np

from densefit.engine.lookup import SLOT_WIDTH
from densefit.estimators.problem import Problem
from densefit.estimators.recipe import Recipe

MOST_CURVED = 128
"""In a wider table, only the columns with the best splits get curves, which cost five times a plain one."""
_MOST_TREE_VALUES = 300_000
_LEAST_STEP_GAIN = 8.0
"""In variances of the target. Splits on noise seldom reach it."""


class Curve(NamedTuple):
    column: int
    knots: np.ndarray
    values: np.ndarray
    """Shaped (n_knots, SLOT_WIDTH)."""


def starting_curves(problem: Problem, recipe: Recipe, rows: np.ndarray, seed: int) -> list[Curve]:
    """Only `rows` show their targets."""
    if problem.data.form.sparse:
        return []
    # A curve with a single knot tells only whether the value is missing.
    gappy = np.flatnonzero([feature.has_missing for feature in problem.schema.encoder.features])
    curves = {column: Curve(column, np.zeros(1), np.zeros((1, SLOT_WIDTH))) for column in gappy.tolist()}
    if recipe.n_quantiles and len(problem.curved):
        gains = _split_gains(problem, recipe, rows, seed)
        for j in np.argsort(-gains.max(axis=1), kind="stable")[:MOST_CURVED].tolist():
            curve = _curve(problem, recipe, j, gains[j])
            curves[curve.column] = curve
    return [curves[column] for column in sorted(curves)]


def _curve(problem: Problem, recipe: Recipe, j: int, gains: np.ndarray) -> Curve:
    grid = problem.grid
    below, above = grid.best_splits(j, gains, recipe.n_splits, _LEAST_STEP_GAIN * bool(recipe.steps))
    knots = np.unique(np.concatenate([grid.quantiles(j, recipe.n_quantiles), below, above]))
    half_periods = np.arange(1, SLOT_WIDTH + 1)
    values = recipe.waves * np.cos(np.pi * grid.ranks(j, knots)[:, None] * half_periods)
    stepped = above[:SLOT_WIDTH]
    values[:, : len(stepped)] += recipe.steps * ((knots[:, None] >= stepped) - 0.5)
    return Curve(int(problem.curved[j]), knots, values)


def _split_gains(problem: Problem, recipe: Recipe, rows: np.ndarray, seed: int) -> np.ndarray:
    grid = problem.grid
    if not recipe.n_splits and len(problem.curved) <= MOST_CURVED:
        return np.zeros(grid.counts.shape)
    visible = np.flatnonzero(np.isin(problem.grid_rows, rows, kind="table"))
    if not len(visible):
        return np.zeros(grid.counts.shape)
    if not (recipe.steps and recipe.n_splits):
        return grid.gains_alone(visible, problem.signal(problem.grid_rows[visible]))
    X = problem.data.X
    visible = visible[:: 1 + len(visible) * X.shape[1] // _MOST_TREE_VALUES]
    rows = problem.grid_rows[visible]
    others = np.delete(X[rows], problem.curved, axis=1)
    return grid.gains_together(visible, problem.signal(rows), others, recipe.n_splits, seed)
