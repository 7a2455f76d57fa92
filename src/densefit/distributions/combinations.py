"""Distributions made from others: mixtures, pools of ensemble members, and changes of units."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from densefit.distributions.base import Distribution


@dataclass(eq=False, repr=False)
class Mixture(Distribution):
    """Components along the first axis. Without `weights` they are equal, and a row's targets share one."""

    components: Distribution
    weights: np.ndarray | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.components.shape[1:]

    @property
    def is_discrete(self) -> bool:
        return self.components.is_discrete

    @property
    def is_joint(self) -> bool:
        return self.components.is_joint

    @property
    def support(self) -> tuple[Any, Any]:
        return self.components.support

    def _average(self, values: np.ndarray) -> np.ndarray:
        return values.mean(axis=0) if self.weights is None else (self.weights * values).sum(axis=0)

    def _mean(self) -> np.ndarray:
        return self._average(self.components._mean())

    def _variance(self) -> np.ndarray:
        means = self.components._mean()
        return self._average(self.components._variance() + (means - self._average(means)) ** 2)

    def _logpdf(self, y: np.ndarray) -> np.ndarray:
        each = self.components._logpdf(y)
        return np.logaddexp.reduce(each + np.log(1 / len(each) if self.weights is None else self.weights))

    def _is_atom(self, y: np.ndarray) -> Any:
        return self.components._is_atom(y)

    def _pdf(self, y: np.ndarray) -> np.ndarray:
        return self._average(self.components._pdf(y))

    def _cdf(self, y: np.ndarray) -> np.ndarray:
        return self._average(self.components._cdf(y))

    def _bracket(self, q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        low, high = self.components._bracket(q)
        return low.min(axis=0), high.max(axis=0)

    def _draw(self, generator: np.random.Generator) -> np.ndarray:
        if self.weights is None:
            chosen = generator.integers(self.components.shape[0], size=(*self.shape[:-1], 1))
        else:
            chosen = (self.weights.cumsum(axis=0)[:-1] < generator.random(self.shape)).sum(axis=0)
        index: Any = (..., chosen, *np.indices(self.shape, sparse=True))
        return self.components._map(lambda array: array[index])._draw(generator)


@dataclass(eq=False, repr=False)
class Affine(Distribution):
    """The distribution of `shift + scale * standard`."""

    standard: Distribution
    shift: np.ndarray
    scale: np.ndarray
    bounds: tuple[Any, Any]

    @property
    def is_joint(self) -> bool:
        return self.standard.is_joint

    @property
    def support(self) -> tuple[Any, Any]:
        return self.bounds

    def _mean(self) -> np.ndarray:
        return self.shift + self.scale * self.standard._mean()

    def _variance(self) -> np.ndarray:
        return self.scale**2 * self.standard._variance()

    def _logpdf(self, y: np.ndarray) -> np.ndarray:
        standard = (y - self.shift) / self.scale
        # A probability, unlike a density, is the same in any units.
        stretch = np.where(self.standard._is_atom(standard), 0.0, np.log(self.scale))
        return self.standard._logpdf(standard) - (
            stretch.sum(-1, keepdims=True) if self.is_joint else stretch
        )

    def _is_atom(self, y: np.ndarray) -> Any:
        return self.standard._is_atom((y - self.shift) / self.scale)

    def _pdf(self, y: np.ndarray) -> np.ndarray:
        return self.standard._pdf((y - self.shift) / self.scale) / self.scale

    def _cdf(self, y: np.ndarray) -> np.ndarray:
        return self.standard._cdf((y - self.shift) / self.scale)

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        return self.shift + self.scale * self.standard._ppf(q)

    def _bracket(self, q: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        low, high = self.standard._bracket(q)
        return self.shift + self.scale * low, self.shift + self.scale * high

    def _draw(self, generator: np.random.Generator) -> np.ndarray:
        return self.shift + self.scale * self.standard._draw(generator)

    def _pooled(self) -> Distribution:
        return Affine(pool(self.standard), self.shift[0], self.scale[0], self.bounds)


def affine(distribution: Distribution, shift: Any = 0.0, scale: Any = 1.0) -> Distribution:
    """The distribution of `shift + scale * y`. Each is a number, or has one entry per target."""
    shift, scale = np.ravel(shift).astype(np.float64), np.ravel(scale).astype(np.float64)
    if not (np.isfinite(shift).all() and np.isfinite(scale).all() and (scale > 0).all()):
        raise ValueError(f"a change of units needs a finite shift and a positive scale, got {shift}, {scale}")
    if not shift.any() and (scale == 1).all():
        return distribution
    if distribution.is_discrete:
        raise ValueError("counts and classes cannot be shifted or scaled")
    ends = (shift + scale * end for end in distribution.support)
    low, high = (end[0] if (end == end[0]).all() else end for end in ends)
    shape = distribution.shape
    return Affine(distribution, np.broadcast_to(shift, shape), np.broadcast_to(scale, shape), (low, high))


def pool(members: Distribution) -> Distribution:
    """One distribution from that of heads shaped (n_members, n_rows, n_targets), with equal weights.

    It is the members' mixture, so its spread includes their disagreement. Quantile models average quantiles.
    """
    if len(members.shape) != 3:
        raise ValueError(f"a pool needs heads shaped (n_members, n_rows, n_targets), got {members.shape}")
    if members.shape[0] == 1:
        return members._map(lambda array: array[..., 0, :, :])
    return members._pooled() or Mixture(members)
