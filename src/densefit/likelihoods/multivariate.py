"""The Gaussian likelihood for several targets whose errors are correlated."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from densefit.distributions import Distribution
from densefit.distributions.normal import MultivariateNormal
from densefit.formula import Array
from densefit.likelihoods import starts
from densefit.likelihoods.base import Heads, Layout, Likelihood, scale_of
from densefit.likelihoods.real import gaussian_loss

MAX_TARGETS = 16
"""The compiled formula has a term for every pair of targets."""


def _factor_heads(covariance: np.ndarray) -> list[float]:
    """The log sigmas and slopes that stand for a covariance."""
    factor = np.linalg.cholesky(covariance)
    sigmas = np.diag(factor)
    slopes = -np.linalg.inv(factor / sigmas)[np.tril_indices(len(factor), -1)]
    return [*np.log(sigmas).tolist(), *slopes.tolist()]


def _checked_matrix(covariance: Any) -> tuple[tuple[float, ...], ...]:
    matrix = np.asarray(covariance)
    if matrix.dtype.kind not in "iuf" or matrix.ndim != 2 or not 0 < matrix.shape[0] == matrix.shape[1]:
        got = f"shape {matrix.shape}" if matrix.ndim else repr(covariance)
        raise ValueError(f'covariance must be "per_row", "learned" or a square matrix of numbers; got {got}')
    matrix = matrix.astype(np.float64)
    if np.isfinite(matrix).all() and (np.diag(matrix) > 0).all():
        sigmas = np.sqrt(np.diag(matrix))
        correlation = matrix / np.outer(sigmas, sigmas)
        if np.allclose(correlation, correlation.T, atol=1e-6) and np.linalg.eigvalsh(correlation)[0] > 1e-14:
            return tuple(map(tuple, matrix.tolist()))
    raise ValueError("a given covariance must be finite, symmetric and positive definite")


@dataclass(frozen=True)
class MultivariateGaussian(Likelihood):
    """-log N(y; mu, Sigma), where `covariance` is "per_row", "learned" (once for all rows) or a matrix.

    Raw outputs are the means, then for "per_row" the modified Cholesky factor: each target's residual is a
    regression on those before it, with a log sigma per target and then the slopes (1,0), (2,0), (2,1), ...
    Any values of these give a valid covariance, and the loss needs no matrix solved.
    """

    covariance: Any = "per_row"

    scaling = "shift"

    def __post_init__(self) -> None:
        if not (isinstance(self.covariance, str) and self.covariance in ("per_row", "learned")):
            object.__setattr__(self, "covariance", _checked_matrix(self.covariance))

    @property
    def _is_given(self) -> bool:
        return not isinstance(self.covariance, str)

    def layout(self, n_targets: int) -> Layout:
        if n_targets > MAX_TARGETS:
            raise ValueError(f"multivariate_gaussian is limited to {MAX_TARGETS} targets, got {n_targets}")
        if self._is_given and len(self.covariance) != n_targets:
            raise ValueError(
                f"the covariance is for {len(self.covariance)} targets, but there are {n_targets}"
            )
        n_factors = 0 if self._is_given else n_targets * (n_targets + 1) // 2
        return Layout(1, n_targets + n_factors, n_targets, n_factors if self.covariance == "learned" else 0)

    def _parts(self, heads: Heads) -> tuple[Heads, Heads, Heads]:
        """Means, log sigmas and slopes."""
        if self._is_given:
            heads = [*heads, *_factor_heads(np.array(self.covariance))]
        n_targets = (math.isqrt(9 + 8 * len(heads)) - 3) // 2
        return heads[:n_targets], heads[n_targets : 2 * n_targets], heads[2 * n_targets :]

    def loss(self, y: Array, *heads: Array) -> Array:
        means, log_sigmas, slopes = self._parts(heads)
        targets = y if isinstance(y, list) else [y]
        residuals = [target - mean for target, mean in zip(targets, means, strict=True)]
        noises = list(residuals)
        for slope, i, j in zip(slopes, *np.tril_indices(len(means), -1), strict=True):
            noises[i] = noises[i] - slope * residuals[j]
        # Slopes multiply residuals, so a predicted precision needs a lower limit to stay inside float32.
        limit = 80.0 if self._is_given else 28.0
        return sum(gaussian_loss(*pair, limit) for pair in zip(noises, log_sigmas, strict=True))

    def mean(self, *heads: Array) -> Array:
        return list(self._parts(heads)[0])

    def predictive(self, *heads: Array) -> Distribution:
        means, log_sigmas, slopes = self._parts(heads)
        location = np.concatenate(means, axis=-1)

        def column(head: Array) -> np.ndarray:
            if self._is_given:
                return np.full((1,) * location.ndim, head)
            return head if self.covariance == "per_row" else head[..., :1, :]

        noise = scale_of(np.concatenate(list(map(column, log_sigmas)), axis=-1))
        effects = np.zeros((len(means), *noise.shape))
        for slope, i, j in zip(slopes, *np.tril_indices(len(means), -1), strict=True):
            effects[j, ..., i : i + 1] = column(slope)
        return MultivariateNormal.of(location, noise, effects)

    def start(self, y: np.ndarray, weight: np.ndarray, exposure: np.ndarray | None, n_targets: int) -> Heads:
        means = starts.average(y, weight)
        if self._is_given:
            return list(means)
        covariance = ((y - means) * weight).T @ (y - means) / weight.sum(dtype=np.float64)
        # Targets that repeat or never vary leave the matrix singular.
        return [*means, *_factor_heads(covariance + np.diag(1e-3 * np.diag(covariance) + 1e-6))]

    def in_units(self, scale: np.ndarray) -> Likelihood:
        if not self._is_given:
            return self
        self.layout(np.size(scale))
        return MultivariateGaussian(np.array(self.covariance) / np.outer(scale, scale))
