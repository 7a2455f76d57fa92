"""Likelihoods for targets anywhere on the real line."""

import math
from dataclasses import dataclass

import numpy as np

from densefit.formula import Array, bounded_exp
from densefit.likelihoods import starts
from densefit.likelihoods.base import Heads, Likelihood


@dataclass(frozen=True)
class SquaredError(Likelihood):
    """(y - f)^2, summed over targets."""

    scaling = "shift"

    def loss(self, y: Array, mean: Array) -> Array:
        return (y - mean) ** 2

    def mean(self, mean: Array) -> Array:
        return mean

    def start(self, y: np.ndarray, weight: np.ndarray, exposure: np.ndarray | None, n_targets: int) -> Heads:
        return [starts.average(y, weight)]


@dataclass(frozen=True)
class AbsoluteError(Likelihood):
    """|y - f|, summed over targets."""

    scaling = "shift"

    def loss(self, y: Array, median: Array) -> Array:
        return np.abs(y - median)

    def mean(self, median: Array) -> Array:
        return median

    def start(self, y: np.ndarray, weight: np.ndarray, exposure: np.ndarray | None, n_targets: int) -> Heads:
        return [starts.quantiles(y, weight, 0.5)]


@dataclass(frozen=True)
class Gaussian(Likelihood):
    """A normal distribution per target. Raw outputs are all means, then all log sigmas."""

    n_heads = 2
    scaling = "shift"

    def loss(self, y: Array, mean: Array, log_sigma: Array) -> Array:
        return 0.5 * (y - mean) ** 2 * bounded_exp(-2 * log_sigma) + log_sigma + 0.5 * math.log(2 * math.pi)

    def mean(self, mean: Array, log_sigma: Array) -> Array:
        return mean

    def start(self, y: np.ndarray, weight: np.ndarray, exposure: np.ndarray | None, n_targets: int) -> Heads:
        return [starts.average(y, weight), 0.5 * starts.safe_log(starts.variance(y, weight))]
