"""Fitting the first step of a calibration, which adjusts each row's spread."""

import numpy as np
import scipy

from densefit.distributions import Distribution, pool
from densefit.distributions.spread import COUNTS, location_and_scale, spread_pool
from densefit.distributions.tweedie import Tweedie
from densefit.distributions.warped import SCORES
from densefit.model.calibration import LARGEST_LOG_FACTOR, LARGEST_POWER, N_KNOTS, Calibration

_FREEDOM = 6.0
_STRETCH_ROWS = 1000
_TOLERATED_STRETCH = 1.5
_SHRINKINGS = (0.0, 0.4, 0.8, 1.4, 2.0, 3.0, 4.0, 6.0)


def fit_spread(judges: Distribution, y: np.ndarray, weight: np.ndarray, censored: bool) -> Calibration:
    """A calibration that has no warp yet, for judges shaped (n_judges, n_rows, n_targets)."""
    n_targets = y.shape[1]
    log_factor, power = np.zeros(n_targets), np.ones(n_targets)
    knots, trend = np.zeros((2, n_targets, N_KNOTS))
    if censored:
        pass  # Members trained on the exact likelihood, and residuals would understate the spread.
    elif bell := location_and_scale(judges):
        means, log_scales = bell[0].mean(axis=0).T, np.log(bell[1]).mean(axis=0).T
        knots = np.quantile(means, np.linspace(0.02, 0.98, N_KNOTS), axis=1).T.copy()
        for j, mean in enumerate(means):
            shares = np.transpose([np.interp(mean, knots[j], unit) for unit in np.eye(N_KNOTS)])
            log_factor[j], power[j], trend[j] = _scale_line(
                y[:, j] - mean, log_scales[j], shares, weight[:, 0]
            )
    elif isinstance(judges, COUNTS):
        log_factor, power = _overdispersion(judges, y, weight)
    elif isinstance(judges, Tweedie):
        # The residuals' variance, which gave the dispersion, follows the few largest amounts.
        log_factor, power = _likeliest(
            judges, y, weight, [(log_factor - less, power) for less in _SHRINKINGS]
        )
    elif not judges.is_discrete and np.isinf(judges.support).all():
        log_factor = _log_stretch(judges, y)
    log_factor = np.clip(log_factor, -LARGEST_LOG_FACTOR, LARGEST_LOG_FACTOR)
    return Calibration(log_factor, power, knots, trend, np.tile(SCORES, (n_targets, 1)))


def _scale_line(
    residual: np.ndarray, log_scale: np.ndarray, shares: np.ndarray, weight: np.ndarray
) -> tuple[float, float, np.ndarray]:
    """The a, b and c for which a + b log scale + shares @ c fits best, as the log of the residuals' sigma.

    Student's t keeps outliers from deciding them. Priors hold b near 1 and c near 0 where rows say little.
    """
    middle, n_rows = log_scale.mean(), len(residual)
    terms = np.column_stack([np.ones(n_rows), log_scale - middle, shares])
    log_squares = np.log((residual**2 + 1e-60) / (_FREEDOM - 2))
    prior = np.array([0.5 * np.median(log_squares) + 1, 1.0, *np.zeros(N_KNOTS)])
    # The rows that fit the trend also fit the warp, so with few of them it would make intervals too narrow.
    firmness = np.array([0.0, 1.0, *np.full(N_KNOTS, 3 + 1000 / n_rows)])
    # In these units the loss curves about equally along each coefficient, and so few steps are needed.
    unit = 1 / np.sqrt(weight @ terms**2 + 2 * firmness)

    def loss_and_gradient(point: np.ndarray) -> tuple[float, np.ndarray]:
        change = point * unit
        fitted = terms @ (prior + change)
        log_ratio = log_squares - 2 * fitted
        losses = fitted + (_FREEDOM + 1) / 2 * np.logaddexp(log_ratio, 0)
        slopes = weight * (1 - (_FREEDOM + 1) * scipy.special.expit(log_ratio))
        return weight @ losses + firmness @ change**2, unit * (slopes @ terms + 2 * firmness * change)

    ends = np.array([(-70, 70), (0, LARGEST_POWER), *[(-70, 70)] * N_KNOTS])
    bounds, options = (ends - prior[:, None]) / unit[:, None], {"gtol": 0.02}
    best = scipy.optimize.minimize(loss_and_gradient, 0 * prior, jac=True, bounds=bounds, options=options).x
    line = np.clip(prior + best * unit, *ends.T)
    return line[0] - line[1] * middle, line[1], line[2:]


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
    return _likeliest(judges, y, weight, tried)


def _likeliest(judges: Distribution, y: np.ndarray, weight: np.ndarray, tried: list) -> np.ndarray:
    """For each target, the best of some pairs of log factors and powers."""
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
