"""A distribution known only by some of its quantiles."""

from dataclasses import dataclass

import numpy as np
import scipy

from densefit.distributions.base import ByScores, Distribution


@dataclass(eq=False, repr=False)
class Quantiles(ByScores):
    """`values[k]` is the quantile at `levels[k]`, and `mean` gives the median, as `predict` does.

    Between and beyond the levels, values are linear in the normal score, which is exact for a Gaussian.
    """

    values: np.ndarray
    levels: tuple[float, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape[1:]

    @property
    def has_exact_scores(self) -> bool:
        return True

    def _segment(self, n_passed: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The score and value at which a segment starts, and its rise per unit of score."""
        scores, k = scipy.special.ndtri(self.levels), np.clip(n_passed - 1, 0, len(self.levels) - 2)
        low, high = (np.take_along_axis(self.values, end[None], axis=0)[0] for end in (k, k + 1))
        return scores[k], low, (high - low) / np.diff(scores)[k]

    def _mean(self) -> np.ndarray:
        return self.values[self.levels.index(0.5)]

    def _score(self, y: np.ndarray) -> np.ndarray:
        score, value, rise = self._segment((self.values <= y).sum(axis=0))
        return score + (y - value) / np.maximum(rise, 1e-300)

    def _at_score(self, score: np.ndarray) -> np.ndarray:
        start, value, rise = self._segment(np.searchsorted(scipy.special.ndtri(self.levels), score, "right"))
        return value + rise * (score - start)

    def _pooled(self) -> Distribution:
        return Quantiles(self.values.mean(axis=1), self.levels)
