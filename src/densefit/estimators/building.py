"""A member before training: its embedding, and starting values."""

import numpy as np

from densefit.engine.lookup import SLOT_WIDTH
from densefit.estimators.problem import Problem
from densefit.estimators.recipe import Recipe
from densefit.network import Network
from densefit.network.embedding import Embedding

_LEARNED_SLOTS, _MOST_ONE_HOT_SLOTS = 4, 64


def build_member(problem: Problem, recipe: Recipe, rows: np.ndarray, seed: int) -> Network:
    """Only `rows` show it their targets, so that its loss on other rows is honest."""
    embedding = None if problem.data.form.sparse else _embedding(problem, recipe, rows)
    schema = problem.schema
    sizes = [problem.data.X.shape[1], *recipe.hidden, schema.target.size]
    member = Network(
        sizes, recipe.activation, schema.likelihood, seed, dtype=schema.precision, embedding=embedding
    )
    parameters = member.state.parameters
    parameters.layers[-1][:, -1] = problem.starting_heads(rows)
    parameters.weights[-1] *= 0.1
    if embedding:
        _start_levels(embedding, parameters.levels, np.random.default_rng([seed, 1]))
    return member


def _embedding(problem: Problem, recipe: Recipe, rows: np.ndarray) -> Embedding:
    dtype, features = problem.data.X.dtype, problem.schema.encoder.features
    n_codes = np.array([feature.n_levels for feature in features] or [0])
    n_slots = np.minimum(
        -(-(n_codes - 1) // SLOT_WIDTH), _LEARNED_SLOTS if recipe.embed else _MOST_ONE_HOT_SLOTS
    )
    level_columns = np.repeat(np.arange(len(n_codes)), n_slots)
    if recipe.embed:
        curve_columns, knots = problem.curved, _knots(problem, recipe, rows)
    else:
        # A curve with a single knot tells only whether the value is missing.
        curve_columns = np.flatnonzero([feature.has_missing for feature in features])
        knots = [np.zeros(1, dtype)] * len(curve_columns)
    return Embedding(
        direct=np.flatnonzero(n_codes == 0),
        curve_columns=curve_columns,
        knot_counts=np.array([len(each) for each in knots], np.int64),
        knots=np.concatenate([np.zeros(0, dtype), *knots]),
        level_columns=level_columns,
        level_counts=n_codes[level_columns],
        lanes=np.array([recipe.carry, recipe.gain], dtype),
    )


def _knots(problem: Problem, recipe: Recipe, rows: np.ndarray) -> list[np.ndarray]:
    if not len(problem.curved):
        return []
    grid = problem.grid
    visible = np.flatnonzero(np.isin(problem.grid_rows, rows, kind="table"))
    gains = grid.split_gains(visible, problem.signal(problem.grid_rows[visible]))
    return [
        np.union1d(grid.quantiles(j, recipe.n_quantiles), grid.around_splits(j, gains[j], recipe.n_splits, 0))
        for j in range(len(problem.curved))
    ]


def _start_levels(embedding: Embedding, table: np.ndarray, generator: np.random.Generator) -> None:
    """One-hot where a category's slots have room, and small random vectors where they have not.

    Code 0, which stands for unseen levels, starts at zero.
    """
    layout = embedding.levels.layout
    for column in np.unique(layout[:, 0]):
        firsts, n_levels = layout[layout[:, 0] == column, 1], layout[layout[:, 0] == column, 2][0] - 1
        width = SLOT_WIDTH * len(firsts)
        values = (
            np.eye(n_levels, width) if n_levels <= width else 0.1 * generator.normal(size=(n_levels, width))
        )
        for first, part in zip(firsts, np.hsplit(values, len(firsts)), strict=True):
            table[first + 1 : first + 1 + n_levels] = part
