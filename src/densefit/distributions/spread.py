"""Pooling an ensemble's members with an adjusted spread, and the same mean."""

from typing import Any

import numpy as np

from densefit.distributions.base import Distribution
from densefit.distributions.combinations import Affine, Mixture, pool
from densefit.distributions.counts import NegativeBinomial, Poisson, ZeroInflatedPoisson
from densefit.distributions.normal import Normal
from densefit.distributions.quantiles import Quantiles
from densefit.distributions.tweedie import Tweedie

COUNTS = (Poisson, NegativeBinomial, ZeroInflatedPoisson)
_DISAGREEMENT = 2.0
"""Members share most of their rows, so where they disagree they also err together, by about as much again."""


def spread_pool(members: Distribution, log_factor: np.ndarray, power: np.ndarray) -> Distribution:
    """Pool members shaped (n_members, n_rows, n_targets). With one `log_factor` and `power` per target:

    - a normal sigma becomes `factor * sigma**power`;
    - a count's variance grows by `factor * mean**power`;
    - any other family on the whole line is stretched about its mean by the factor.

    Where a family can match the pool's mean and variance, the pool stays in it, and so has quick quantiles.
    """
    if type(members) is Normal:
        sigma = np.exp(np.clip(log_factor + power * np.log(members.sigma), -80.0, 80.0))
        variance = np.mean(sigma**2, axis=0) + _DISAGREEMENT * members.location.var(axis=0)
        return Normal(members.location.mean(axis=0), np.sqrt(variance))
    if isinstance(members, ZeroInflatedPoisson):
        return pool(
            ZeroInflatedPoisson(_overdispersed(members.active, log_factor, power), members.zero_logit)
        )
    pooled = pool(members)
    if isinstance(members, COUNTS):
        return _overdispersed(pooled, log_factor, power)
    if isinstance(members, Tweedie):
        mean, shape = pooled._mean(), members.amount_shape
        scale = np.divide(pooled._variance(), mean * (1 + shape), out=np.ones_like(mean), where=mean > 0)
        return Tweedie(mean / (shape * scale), scale, shape)
    if not log_factor.any():
        return pooled
    if isinstance(pooled, Quantiles):
        return Quantiles(
            pooled._mean() + np.exp(log_factor) * (pooled.values - pooled._mean()), pooled.levels
        )
    factor = np.broadcast_to(np.exp(log_factor), members.shape)
    return Mixture(Affine(members, members._mean() * (1 - factor), factor, members.support))


def _overdispersed(counts: Distribution, log_factor: Any, power: Any) -> NegativeBinomial:
    rate = counts._mean()
    excess = counts._variance() - rate + np.exp(log_factor) * rate**power
    # At the largest size it is a Poisson count to seven digits, and the beta function still has as many.
    size = np.minimum(rate**2 / np.maximum(excess, 1e-200), 1e7 * np.maximum(rate, 1e-3))
    return NegativeBinomial(rate, np.maximum(size, 1e-8))
