"""Likelihoods for targets anywhere on the real line."""

import math
from dataclasses import dataclass

import numpy as np

from densefit.formula import Array, bounded_exp
from densefit.likelihoods.base import Likelihood


@dataclass(frozen=True)
class SquaredError(Likelihood):
    """(y - f)^2, summed over targets."""

    scaling = "shift"

    def loss(self, y: Array, mean: Array) -> Array:
        return (y - mean) ** 2

    def mean(self, mean: Array) -> Array:
        return mean


@dataclass(frozen=True)
class AbsoluteError(Likelihood):
    """|y - f|, summed over targets."""

    scaling = "shift"

    def loss(self, y: Array, median: Array) -> Array:
        return np.abs(y - median)

    def mean(self, median: Array) -> Array:
        return median


@dataclass(frozen=True)
class Gaussian(Likelihood):
    """A normal distribution per target. Raw outputs are all means, then all log sigmas."""

    n_heads = 2
    scaling = "shift"

    def loss(self, y: Array, mean: Array, log_sigma: Array) -> Array:
        return 0.5 * (y - mean) ** 2 * bounded_exp(-2 * log_sigma) + log_sigma + 0.5 * math.log(2 * math.pi)

    def mean(self, mean: Array, log_sigma: Array) -> Array:
        return mean
