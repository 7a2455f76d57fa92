import numpy as np
import pytest

from densefit.distributions import Mixture, pool
from densefit.distributions.spread import spread_pool
from densefit.likelihoods import as_likelihood

HEADS = np.random.default_rng(0).normal(0, 0.1, (3, 8, 5, 2)) + np.random.default_rng(1).normal(
    size=(3, 1, 5, 2)
)
COUNTS = ["poisson", "negative_binomial", "zero_inflated_poisson"]


@pytest.mark.parametrize("name", ["gaussian", "student_t", "gamma", "beta", "lognormal", "tweedie", *COUNTS])
def test_a_pool_within_the_family_is_near_the_members_mixture(name):
    likelihood = as_likelihood(name)
    members = likelihood.distribution(*HEADS[: likelihood.n_heads], dispersion=1.0)
    mixture, pooled = pool(members), spread_pool(members, np.full(2, -200.0 * (name in COUNTS)), np.ones(2))
    assert not isinstance(pooled, Mixture)
    np.testing.assert_allclose(pooled.mean(), mixture.mean(), rtol=1e-9)
    for ends in np.moveaxis(mixture.quantiles([0.1, 0.5, 0.9]), -1, 0):
        np.testing.assert_allclose(pooled.cdf(ends), mixture.cdf(ends), atol=0.03)
