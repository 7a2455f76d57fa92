import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from densefit.distributions import affine, pool
from densefit.likelihoods import (
    Categorical,
    Gamma,
    Gaussian,
    MultivariateGaussian,
    Poisson,
    Quantile,
    Tweedie,
)

HEADS = np.random.default_rng(0).normal(0, 0.6, (9, 4, 6, 3))


def test_a_pool_matches_scipys_mixture():
    means, log_sigmas = HEADS[:2, :, :1, :1]
    ours = pool(Gaussian().distribution(means, log_sigmas))
    theirs = stats.Mixture(
        [stats.Normal(mu=m, sigma=np.exp(s)) for m, s in zip(means.flat, log_sigmas.flat, strict=True)]
    )
    assert ours.std() == pytest.approx(theirs.standard_deviation())
    assert ours.logpdf(0.3) == pytest.approx(theirs.logpdf(0.3))
    assert ours.ppf(0.05) == pytest.approx(theirs.icdf(0.05))


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.sampled_from([Gaussian(), Gamma()]),
    arrays(float, (2, 3, 5, 1), elements=st.floats(-12, 12)),
    st.floats(1e-9, 1 - 1e-9),
)
def test_pooled_quantiles_hold_for_members_far_apart(likelihood, heads, q):
    dist = pool(likelihood.distribution(*heads))
    x = dist.ppf(q)
    step = 1e-12 * np.abs(x) + 1e-290
    assert (dist.cdf(x - step) <= q + 1e-9).all()
    assert (dist.cdf(x + step) >= q - 1e-9).all()


def test_count_quantiles_match_scipy():
    rates = np.geomspace(1e-3, 1e6, 50)
    for q in (0.001, 0.5, 0.95):
        ours = pool(Poisson().distribution(np.log([rates, rates])[..., None])).ppf(q)
        np.testing.assert_array_equal(ours, stats.poisson.ppf(q, rates))


def test_quantile_members_are_averaged():
    likelihood = Quantile((0.1, 0.9))
    each = [likelihood.distribution(*HEADS[:3, member]).ppf(0.9) for member in range(4)]
    np.testing.assert_allclose(pool(likelihood.distribution(*HEADS[:3])).ppf(0.9), np.mean(each, axis=0))


def test_class_probabilities_are_averaged():
    members = Categorical().distribution(HEADS[0])
    np.testing.assert_allclose(pool(members).mean(), members.mean().mean(axis=0))


def test_a_joint_pool_in_new_units():
    shift, scale = np.array([5.0, -1e3, 0.0]), np.array([2.0, 30.0, 0.1])
    members = MultivariateGaussian().distribution(*HEADS[:, :, :1, :1])
    dist = affine(pool(members), shift, scale)
    means, covariances = members.mean()[:, 0], members.covariance()[:, 0]
    y = dist.sample(60_000, 0)
    each = [
        stats.multivariate_normal.pdf((y[0] - shift) / scale, *pair)
        for pair in zip(means, covariances, strict=True)
    ]
    assert dist.logpdf(y[0]) == pytest.approx(np.log(np.mean(each) / scale.prod()))
    expected = covariances.mean(axis=0) + np.cov(means.T, bias=True)
    np.testing.assert_allclose(np.cov((y[:, 0] / scale).T), expected, rtol=0.05, atol=0.05)
    np.testing.assert_allclose(dist.cdf(dist.ppf(0.8)), 0.8)
    np.testing.assert_allclose(dist.std()[0], np.sqrt(np.diag(expected)) * scale)


def test_new_units_leave_the_chance_of_zero_alone():
    scaled = affine(Tweedie().distribution(HEADS[0, 0], dispersion=2.0), scale=100.0)
    direct = Tweedie().distribution(HEADS[0, 0] + np.log(100), dispersion=2.0 * 100**0.5)
    for y in (0.0, 70.0):
        np.testing.assert_allclose(scaled.logpdf(y), direct.logpdf(y))


def test_counts_have_no_other_units():
    with pytest.raises(ValueError, match="counts"):
        affine(Poisson().distribution(HEADS[0, 0]), scale=2)
