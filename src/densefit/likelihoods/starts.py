"""Weighted summaries of targets, from which likelihoods choose their starting heads."""

import numpy as np

# A constant target has no spread and an all-zero count no rate, yet their logarithms must be finite.
_FLOOR = 1e-6


def average(y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return (y * weight).sum(axis=0, dtype=np.float64) / weight.sum(dtype=np.float64)


def variance(y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return average((y - average(y, weight)) ** 2, weight)


def quantiles(y: np.ndarray, weight: np.ndarray, levels: float | np.ndarray) -> np.ndarray:
    weights = weight[:, 0].astype(np.float64)
    return np.quantile(y, levels, axis=0, weights=weights, method="inverted_cdf").astype(np.float64)


def rate(y: np.ndarray, weight: np.ndarray, exposure: np.ndarray | None) -> np.ndarray:
    """The total per unit of exposure, kept above zero."""
    exposed = 1.0 if exposure is None else np.maximum(average(exposure, weight), 1e-30)
    mean = average(y, weight)
    return np.where(mean > 0, mean, _FLOOR) / exposed


def safe_log(x: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(x, _FLOOR))


def logit(chance: np.ndarray) -> np.ndarray:
    return safe_log(chance) - safe_log(1 - chance)
