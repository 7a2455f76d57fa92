"""Scorers of predicted distributions, for `scoring=` in scikit-learn's model selection. Greater is better.

Each takes a fitted estimator, or a pipeline or search that ends in one, then `X` and `y`.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from densefit.distributions import Distribution
from densefit.model import Classes

__all__ = ["Coverage", "coverage", "log_likelihood", "neg_crps"]

_CRPS_SCORES = np.linspace(-4.0, 4.0, 65)


def log_likelihood(estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    """The mean log density of `y`, summed over targets: minus the negative log-likelihood."""
    estimator, X = _last_step(estimator, X)
    target, y = getattr(getattr(estimator, "model_", None), "target", None), np.asarray(y)
    if isinstance(target, Classes):
        y = target.encode(y)
    return float(np.average(_by_row(estimator.predict_dist(X).logpdf(y)).sum(axis=1), weights=sample_weight))


def neg_crps(estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
    """Minus the continuous ranked probability score, in `y`'s units and averaged over targets."""
    estimator, X = _last_step(estimator, X)
    return -float(np.average(_crps(estimator.predict_dist(X), y).mean(axis=1), weights=sample_weight))


@dataclass(frozen=True)
class Coverage:
    """The share of rows that the central interval, or the set of classes, at `level` covers.

    It is for reporting: the best value is `level` itself, so do not let a search maximise it.
    """

    level: float = 0.9

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        estimator, X = _last_step(estimator, X)
        if hasattr(estimator, "predict_set"):
            target = estimator.model_.target
            needed = target.indicators(target.encode(np.asarray(y)))
            covered = (estimator.predict_set(X, self.level) | ~needed).all(axis=1)
        else:
            covered = estimator.predict_dist(X).covers(y, self.level)
        return float(np.average(_by_row(covered).mean(axis=1), weights=sample_weight))


coverage = Coverage()


def _last_step(estimator: Any, X: Any) -> tuple[Any, Any]:
    """Pipelines and searches pass on scikit-learn's own methods only."""
    if hasattr(estimator, "best_estimator_"):
        return _last_step(estimator.best_estimator_, X)
    if hasattr(estimator, "steps"):
        return _last_step(estimator[-1], estimator[:-1].transform(X) if len(estimator) > 1 else X)
    return estimator, X


def _by_row(values: np.ndarray) -> np.ndarray:
    return values.reshape(len(values), -1)


def _crps(distribution: Distribution, y: Any) -> np.ndarray:
    """Twice the pinball loss, integrated over levels that lie close together in the tails."""
    y = np.asarray(y, np.float64).reshape(distribution.shape)
    total, weights = np.zeros(y.shape), scipy.special.softmax(-0.5 * _CRPS_SCORES**2)
    for level, weight in zip(scipy.special.ndtr(_CRPS_SCORES), weights, strict=True):
        miss = y - distribution.ppf(level).reshape(y.shape)
        total += 2 * weight * miss * (level - (miss < 0))
    return total
