"""Likelihoods for counts."""

from dataclasses import dataclass

import numpy as np
import scipy

from densefit.distributions import Distribution, counts
from densefit.formula import Array, bounded_exp, sigmoid, softplus
from densefit.likelihoods import starts
from densefit.likelihoods.base import Heads, Likelihood


def log_exposure(exposure: Array) -> Array:
    """Finite at zero exposure, where the target that multiplies it is zero too."""
    return np.log(np.maximum(exposure, 1e-30))


def bounded_log_shape(head: Array) -> Array:
    """Beyond these bounds, differences of log-gamma lose their digits even in float64."""
    return np.clip(head, -18.0, 18.0)


def _poisson_loss(y: Array, log_rate: Array, exposure: Array) -> Array:
    log_mean = log_rate + log_exposure(exposure)
    return exposure * bounded_exp(log_rate) - y * log_mean + scipy.special.gammaln(y + 1)


def _overdispersion(y: np.ndarray, weight: np.ndarray, exposure: np.ndarray | None) -> np.ndarray:
    """The moment estimate of a in variance = mean + a mean^2, kept where its gradient is alive."""
    mean = starts.rate(y, weight, exposure) * (np.ones_like(y) if exposure is None else exposure)
    excess = starts.average((y - mean) ** 2 - mean, weight)
    return np.clip(excess / np.maximum(starts.average(mean**2, weight), 1e-60), 0.02, 50.0)


class Rates(Likelihood):
    """A target that accumulates at a rate per unit of exposure. The first head is the log rate."""

    extras = ("exposure",)
    cancels = True
    log_link = True
    support = "zero or more"

    def mean(self, log_rate: Array, *others: Array) -> Array:
        return bounded_exp(log_rate)

    def supports(self, y: np.ndarray) -> np.ndarray:
        return y >= 0

    def start(self, y: np.ndarray, weight: np.ndarray, exposure: np.ndarray | None, n_targets: int) -> Heads:
        return [np.log(starts.rate(y, weight, exposure))]


@dataclass(frozen=True)
class Poisson(Rates):
    """Counts at a rate per unit of exposure. The raw output is the log rate."""

    def loss(self, y: Array, log_rate: Array, exposure: Array = 1.0) -> Array:
        return _poisson_loss(y, log_rate, exposure)

    def predictive(self, log_rate: Array, exposure: Array) -> Distribution:
        return counts.Poisson(exposure * bounded_exp(log_rate))


@dataclass(frozen=True)
class NegativeBinomial(Rates):
    """Counts with variance mean + a mean^2. Raw outputs are log rates, then log a."""

    n_heads = 2

    def loss(self, y: Array, log_rate: Array, log_spread: Array, exposure: Array = 1.0) -> Array:
        log_spread, gammaln = bounded_log_shape(log_spread), scipy.special.gammaln
        size, log_odds = np.exp(-log_spread), log_rate + log_exposure(exposure) + log_spread
        ways = gammaln(y + size) - gammaln(size) - gammaln(y + 1)
        return (size + y) * softplus(log_odds) - y * log_odds - ways

    def predictive(self, log_rate: Array, log_spread: Array, exposure: Array) -> Distribution:
        return counts.NegativeBinomial(
            exposure * bounded_exp(log_rate), np.exp(-bounded_log_shape(log_spread))
        )

    def start(self, y: np.ndarray, weight: np.ndarray, exposure: np.ndarray | None, n_targets: int) -> Heads:
        return [np.log(starts.rate(y, weight, exposure)), np.log(_overdispersion(y, weight, exposure))]


@dataclass(frozen=True)
class ZeroInflatedPoisson(Rates):
    """Poisson counts with extra zeros. Raw outputs are log rates, then logits of an extra zero."""

    n_heads = 2

    def loss(self, y: Array, log_rate: Array, zero_logit: Array, exposure: Array = 1.0) -> Array:
        active = _poisson_loss(y, log_rate, exposure)
        return softplus(zero_logit) + np.where(y == 0, -np.logaddexp(zero_logit, -active), active)

    def mean(self, log_rate: Array, zero_logit: Array) -> Array:
        return bounded_exp(log_rate) * sigmoid(-zero_logit)

    def predictive(self, log_rate: Array, zero_logit: Array, exposure: Array) -> Distribution:
        return counts.ZeroInflatedPoisson(counts.Poisson(exposure * bounded_exp(log_rate)), zero_logit)

    def start(self, y: np.ndarray, weight: np.ndarray, exposure: np.ndarray | None, n_targets: int) -> Heads:
        # The odds of an extra zero equal the overdispersion, but cannot pass the odds of any zero.
        zeros = np.clip(starts.average(y == 0, weight), 0.02, 0.98)
        odds = np.minimum(_overdispersion(y, weight, exposure), zeros / (1 - zeros))
        return [np.log(starts.rate(y, weight, exposure) * (1 + odds)), np.log(odds)]
