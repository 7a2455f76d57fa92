"""Which worker trains on which rows, and how their results become one."""

import math
from typing import NamedTuple

import numpy as np

from densefit.estimators.large.encoding import Rows, row_bytes
from densefit.estimators.large.rounds import Round
from densefit.estimators.members import trained_arrays
from densefit.estimators.recipe import Recipe
from densefit.network import Network

SHARD_BYTES = 64 << 20
_MOST_PIECES = 64
_MOST_IMBALANCE = 1.25
_STEPS_PER_SQUARED_LANE = 600


class Layout(NamedTuple):
    """A lane is one worker's share of the rows, as `n_shards` shards. Lane l has shards from l * n_shards."""

    n_lanes: int
    n_shards: int
    targets: list[list[int]]
    """For each part, the shards among which its rows are dealt."""


def useful_lanes(recipe: Recipe, n_rows: int) -> int:
    """Lanes share out a fit's steps. If each takes too few, their average is left half trained."""
    assert recipe.epochs
    assert recipe.batch_size
    n_steps = recipe.epochs * n_rows // recipe.batch_size
    return max(math.isqrt(n_steps // _STEPS_PER_SQUARED_LANE), 2)


def plan_layout(sample: Rows, parts: np.ndarray, sizes: list[int], owners: list[int], n_lanes: int) -> Layout:
    """Rows stay with their owners if each has a fair share of the table. Otherwise they are dealt to all.

    Networks that learn from different classes drift apart within a few steps, and their average is poor.
    `parts` holds the part of each row of the `sample`; `sizes` and `owners` are by part.
    """
    n_shards = max(-(-sum(sizes) * row_bytes(sample) // (n_lanes * SHARD_BYTES)), 1)
    largest = np.bincount(owners, sizes).max()
    stay = largest * n_lanes <= _MOST_IMBALANCE * sum(sizes) and are_alike(sample, parts)
    n_open = n_shards if stay else n_shards * n_lanes
    dealt, targets = [0] * n_lanes, []
    for size, owner in zip(sizes, owners, strict=True):
        lane = owner if stay else 0
        count = min(n_open, max(_MOST_PIECES, 4 * size * row_bytes(sample) // SHARD_BYTES))
        targets.append([lane * n_shards + (dealt[lane] + piece) % n_open for piece in range(count)])
        dealt[lane] += count
    return Layout(n_lanes, n_shards, targets)


def are_alike(sample: Rows, parts: np.ndarray) -> bool:
    """Whether no column's mean or mean square differs between parts by much more than chance.

    `parts` is in order. By chance, the sum of squares between parts, in variances, is about chi-squared.
    """
    _, starts, counts = np.unique(parts, return_index=True, return_counts=True)
    freedom = len(starts) - 1
    limit = freedom + 6 * np.sqrt(2 * freedom) + 20 + 0.001 * len(parts)
    for array in sample.values():
        values = np.nan_to_num(array, nan=4.0).astype(np.float64)  # Softened numbers stay below 3.
        for _ in ("mean", "mean square"):
            values -= values.mean(axis=0)
            between = (np.add.reduceat(values, starts) ** 2 / counts[:, None]).sum(axis=0)
            values *= values
            if (between > limit * values.mean(axis=0) + 1e-12).any():
                return False
    return True


class Trained(NamedTuple):
    """What one lane made of a round."""

    n_rows: int
    losses: np.ndarray
    networks: list[Network]


def average(work: Round, results: list[Trained]) -> np.ndarray:
    """Give the round's networks the lanes' parameters and moments, weighted by rows. Returns the losses."""
    if not results:
        return np.zeros(len(work.networks))
    n_rows = sum(result.n_rows for result in results)
    shares = [result.n_rows / n_rows for result in results]
    for network, *copies in zip(work.networks, *(result.networks for result in results), strict=True):
        state = network.state
        state.keep_moments(work.settings.moments)
        state.step, state.epoch = max(copy.state.step for copy in copies), state.epoch + 1
        for own, *arrays in zip(trained_arrays(network), *map(trained_arrays, copies), strict=True):
            own[:] = sum(share * array for share, array in zip(shares, arrays, strict=True))
    return np.average([result.losses for result in results], axis=0, weights=shares)
