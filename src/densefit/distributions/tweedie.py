"""The Tweedie distribution for powers between 1 and 2: a Poisson number of gamma-distributed amounts."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from densefit.distributions.base import Distribution

# Past this many events the series loses its digits, and the spread is under 0.01% of the mean.
_MOST_EVENTS = 1e9


@dataclass(eq=False, repr=False)
class Tweedie(Distribution):
    """`events` amounts are expected, each gamma distributed with `amount_scale` and `amount_shape`."""

    events: np.ndarray
    amount_scale: np.ndarray
    amount_shape: float

    @classmethod
    def of(cls, rate: np.ndarray, dispersion: np.ndarray, power: float, exposure: Any = 1.0) -> "Tweedie":
        """The total whose mean is `exposure * rate` and variance `exposure * dispersion * rate**power`."""
        rate, amount_shape = np.maximum(rate, 1e-100), (2 - power) / (power - 1)
        events = exposure * rate ** (2 - power) / (dispersion * (2 - power))
        amount_scale = dispersion * (power - 1) * rate ** (power - 1)
        excess = np.maximum(events / _MOST_EVENTS, 1.0)
        return cls(events / excess, amount_scale * excess, amount_shape)

    @property
    def support(self) -> tuple[Any, Any]:
        return 0.0, np.inf

    def _mean(self) -> np.ndarray:
        return self.events * self.amount_shape * self.amount_scale

    def _variance(self) -> np.ndarray:
        return self._mean() * (1 + self.amount_shape) * self.amount_scale

    def _is_atom(self, y: np.ndarray) -> Any:
        return y == 0

    def _terms(self, centre: np.ndarray, width: np.ndarray) -> Iterator[tuple[Any, np.ndarray, np.ndarray]]:
        """The series over numbers of events n: each term's places, its n, and the log of its Poisson weight.

        Terms vary smoothly with n, so where there are many, every few stand exactly for their neighbours.
        """
        stride = np.maximum(np.floor(0.7 * np.sqrt(centre / (1 + self.amount_shape))), 1.0)
        n = np.maximum(np.floor(centre - 8 * width), 1.0)
        stride = np.where(n > 1, stride, 1.0)
        last, places = centre + 8 * width + 7, np.flatnonzero(np.isfinite(centre))
        events = self.events.ravel()
        while places.size:
            at, mean = n[places], events[places]
            yield (
                places,
                at,
                at * np.log(mean) - mean - scipy.special.gammaln(at + 1) + np.log(stride[places]),
            )
            n[places] += stride[places]
            places = places[n[places] <= last[places]]

    def _logpdf(self, y: np.ndarray) -> np.ndarray:
        shape, x = self.amount_shape, (y / self.amount_scale).ravel()
        peak = self.events.ravel() ** (1 / (1 + shape)) * (x / shape) ** (shape / (1 + shape))
        peak = np.where(x > 0, np.minimum(peak, 1e3 * _MOST_EVENTS), np.nan)
        total = np.full(x.shape, -np.inf)
        for places, n, log_weight in self._terms(peak, np.sqrt(peak / (1 + shape))):
            term = log_weight + (n * shape - 1) * np.log(x[places]) - scipy.special.gammaln(n * shape)
            total[places] = np.logaddexp(total[places], term)
        density = (total - x).reshape(self.shape) - np.log(self.amount_scale)
        return np.where(y == 0, -self.events, np.where(np.isinf(y), -np.inf, density))

    def _pdf(self, y: np.ndarray) -> np.ndarray:
        return np.where(y == 0, 0.0, np.exp(self._logpdf(y)))

    def _cdf(self, y: np.ndarray) -> np.ndarray:
        events, x = self.events.ravel(), (y / self.amount_scale).ravel()
        below, total = np.zeros(x.shape), np.full(x.shape, 1e-300)
        for places, n, log_weight in self._terms(np.where(x > 0, events, np.nan), np.sqrt(events)):
            weight = np.exp(log_weight)
            below[places] += weight * scipy.special.gammainc(n * self.amount_shape, x[places])
            total[places] += weight
        chance = np.exp(-self.events) - np.expm1(-self.events) * (below / total).reshape(self.shape)
        return chance * np.heaviside(y, 1)

    def _draw(self, generator: np.random.Generator) -> np.ndarray:
        return generator.gamma(generator.poisson(self.events) * self.amount_shape, self.amount_scale)
