"""Reshaping any distribution through an increasing map of normal scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from densefit.distributions.base import LARGEST_SCORE, ByScores, Distribution
from densefit.distributions.normal import Normal

SCORES = np.linspace(-LARGEST_SCORE, LARGEST_SCORE, 121)
"""The standard normal scores at which a warp is tabulated."""
CHANCES = np.exp(-0.5 * SCORES**2) / np.exp(-0.5 * SCORES**2).sum()
"""The weight of each in an expectation."""
_EDGES = np.linspace(-4.5, 4.5, 19)


def interpolate(x: np.ndarray, knots: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The value and slope of a polyline whose ends go on for ever."""
    segment = np.searchsorted(knots[1:-1], x)
    slope = (np.diff(values) / np.diff(knots))[segment]
    return values[segment] + slope * (x - knots[segment]), slope


@dataclass(frozen=True, eq=False)
class Warp:
    """For each target, a row of the base's scores that stand at `SCORES` after reshaping."""

    table: np.ndarray

    def to_base(self, scores: np.ndarray) -> np.ndarray:
        return np.stack([interpolate(scores[..., j], SCORES, row)[0] for j, row in enumerate(self.table)], -1)

    def from_base(self, scores: np.ndarray) -> np.ndarray:
        """The reshaped scores and their slopes, along a new first axis."""
        return np.stack([interpolate(scores[..., j], row, SCORES) for j, row in enumerate(self.table)], -1)


@dataclass(eq=False, repr=False)
class Warped(ByScores):
    """`base` with its quantiles moved by `warp`, which must have been chosen to keep the mean.

    Every quantile is one of the base's own, so the support, whole numbers and atoms are kept too.
    """

    base: Distribution
    warp: Warp

    @property
    def is_discrete(self) -> bool:
        return self.base.is_discrete

    @property
    def is_joint(self) -> bool:
        return self.base.is_joint

    @property
    def support(self) -> tuple[Any, Any]:
        return self.base.support

    def _is_atom(self, y: np.ndarray) -> Any:
        return self.base._is_atom(y)

    def _mean(self) -> np.ndarray:
        return self.base._mean()

    def _variance(self) -> np.ndarray:
        variance = self.base._variance()
        if type(self.base) is Normal:
            return variance * (self.warp.table**2 @ CHANCES)
        # The two sums make nearly the same error, which their ratio cancels.
        ours, theirs = _rough_variance(self), _rough_variance(self.base)
        return variance * np.where(theirs > 0, ours / theirs, 1.0)

    def _score(self, y: np.ndarray) -> np.ndarray:
        return self.warp.from_base(self.base._score(y))[0]

    def _at_score(self, score: np.ndarray) -> np.ndarray:
        return self.base._at_score(self.warp.to_base(score))

    def _logpdf(self, y: np.ndarray) -> np.ndarray:
        before = self.base._score(y)
        bounded = before if self.base.has_exact_scores else np.clip(before, -LARGEST_SCORE, LARGEST_SCORE)
        after, slope = self.warp.from_base(bounded)
        log_ratio = 0.5 * (bounded - after) * (bounded + after) + np.log(slope)
        if self.is_joint:
            source = self.base._at_score(after)
            here, there = (np.log(np.maximum(self.base._pdf(at), 1e-300)) for at in (y, source))
            return self.base._logpdf(source) + (log_ratio + here - there).sum(axis=-1, keepdims=True)
        own, atom = self.base._logpdf(y), self._is_atom(y)
        if np.any(atom):
            top = scipy.special.ndtr(before)
            mass = np.minimum(np.exp(own), top)
            low, high = self.warp.from_base(np.stack([scipy.special.ndtri(top - mass), before]))[0]
            # Mirroring the upper half keeps the difference's digits.
            moved = np.abs(np.diff(scipy.special.ndtr(np.where(low > 0, -1, 1) * [low, high]), axis=0)[0])
            log_ratio = np.where(atom & (mass > 1e-10 * top) & (moved > 0), np.log(moved / mass), log_ratio)
        return np.where(own == -np.inf, own, own + log_ratio)

    def _draw(self, generator: np.random.Generator) -> np.ndarray:
        if self.is_joint:
            return self._at_score(self.base._score(self.base._draw(generator)))
        return self._at_score(generator.standard_normal(self.shape))


def _rough_variance(distribution: Distribution) -> np.ndarray:
    """The variance with the mass between each two of a few quantiles put at their middle."""
    mean, step = distribution._mean(), float(distribution.is_discrete)
    total, below, passed = np.zeros(distribution.shape), None, 0.0
    for score in _EDGES:
        above = distribution._at_score(np.full(distribution.shape, score))
        has_atoms = np.any(distribution._is_atom(above))
        reached: Any = distribution._cdf(above) if has_atoms else scipy.special.ndtr(score)
        middle = above if below is None else 0.5 * (below + step + above)
        total += (reached - passed) * (middle - mean) ** 2
        below, passed = above, reached
    return total
