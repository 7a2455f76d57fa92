"""Normal distributions, for each target alone or for all together."""

import math
from dataclasses import dataclass

import numpy as np

from densefit.distributions.base import ByScores

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


@dataclass(eq=False, repr=False)
class Normal(ByScores):
    """Written out because it is the default: scipy.stats takes longer to import than most predictions do."""

    location: np.ndarray
    sigma: np.ndarray

    @property
    def has_exact_scores(self) -> bool:
        return True

    def _mean(self) -> np.ndarray:
        return self.location

    def _variance(self) -> np.ndarray:
        return self.sigma**2

    def _logpdf(self, y: np.ndarray) -> np.ndarray:
        return -0.5 * ((y - self.location) / self.sigma) ** 2 - np.log(self.sigma) - HALF_LOG_TWO_PI

    def _pdf(self, y: np.ndarray) -> np.ndarray:
        return np.exp(-0.5 * ((y - self.location) / self.sigma) ** 2 - HALF_LOG_TWO_PI) / self.sigma

    def _score(self, y: np.ndarray) -> np.ndarray:
        return (y - self.location) / self.sigma

    def _at_score(self, score: np.ndarray) -> np.ndarray:
        return self.location + self.sigma * score

    def _bracket(self, q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        quantile = self._ppf(q)
        return quantile, quantile

    def _draw(self, generator: np.random.Generator) -> np.ndarray:
        return generator.normal(self.location, self.sigma)


@dataclass(eq=False, repr=False)
class MultivariateNormal(Normal):
    """Each target's residual is a regression on those before it, plus noise of its own.

    `slopes[j, ..., i]` is the effect of target j on target i, and zero unless j < i. `sigma` is marginal.
    """

    noise: np.ndarray
    slopes: np.ndarray

    @classmethod
    def of(cls, location: np.ndarray, noise: np.ndarray, slopes: np.ndarray) -> "MultivariateNormal":
        """`noise` and `slopes` may have a single row, which then serves every row."""
        sigma = np.sqrt((_cholesky_columns(noise, slopes) ** 2).sum(axis=0))
        sigma, noise = np.broadcast_to(sigma, location.shape), np.broadcast_to(noise, location.shape)
        return cls(location, sigma, noise, np.broadcast_to(slopes, (len(slopes), *location.shape)))

    @property
    def is_joint(self) -> bool:
        return True

    def covariance(self) -> np.ndarray:
        """Shaped (n_rows, n_targets, n_targets)."""
        columns = _cholesky_columns(self.noise, self.slopes)
        return np.einsum("k...i,k...j->...ij", columns, columns)

    def _logpdf(self, y: np.ndarray) -> np.ndarray:
        residuals = y - self.location
        expected = np.einsum("j...i,...j->...i", self.slopes, residuals)
        return Normal(expected, self.noise)._logpdf(residuals).sum(axis=-1, keepdims=True)

    def _draw(self, generator: np.random.Generator) -> np.ndarray:
        return self.location + _propagate(generator.normal(0.0, self.noise), self.slopes)


def _propagate(residuals: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    for j, effect in enumerate(slopes[:-1]):
        residuals[..., j + 1 :] += effect[..., j + 1 :] * residuals[..., j : j + 1]
    return residuals


def _cholesky_columns(noise: np.ndarray, slopes: np.ndarray) -> np.ndarray:
    """The residuals that one unit of each target's noise causes, along a new first axis."""
    return _propagate(np.stack([noise * unit for unit in np.eye(len(slopes))]), slopes)
