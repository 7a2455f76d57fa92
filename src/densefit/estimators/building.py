"""A member before training: its embedding, and starting values."""

import numpy as np

from densefit.engine.lookup import SLOT_WIDTH
from densefit.estimators.curves import Curve, starting_curves
from densefit.estimators.problem import Problem
from densefit.estimators.recipe import Recipe
from densefit.network import Network
from densefit.network.embedding import Embedding

_LEARNED_SLOTS, _MOST_ONE_HOT_SLOTS = 4, 64


def build_member(problem: Problem, recipe: Recipe, rows: np.ndarray, seed: int) -> Network:
    """Only `rows` show it their targets, so that its loss on other rows is honest."""
    assert recipe.hidden is not None
    schema, curves = problem.schema, starting_curves(problem, recipe, rows, seed)
    embedding = None if problem.data.form.sparse else _embedding(problem, recipe, curves)
    sizes = [problem.data.X.shape[1], *recipe.hidden, schema.target.size]
    member = Network(
        sizes, recipe.activation, schema.likelihood, seed, dtype=schema.precision, embedding=embedding
    )
    parameters = member.state.parameters
    parameters.layers[-1][:, -1] = problem.starting_heads(rows)
    parameters.weights[-1] *= 0.1
    if embedding:
        _start_levels(embedding, parameters.levels, np.random.default_rng([seed, 1]))
        for (_, first, count), curve in zip(embedding.curves.layout, curves, strict=True):
            parameters.curves[first : first + count] = _steps_to(curve.values, *embedding.lanes)
            if count == 1:  # All that it tells is a gap, so it starts as a flag for one.
                parameters.curves[first + 1, 0] = 1 / embedding.lanes[1, 0]
    return member


def _embedding(problem: Problem, recipe: Recipe, curves: list[Curve]) -> Embedding:
    dtype, features = problem.data.X.dtype, problem.schema.encoder.features
    n_codes = np.array([feature.n_levels for feature in features] or [0])
    n_slots = np.minimum(
        -(-(n_codes - 1) // SLOT_WIDTH), _LEARNED_SLOTS if recipe.embed else _MOST_ONE_HOT_SLOTS
    )
    level_columns = np.repeat(np.arange(len(n_codes)), n_slots)
    return Embedding(
        direct=np.flatnonzero(n_codes == 0),
        curve_columns=np.array([curve.column for curve in curves], np.int64),
        knot_counts=np.array([len(curve.knots) for curve in curves], np.int64),
        knots=np.concatenate([np.zeros(0), *(curve.knots for curve in curves)], dtype=dtype),
        level_columns=level_columns,
        level_counts=n_codes[level_columns],
        lanes=np.array([recipe.carry, recipe.gain], dtype),
    )


def _steps_to(values: np.ndarray, carry: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """The inverse of `Embedding.curve_values`, for one curve."""
    middle, steps = len(values) // 2, values.copy()
    steps[middle + 1 :] -= carry * values[middle:-1]
    steps[:middle] -= carry * values[1 : middle + 1]
    return steps / gain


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
