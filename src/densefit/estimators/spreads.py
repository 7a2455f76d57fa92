"""Fitting the two numbers per target by which `spread_pool` adjusts a spread."""

import numpy as np
import scipy

from densefit.distributions import Distribution, pool
from densefit.distributions.spread import COUNTS, location_and_scale, spread_pool
from densefit.model.calibration import LARGEST_LOG_FACTOR, LARGEST_POWER

_FREEDOM = 6.0
_STRETCH_ROWS = 1000
_TOLERATED_STRETCH = 1.5


def fit_spread(judges: Distribution, y: np.ndarray, weight: np.ndarray, censored: bool) -> np.ndarray:
    """The log factors and the powers, as two rows, for judges shaped (n_judges, n_rows, n_targets)."""
    spread = np.stack([np.zeros(y.shape[1]), np.ones(y.shape[1])])
    if censored:
        # Members trained on the exact likelihood, and residuals would understate the spread.
        return spread
    if bell := location_and_scale(judges):
        residuals, log_sigmas = y - bell[0].mean(axis=0), np.log(bell[1]).mean(axis=0)
        spread = np.transpose(
            [_sigma_line(*pair, weight[:, 0]) for pair in zip(residuals.T, log_sigmas.T, strict=True)]
        )
    elif isinstance(judges, COUNTS):
        spread = _overdispersion(judges, y, weight)
    elif not judges.is_discrete and np.isinf(judges.support).all():
        spread[0] = _log_stretch(judges, y)
    spread[0] = np.clip(spread[0], -LARGEST_LOG_FACTOR, LARGEST_LOG_FACTOR)
    return spread


def _sigma_line(residual: np.ndarray, log_sigma: np.ndarray, weight: np.ndarray) -> tuple[float, float]:
    """The a and b for which a + b log sigma fits best. Student's t keeps outliers from deciding them."""
    middle = log_sigma.mean()
    x, log_squares = log_sigma - middle, np.log((residual**2 + 1e-60) / (_FREEDOM - 2))

    def loss_and_gradient(line: np.ndarray) -> tuple[float, np.ndarray]:
        fitted = line[0] + line[1] * x
        log_ratio = log_squares - 2 * fitted
        losses = fitted + (_FREEDOM + 1) / 2 * np.logaddexp(log_ratio, 0)
        slopes = weight * (1 - (_FREEDOM + 1) * scipy.special.expit(log_ratio))
        # A weak prior holds the slope near 1 where sigma hardly varies.
        loss = weight @ losses + (line[1] - 1) ** 2
        return loss / len(x), np.array([slopes.sum(), slopes @ x + 2 * (line[1] - 1)]) / len(x)

    start = [0.5 * np.median(log_squares) + 1, 1.0]
    bounds = [(-70, 70), (0, LARGEST_POWER)]
    level, slope = scipy.optimize.minimize(loss_and_gradient, start, jac=True, bounds=bounds, tol=1e-6).x
    return level - slope * middle, slope


def _overdispersion(judges: Distribution, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """The likeliest of a few moment estimates of the variance that the family lacks."""
    pooled = pool(judges)
    mean, variance = pooled._mean(), pooled._variance()
    share = weight / (1 + mean)
    lacking = np.maximum(np.sum(share * ((y - mean) ** 2 - variance), axis=0), 1e-30)
    tried = [np.stack([np.full_like(lacking, -LARGEST_LOG_FACTOR), np.ones_like(lacking)])]
    for power in (1.0, 1.5, 2.0):
        log_factor = np.log(lacking / np.maximum(np.sum(share * mean**power, axis=0), 1e-30))
        tried += [np.stack([log_factor - less, np.full_like(lacking, power)]) for less in (0, 0.7)]
    fits = [np.sum(weight * spread_pool(judges, *spread)._logpdf(y), axis=0) for spread in tried]
    return np.take_along_axis(np.array(tried), np.argmax(fits, axis=0)[None, None], axis=0)[0]


def _log_stretch(judges: Distribution, y: np.ndarray) -> np.ndarray:
    """Zero, unless the spread is so far off that scores would leave the range that a warp can reach."""
    rows = slice(None, None, 1 + len(y) // _STRETCH_ROWS)
    few = judges.take(rows)
    low, high = (few._ppf(np.full(few.shape, level)).mean(axis=0) for level in (0.05, 0.95))
    reach = np.quantile(np.abs(2 * y[rows] - low - high) / np.maximum(high - low, 1e-30), 0.9, axis=0)
    log_reach = np.log(np.maximum(reach, 1e-30))
    return np.where(np.abs(log_reach) > np.log(_TOLERATED_STRETCH), log_reach, 0.0)
