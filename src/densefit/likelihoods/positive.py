"""Likelihoods for amounts and proportions."""

from dataclasses import dataclass
from numbers import Real

import numpy as np
import scipy

from densefit.distributions import Distribution, tweedie
from densefit.distributions.scipy_family import SciPyFamily
from densefit.formula import Array, bounded_exp, sigmoid
from densefit.likelihoods import starts
from densefit.likelihoods.base import Heads, Likelihood, scale_of
from densefit.likelihoods.counts import Rates, bounded_log_shape, log_exposure
from densefit.likelihoods.real import LEAST_DISPERSION, gaussian_loss, gaussian_start, with_censoring


class _Amounts(Likelihood):
    n_heads = 2
    scaling = "scale"
    log_link = True
    support = "positive"

    def supports(self, y: np.ndarray) -> np.ndarray:
        return y > 0


@dataclass(frozen=True)
class Gamma(_Amounts):
    """Positive amounts with variance mean^2 / shape. Raw outputs are log means, then log shapes."""

    cancels = True

    def loss(self, y: Array, log_mean: Array, log_shape: Array) -> Array:
        log_shape, log_ratio = bounded_log_shape(log_shape), np.log(y) - log_mean
        shape = np.exp(log_shape)
        return (
            shape * (bounded_exp(log_ratio) - log_ratio - log_shape)
            + scipy.special.gammaln(shape)
            + np.log(y)
        )

    def mean(self, log_mean: Array, log_shape: Array) -> Array:
        return bounded_exp(log_mean)

    def predictive(self, log_mean: Array, log_shape: Array) -> Distribution:
        shape = np.exp(bounded_log_shape(log_shape))
        return SciPyFamily(scipy.stats.gamma, {"a": shape, "scale": scale_of(log_mean) / shape})

    def start(self, y: np.ndarray, weight: np.ndarray, exposure: np.ndarray | None, n_targets: int) -> Heads:
        log_mean = np.log(starts.average(y, weight))
        # Thom's approximation to the most likely shape.
        gap = np.maximum(log_mean - starts.average(np.log(y, dtype=np.float64), weight), 1e-6)
        return [log_mean, np.log((1 + np.sqrt(1 + 4 * gap / 3)) / (4 * gap))]


@dataclass(frozen=True)
class LogNormal(_Amounts):
    """Amounts whose logarithm is normal. Raw outputs are that logarithm's means, then its log sigmas."""

    extras = ("censored",)

    @staticmethod
    def _sigma(log_sigma: Array) -> Array:
        # The variance grows as exp(2 sigma^2), which a larger sigma would overflow.
        return np.exp(np.clip(log_sigma, -80.0, 2.5))

    def loss(self, y: Array, centre: Array, log_sigma: Array, censored: Array = None) -> Array:
        residual = np.log(y) - centre
        return with_censoring(gaussian_loss(residual, log_sigma) + np.log(y), residual, log_sigma, censored)

    def mean(self, centre: Array, log_sigma: Array) -> Array:
        return bounded_exp(centre + 0.5 * self._sigma(log_sigma) ** 2)

    def predictive(self, centre: Array, log_sigma: Array) -> Distribution:
        return SciPyFamily(scipy.stats.lognorm, {"s": self._sigma(log_sigma), "scale": scale_of(centre)})

    def start(self, y: np.ndarray, weight: np.ndarray, exposure: np.ndarray | None, n_targets: int) -> Heads:
        return gaussian_start(np.log(y), weight)


@dataclass(frozen=True)
class Tweedie(Rates):
    """Amounts that are often exactly zero, with variance dispersion x mean^power per unit of exposure.

    The raw output is the log rate. The loss is the deviance of y / exposure, weighted by the exposure.
    """

    power: float = 1.5

    scaling = "scale"
    has_dispersion = True

    def __post_init__(self) -> None:
        if not isinstance(self.power, Real) or not 1 < float(self.power) < 2:
            raise ValueError(f"tweedie needs a power between 1 (poisson) and 2 (gamma), got {self.power!r}")
        object.__setattr__(self, "power", float(self.power))

    def loss(self, y: Array, log_rate: Array, exposure: Array = 1.0) -> Array:
        below, above = self.power - 1, 2 - self.power
        best = np.where(
            y > 0, np.exp(above * np.log(np.maximum(y, 1e-37)) + below * log_exposure(exposure)), 0.0
        )
        fitted = y * bounded_exp(-below * log_rate) / below + exposure * bounded_exp(above * log_rate) / above
        return 2 * (fitted - best / (below * above))

    def predictive(self, log_rate: Array, exposure: Array, dispersion: Array) -> Distribution:
        return tweedie.Tweedie.of(bounded_exp(log_rate), dispersion, self.power, exposure)

    def fit_dispersion(
        self, y: np.ndarray, heads: Heads, weight: np.ndarray, exposure: np.ndarray | None = None
    ) -> np.ndarray:
        """Pearson's estimate, as a ratio of sums so that one claim on a tiny exposure cannot decide it."""
        rate, exposed = (
            scale_of(np.asarray(heads[0], np.float64)),
            np.ones((1, 1)) if exposure is None else exposure,
        )
        squares = starts.average((y - exposed * rate) ** 2 / rate**self.power, weight)
        return np.maximum(squares / np.maximum(starts.average(exposed, weight), 1e-30), LEAST_DISPERSION)


@dataclass(frozen=True)
class Beta(Likelihood):
    """Proportions. Raw outputs are logits of the mean, then logs of the concentration a + b."""

    n_heads = 2
    cancels = True
    support = "strictly between 0 and 1"

    @staticmethod
    def _shapes(logit: Array, log_concentration: Array) -> tuple[Array, Array]:
        logit, concentration = np.clip(logit, -30.0, 30.0), np.exp(bounded_log_shape(log_concentration))
        return concentration * sigmoid(logit), concentration * sigmoid(-logit)

    def loss(self, y: Array, logit: Array, log_concentration: Array) -> Array:
        a, b = self._shapes(logit, log_concentration)
        return scipy.special.betaln(a, b) - (a - 1) * np.log(y) - (b - 1) * np.log1p(-y)

    def mean(self, logit: Array, log_concentration: Array) -> Array:
        return sigmoid(logit)

    def predictive(self, logit: Array, log_concentration: Array) -> Distribution:
        a, b = self._shapes(logit, log_concentration)
        return SciPyFamily(scipy.stats.beta, {"a": a, "b": b})

    def supports(self, y: np.ndarray) -> np.ndarray:
        return (y > 0) & (y < 1)

    def start(self, y: np.ndarray, weight: np.ndarray, exposure: np.ndarray | None, n_targets: int) -> Heads:
        mean = starts.average(y, weight)
        concentration = mean * (1 - mean) / np.maximum(starts.variance(y, weight), 1e-30) - 1
        return [starts.logit(mean), np.log(np.clip(concentration, 0.1, 1e6))]
