"""Likelihoods for targets anywhere on the real line."""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from densefit.distributions import Distribution
from densefit.distributions.laplace import Laplace as LaplaceDistribution
from densefit.distributions.normal import HALF_LOG_TWO_PI, Normal
from densefit.distributions.scipy_family import SciPyFamily
from densefit.formula import Array, bounded_exp, softplus
from densefit.likelihoods import starts
from densefit.likelihoods.base import Heads, Likelihood, scale_of

LEAST_DISPERSION = 1e-30
"""A perfect fit still needs a distribution."""


def gaussian_loss(residual: Array, log_sigma: Array, limit: float = 40.0) -> Array:
    return 0.5 * residual**2 * bounded_exp(-2 * log_sigma, limit) + log_sigma + HALF_LOG_TWO_PI


def with_censoring(loss: Array, residual: Array, log_sigma: Array, censored: Array) -> Array:
    """Where censored, minus the log chance that a normal residual is at least this large."""
    if censored is None:
        return loss
    return np.where(censored, -scipy.special.log_ndtr(-residual * np.exp(np.minimum(-log_sigma, 20.0))), loss)


def gaussian_start(y: np.ndarray, weight: np.ndarray) -> list[np.ndarray]:
    return [starts.average(y, weight), 0.5 * starts.safe_log(starts.variance(y, weight))]


def _laplace_start(y: np.ndarray, weight: np.ndarray) -> list[np.ndarray]:
    median = starts.quantiles(y, weight, 0.5)
    return [median, starts.safe_log(starts.average(np.abs(y - median), weight))]


@dataclass(frozen=True)
class SquaredError(Likelihood):
    """(y - f)^2, summed over targets. It predicts a Gaussian with the residuals' root mean square."""

    scaling = "shift"
    has_dispersion = True

    def loss(self, y: Array, mean: Array) -> Array:
        return (y - mean) ** 2

    def mean(self, mean: Array) -> Array:
        return mean

    def predictive(self, mean: Array, dispersion: Array) -> Distribution:
        return Normal(mean, dispersion)

    def start(self, y: np.ndarray, weight: np.ndarray, exposure: np.ndarray | None, n_targets: int) -> Heads:
        return [starts.average(y, weight)]

    def fit_dispersion(
        self, y: np.ndarray, heads: Heads, weight: np.ndarray, exposure: np.ndarray | None = None
    ) -> np.ndarray:
        squares = np.square(y - heads[0], dtype=np.float64)
        return np.maximum(np.sqrt(starts.average(squares, weight)), LEAST_DISPERSION)


@dataclass(frozen=True)
class AbsoluteError(Likelihood):
    """|y - f|, summed over targets. It predicts a Laplace whose scale is the mean absolute residual."""

    scaling = "shift"
    has_dispersion = True

    def loss(self, y: Array, median: Array) -> Array:
        return np.abs(y - median)

    def mean(self, median: Array) -> Array:
        return median

    def predictive(self, median: Array, dispersion: Array) -> Distribution:
        return LaplaceDistribution(median, dispersion)

    def start(self, y: np.ndarray, weight: np.ndarray, exposure: np.ndarray | None, n_targets: int) -> Heads:
        return [starts.quantiles(y, weight, 0.5)]

    def fit_dispersion(
        self, y: np.ndarray, heads: Heads, weight: np.ndarray, exposure: np.ndarray | None = None
    ) -> np.ndarray:
        return np.maximum(starts.average(np.abs(y - heads[0]), weight), LEAST_DISPERSION)


@dataclass(frozen=True)
class Gaussian(Likelihood):
    """A normal distribution per target. Raw outputs are all means, then all log sigmas."""

    n_heads = 2
    extras = ("censored",)
    scaling = "shift"

    def loss(self, y: Array, mean: Array, log_sigma: Array, censored: Array = None) -> Array:
        return with_censoring(gaussian_loss(y - mean, log_sigma), y - mean, log_sigma, censored)

    def mean(self, mean: Array, log_sigma: Array) -> Array:
        return mean

    def predictive(self, mean: Array, log_sigma: Array) -> Distribution:
        return Normal(mean, scale_of(log_sigma))

    def start(self, y: np.ndarray, weight: np.ndarray, exposure: np.ndarray | None, n_targets: int) -> Heads:
        return gaussian_start(y, weight)


@dataclass(frozen=True)
class Laplace(Likelihood):
    """A Laplace distribution per target. Raw outputs are all medians, then all log scales."""

    n_heads = 2
    scaling = "shift"

    def loss(self, y: Array, median: Array, log_scale: Array) -> Array:
        return np.abs(y - median) * bounded_exp(-log_scale) + log_scale + math.log(2)

    def mean(self, median: Array, log_scale: Array) -> Array:
        return median

    def predictive(self, median: Array, log_scale: Array) -> Distribution:
        return LaplaceDistribution(median, scale_of(log_scale))

    def start(self, y: np.ndarray, weight: np.ndarray, exposure: np.ndarray | None, n_targets: int) -> Heads:
        return _laplace_start(y, weight)


@dataclass(frozen=True)
class StudentT(Likelihood):
    """Student's t. Raw outputs are means, log scales, and log(degrees of freedom - 2)."""

    n_heads = 3
    cancels = True
    scaling = "shift"

    @staticmethod
    def _freedom(log_excess: Array) -> Array:
        return 2 + np.exp(np.clip(log_excess, -12.0, 12.0))

    def loss(self, y: Array, mean: Array, log_scale: Array, log_excess: Array) -> Array:
        freedom = self._freedom(log_excess)
        # log(1 + z^2 / freedom), through logarithms so that no scale overflows it.
        tail = softplus(np.log(((y - mean) ** 2 + 1e-60) / freedom) - 2 * log_scale)
        normaliser = scipy.special.gammaln(freedom / 2) - scipy.special.gammaln((freedom + 1) / 2)
        return (freedom + 1) / 2 * tail + log_scale + normaliser + 0.5 * np.log(math.pi * freedom)

    def mean(self, mean: Array, log_scale: Array, log_excess: Array) -> Array:
        return mean

    def predictive(self, mean: Array, log_scale: Array, log_excess: Array) -> Distribution:
        parameters = {"df": self._freedom(log_excess), "loc": mean, "scale": scale_of(log_scale)}
        return SciPyFamily(scipy.stats.t, parameters)

    def start(self, y: np.ndarray, weight: np.ndarray, exposure: np.ndarray | None, n_targets: int) -> Heads:
        # At six degrees of freedom, the mean absolute deviation is close to the scale.
        return [*_laplace_start(y, weight), math.log(4)]
