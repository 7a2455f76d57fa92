"""Which rows each member trains on, and which it holds out."""

from typing import Any, NamedTuple

import numpy as np

from densefit.network.dataset import Dataset

_MOST_HELD_OUT = 50_000


class Fold(NamedTuple):
    train: np.ndarray
    held: np.ndarray


class Trial(NamedTuple):
    """Rows to train on, and the data to be judged by."""

    train: np.ndarray
    held: Dataset


def random_folds(
    usable: np.ndarray, n_members: int, least_folds: int, strata: np.ndarray | None, groups: Any, seed: int
) -> list[Fold]:
    """Disjoint held-out parts of the usable rows, balanced over `strata`, or keeping each group together."""
    n_folds = max(n_members, least_folds, len(usable) // _MOST_HELD_OUT)
    generator = np.random.default_rng(seed)
    if groups is None:
        order = generator.permutation(len(usable))
        if strata is not None:
            order = order[np.argsort(strata[usable][order], kind="stable")]
        numbers = np.argsort(order)
        n_units, what = len(usable), "sample"
    else:
        _, group, sizes = np.unique(groups[usable], return_inverse=True, return_counts=True)
        order = generator.permutation(len(sizes))
        # Dealing the largest groups first keeps the folds about equal.
        numbers = np.argsort(order[np.argsort(-sizes[order], kind="stable")])[group]
        n_units, what = len(sizes), "group"
    if n_units < 2:
        raise ValueError(
            f"cannot hold out rows from 1 {what} with weight; give at least two, or X_val and y_val"
        )
    n_folds = min(n_folds, n_units)
    numbers %= n_folds
    return [Fold(usable[numbers != k % n_folds], usable[numbers == k % n_folds]) for k in range(n_members)]


def latest_fold(usable: np.ndarray) -> Fold:
    """For rows in time order: hold out the last fifth."""
    if len(usable) < 2:
        raise ValueError("cannot hold out rows from 1 sample with weight; give at least two")
    n_held = max(1, min(len(usable) // 5, 4 * _MOST_HELD_OUT))
    return Fold(usable[:-n_held], usable[-n_held:])
