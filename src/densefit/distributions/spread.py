"""Pooling an ensemble's members with an adjusted spread, and the same mean."""

from typing import Any

import numpy as np
import scipy

from densefit.distributions.base import Distribution
from densefit.distributions.combinations import Affine, Mixture, pool
from densefit.distributions.counts import NegativeBinomial, Poisson, ZeroInflatedPoisson
from densefit.distributions.normal import Normal
from densefit.distributions.quantiles import Quantiles
from densefit.distributions.scipy_family import SciPyFamily
from densefit.distributions.tweedie import Tweedie

COUNTS = (Poisson, NegativeBinomial, ZeroInflatedPoisson)
_DISAGREEMENT = 2.0
"""Members share most of their rows, so where they disagree they also err together, by about as much again."""


def spread_pool(members: Distribution, log_factor: np.ndarray, power: np.ndarray) -> Distribution:
    """Pool members shaped (n_members, n_rows, n_targets). With one `log_factor` and `power` per target:

    - the scale of a normal or of Student's t becomes `factor * scale**power`;
    - a count's variance grows by `factor * mean**power`;
    - a Tweedie's variance is multiplied by the factor;
    - any other family on the whole line is stretched about its mean by the factor.

    Where a family can match the pool's mean and spread, the pool stays in it, and so has quick quantiles.
    """
    if bell := location_and_scale(members):
        return _pool_bells(members, *bell, log_factor, power)
    if isinstance(members, ZeroInflatedPoisson):
        return _pool_inflated(members, log_factor, power)
    pooled = pool(members)
    if isinstance(members, COUNTS):
        return _overdispersed(pooled, log_factor, power)
    if matched := _matched(members, pooled, log_factor):
        return matched
    if not log_factor.any():
        return pooled
    if isinstance(pooled, Quantiles):
        return Quantiles(
            pooled._mean() + np.exp(log_factor) * (pooled.values - pooled._mean()), pooled.levels
        )
    factor = np.broadcast_to(np.exp(log_factor), members.shape)
    return Mixture(Affine(members, members._mean() * (1 - factor), factor, members.support))


def location_and_scale(members: Distribution) -> tuple[np.ndarray, np.ndarray] | None:
    """Those of a normal or of Student's t."""
    if type(members) is Normal:
        return members.location, members.sigma
    if isinstance(members, SciPyFamily) and members.family is scipy.stats.t:
        return members.parameters["loc"], members.parameters["scale"]
    return None


def _pool_bells(
    members: Distribution, locations: np.ndarray, scales: np.ndarray, log_factor: Any, power: Any
) -> Distribution:
    squares = np.exp(2 * np.clip(log_factor + power * np.log(scales), -80.0, 80.0))
    location, scale = locations.mean(0), np.sqrt(squares.mean(0) + _DISAGREEMENT * locations.var(0))
    if not isinstance(members, SciPyFamily):
        return Normal(location, scale)
    freedom = 1 / np.mean(1 / members.parameters["df"], axis=0)
    return SciPyFamily(members.family, {"df": freedom, "loc": location, "scale": scale})


def _pool_inflated(members: ZeroInflatedPoisson, log_factor: Any, power: Any) -> Distribution:
    """The average chance of an extra zero, and one count for the members' that are active."""
    log_zero, log_active = (-np.logaddexp(side * members.zero_logit, 0.0) for side in (-1, 1))
    total = np.logaddexp.reduce(log_active)
    active = Mixture(members.active, np.exp(log_active - total))
    return ZeroInflatedPoisson(
        _overdispersed(active, log_factor, power), np.logaddexp.reduce(log_zero) - total
    )


def _matched(members: Distribution, pooled: Distribution, log_factor: Any) -> Distribution | None:
    """For amounts and proportions, the one of the members' family that is nearest to their pool."""
    if isinstance(members, Tweedie):
        mean, variance, shape = pooled._mean(), pooled._variance() * np.exp(log_factor), members.amount_shape
        scale = np.divide(variance, mean * (1 + shape), out=np.ones_like(mean), where=mean > 0)
        return Tweedie(mean / (shape * scale), scale, shape)
    if not isinstance(members, SciPyFamily):
        return None
    if members.family is scipy.stats.gamma:
        mean, variance = pooled._mean(), pooled._variance()
        return SciPyFamily(members.family, {"a": mean**2 / variance, "scale": variance / mean})
    if members.family is scipy.stats.beta:
        mean = pooled._mean()
        concentration = np.maximum(mean * (1 - mean) / pooled._variance() - 1, 1e-8)
        return SciPyFamily(members.family, {"a": mean * concentration, "b": (1 - mean) * concentration})
    if members.family is scipy.stats.lognorm:
        # A variance would follow the far tail, so the geometric mean is matched in its place.
        centre, squares = np.log(members.parameters["scale"]).mean(0), members.parameters["s"] ** 2
        sigma = np.sqrt(np.maximum(2 * (np.log(pooled._mean()) - centre), squares.mean(0)))
        return SciPyFamily(members.family, {"s": sigma, "scale": np.exp(centre)})
    return None


def _overdispersed(counts: Distribution, log_factor: Any, power: Any) -> NegativeBinomial:
    rate = counts._mean()
    excess = counts._variance() - rate + np.exp(log_factor) * rate**power
    # At the largest size it is a Poisson count to seven digits, and the beta function still has as many.
    size = np.minimum(rate**2 / np.maximum(excess, 1e-200), 1e7 * np.maximum(rate, 1e-3))
    return NegativeBinomial(rate, np.maximum(size, 1e-8))
