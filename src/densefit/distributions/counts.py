"""Distributions of counts.

Their log probabilities extend to fractions through the gamma function, as the training losses do.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from densefit.distributions.base import Distribution

# NumPy draws Poisson counts as 64-bit integers.
_LARGEST_RATE = 1e18


class _Counts(Distribution):
    @property
    def is_discrete(self) -> bool:
        return True

    @property
    def support(self) -> tuple[Any, Any]:
        return 0.0, np.inf


def _from_zero(y: np.ndarray, values: np.ndarray, below: float, at_infinity: float) -> np.ndarray:
    return np.where(y < 0, below, np.where(y == np.inf, at_infinity, values))


@dataclass(eq=False, repr=False)
class Poisson(_Counts):
    rate: np.ndarray

    def _mean(self) -> np.ndarray:
        return self.rate

    def _variance(self) -> np.ndarray:
        return self.rate

    def _logpdf(self, y: np.ndarray) -> np.ndarray:
        values = scipy.special.xlogy(y, self.rate) - self.rate - scipy.special.gammaln(y + 1)
        return _from_zero(y, values, -np.inf, -np.inf)

    def _cdf(self, y: np.ndarray) -> np.ndarray:
        return _from_zero(y, scipy.special.gammaincc(np.floor(y) + 1, self.rate), 0.0, 1.0)

    def _draw(self, generator: np.random.Generator) -> np.ndarray:
        drawable = self.rate < _LARGEST_RATE
        return np.where(drawable, generator.poisson(np.where(drawable, self.rate, 0.0)), self.rate)


@dataclass(eq=False, repr=False)
class NegativeBinomial(_Counts):
    """A Poisson count whose rate is gamma distributed with shape `size`."""

    rate: np.ndarray
    size: np.ndarray

    def _mean(self) -> np.ndarray:
        return self.rate

    def _variance(self) -> np.ndarray:
        return self.rate + self.rate**2 / self.size

    def _logpdf(self, y: np.ndarray) -> np.ndarray:
        ways = -scipy.special.betaln(self.size, y + 1) - np.log(self.size + y)
        chances = scipy.special.xlogy(y, self.rate / (self.rate + self.size))
        return _from_zero(y, ways + chances - self.size * np.log1p(self.rate / self.size), -np.inf, -np.inf)

    def _cdf(self, y: np.ndarray) -> np.ndarray:
        values = scipy.special.betainc(self.size, np.floor(y) + 1, self.size / (self.size + self.rate))
        return _from_zero(y, values, 0.0, 1.0)

    def _draw(self, generator: np.random.Generator) -> np.ndarray:
        return Poisson(generator.gamma(self.size, self.rate / self.size))._draw(generator)


@dataclass(eq=False, repr=False)
class ZeroInflatedPoisson(_Counts):
    """Zero with the chance `expit(zero_logit)`, and otherwise the `active` count."""

    active: Poisson | NegativeBinomial
    zero_logit: np.ndarray

    @property
    def _active_chance(self) -> np.ndarray:
        return scipy.special.expit(-self.zero_logit)

    def _mean(self) -> np.ndarray:
        return self._active_chance * self.active.rate

    def _variance(self) -> np.ndarray:
        between = scipy.special.expit(self.zero_logit) * self.active.rate**2
        return self._active_chance * (self.active._variance() + between)

    def _logpdf(self, y: np.ndarray) -> np.ndarray:
        either = np.logaddexp(self.active._logpdf(y), np.where(y == 0, self.zero_logit, -np.inf))
        return either - np.logaddexp(self.zero_logit, 0.0)

    def _cdf(self, y: np.ndarray) -> np.ndarray:
        return np.where(y < 0, 0.0, 1 - self._active_chance * (1 - self.active._cdf(y)))

    def _draw(self, generator: np.random.Generator) -> np.ndarray:
        return self.active._draw(generator) * (generator.random(self.shape) < self._active_chance)
