"""Noticing rows whose order matters, for which random folds promise too much."""

import numpy as np
import scipy

_LEAST_CORRELATION, _LEAST_STANDARD_ERRORS = 0.1, 4.0
_MOST_PAIRS, _MOST_COLUMNS = 50_000, 8


def order_caution(y: np.ndarray, means: np.ndarray, fold: np.ndarray, are_classes: bool) -> str | None:
    """A sentence if the errors of neighbouring held-out rows correlate. Arrays are in row order."""
    if any(_is_sorted(column, are_classes) for column in y.T[:_MOST_COLUMNS]):
        return None
    # Neighbours in one fold never taught each other, as with a group that was kept together.
    firsts = np.flatnonzero(fold[1:] != fold[:-1])[:_MOST_PAIRS]
    if len(firsts) < 30:
        return None
    n_columns = min(means.shape[1], _MOST_COLUMNS)
    truth = y == np.arange(n_columns) if y.shape[1] < means.shape[1] else y[:, :n_columns]
    pairs = (truth - means[:, :n_columns])[[firsts, firsts + 1]]
    # Ranks keep outliers from deciding. Those of classes would follow the probabilities and not the errors.
    pairs = pairs if are_classes else scipy.stats.rankdata(pairs, axis=1)
    pairs = pairs - pairs.mean(axis=1, keepdims=True)
    products = pairs[0] * pairs[1]
    correlations = products.mean(axis=0) / np.maximum(np.mean(pairs**2, axis=(0, 1)), 1e-300)
    certain = products.sum(axis=0) > _LEAST_STANDARD_ERRORS * np.linalg.norm(products, axis=0)
    correlation = correlations.max(where=certain, initial=0.0)
    if correlation < _LEAST_CORRELATION:
        return None
    return (
        f"Errors of neighbouring rows are correlated ({correlation:.2f}), so these random-fold scores and "
        "the calibration hold for rows from among the training rows, not for the future: if rows are in time "
        "order, fit with ordered=True (--ordered)."
    )


def _is_sorted(y: np.ndarray, are_classes: bool) -> bool:
    """Whether the table is sorted by this target, perhaps in two or three pieces."""
    steps = np.diff(y)
    if are_classes:
        return bool(np.count_nonzero(steps) < 3 * (max(y.max(), 1) + 1))
    return bool(min(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)) < 3)
