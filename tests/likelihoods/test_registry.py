"""Checks that every entry of LIKELIHOODS joins by being registered."""

import pickle

import numpy as np
import pytest
from scipy import integrate, special, stats

from densefit import Adam, Network
from densefit.archive import read_archive
from densefit.distributions import UnavailableError, pool
from densefit.likelihoods import LIKELIHOODS, GaussianMixture, MultivariateGaussian, Quantile, Tweedie
from densefit.network import saving

N_TARGETS = 3
COVARIANCE = [[2.0, 0.9, -0.3], [0.9, 1.0, 0.1], [-0.3, 0.1, 0.5]]
CASES = {name: family() for name, family in LIKELIHOODS.items()} | {
    "learned covariance": MultivariateGaussian("learned"),
    "given covariance": MultivariateGaussian(COVARIANCE),
    "tweedie 1.2": Tweedie(1.2),
}
# Log densities from SciPy alone, as functions of y and the heads.
SCIPY = {
    "squared_error": lambda y, a: stats.norm.logpdf(y, a, 0.7),
    "absolute_error": lambda y, a: stats.laplace.logpdf(y, a, 0.7),
    "gaussian": lambda y, a, b: stats.norm.logpdf(y, a, np.exp(b)),
    "laplace": lambda y, a, b: stats.laplace.logpdf(y, a, np.exp(b)),
    "student_t": lambda y, a, b, c: stats.t.logpdf(y, 2 + np.exp(c), a, np.exp(b)),
    "bernoulli": lambda y, a: stats.bernoulli.logpmf(y, special.expit(a)),
    "categorical": lambda y, a: (y * special.log_softmax(a, axis=1)).sum(axis=1),
    "poisson": lambda y, a: stats.poisson.logpmf(y, np.exp(a)),
    "negative_binomial": lambda y, a, b: stats.nbinom.logpmf(y, np.exp(-b), special.expit(-a - b)),
    "gamma": lambda y, a, b: stats.gamma.logpdf(y, np.exp(b), scale=np.exp(a - b)),
    "lognormal": lambda y, a, b: stats.lognorm.logpdf(y, np.exp(b), scale=np.exp(a)),
    "beta": lambda y, a, b: stats.beta.logpdf(y, special.expit(a) * np.exp(b), special.expit(-a) * np.exp(b)),
    "given covariance": lambda y, *a: stats.multivariate_normal.logpdf(y - np.hstack(a), cov=COVARIANCE),
}


def cases(condition=lambda likelihood: True):
    chosen = {name: likelihood for name, likelihood in CASES.items() if condition(likelihood)}
    return pytest.mark.parametrize("likelihood", chosen.values(), ids=chosen)


def has_density(likelihood):
    return not isinstance(likelihood, Quantile)


def is_ordered(likelihood):
    return not likelihood.takes_labels


def world(likelihood, n_rows=40, seed=0, dtype="float64"):
    """A linear network with known parameters, some rows, and targets drawn from it."""
    generator = np.random.default_rng(seed)
    net = Network([2, N_TARGETS], likelihood=likelihood, dtype=dtype, random_state=seed)
    net.weights[0] *= 0.4
    net.biases[0] = generator.uniform(0.2, 0.9, len(net.biases[0]))
    net.state.parameters.shared[:] = generator.uniform(-0.7, 0.7, len(net.state.parameters.shared))
    net.state.dispersion = np.full(N_TARGETS, 0.7) if likelihood.has_dispersion else None
    X = generator.uniform(-1, 1, (n_rows, 2))
    y = net.predict_dist(X).sample(1, seed + 1)[0]
    if likelihood.takes_labels:
        y = np.eye(N_TARGETS)[y]
    return net, X, np.where(likelihood.supports(y), y, 0.5)


def extras_for(likelihood, y):
    generator = np.random.default_rng(0)
    drawn = {"exposure": generator.uniform(0.1, 3, len(y)), "censored": generator.random(y.shape) < 0.4}
    return {name: drawn[name] for name in likelihood.extras}


@pytest.mark.parametrize("name", SCIPY)
def test_density_matches_scipy(name):
    net, X, y = world(CASES[name])
    expected = SCIPY[name](y, *net.architecture.layout.blocks(net.forward(X)))
    np.testing.assert_allclose(net.predict_dist(X).logpdf(y), expected, rtol=1e-9)


@cases(lambda likelihood: has_density(likelihood) and not likelihood.has_dispersion)
def test_loss_is_the_negative_log_density(likelihood):
    net, X, y = world(likelihood)
    exposure = extras_for(likelihood, y).get("exposure")
    expected = -net.predict_dist(X, exposure).logpdf(y).sum() / len(y)
    assert net.loss(X, y, exposure=exposure) == pytest.approx(expected, rel=1e-9)


@cases(has_density)
def test_density_sums_to_the_cdf(likelihood):
    net, X, y = world(likelihood, n_rows=2)
    dist = net.predict_dist(X)
    if dist.is_joint:
        assert dist.logpdf(y).shape == (2,)
    elif dist.is_discrete:
        grid = np.arange(600.0)[:, None, None]
        sums = np.exp(dist.logpdf(grid)).cumsum(axis=0)
        np.testing.assert_allclose(sums, dist.cdf(grid), atol=1e-9)
        np.testing.assert_allclose(sums[-1], 1, atol=1e-6)
    else:
        grid = np.linspace(dist.ppf(0.3), dist.ppf(0.7), 201)
        np.testing.assert_allclose(
            integrate.simpson(np.exp(dist.logpdf(grid)), x=grid, axis=0), 0.4, atol=1e-4
        )


@cases(is_ordered)
def test_quantiles_invert_the_cdf_of_one_model_and_of_a_pool(likelihood):
    net, X, _ = world(likelihood)
    heads = np.random.default_rng(0).normal(0, 0.7, (net.architecture.layout.n_heads, 4, len(X), N_TARGETS))
    members = likelihood.distribution(
        *heads[..., : net.architecture.layout.width], dispersion=net.state.dispersion
    )
    q = np.linspace(0.02, 0.98, len(X))
    for dist in (net.predict_dist(X), pool(members)):
        x = dist.ppf(q)
        step = 1 if dist.is_discrete else 1e-9
        assert (dist.cdf(x + 1e-12) >= q[:, None] - 1e-8).all()
        assert (dist.cdf(x - step) <= q[:, None] + 1e-8).all()
        assert (dist.support[0] <= x).all()
        assert (x <= dist.support[1]).all()
        assert dist.is_discrete == (x == np.round(x)).all()
        draws = dist.sample(200, 0)
        assert (draws <= x).mean() == pytest.approx(dist.cdf(x).mean(), abs=0.015)


@cases()
def test_moments_match_predict_and_samples(likelihood):
    net, X, _ = world(likelihood, n_rows=3)
    dist = net.predict_dist(X)
    np.testing.assert_allclose(dist.mean(), net.predict(X), rtol=1e-10)
    if not (has_density(likelihood) and is_ordered(likelihood)):
        with pytest.raises(UnavailableError, match="has no std"):
            dist.std()
        return
    draws = dist.sample(40_000, 0)
    np.testing.assert_allclose((draws.mean(axis=0) - dist.mean()) / dist.std(), 0, atol=0.03)
    if "lognormal" not in repr(likelihood).lower():  # Its sample variance converges far too slowly.
        np.testing.assert_allclose(draws.std(axis=0), dist.std(), rtol=0.15)


@cases()
def test_gradient_matches_finite_differences(likelihood):
    net, X, y = world(likelihood)
    extras = extras_for(likelihood, y)
    _, (gradient,) = net.gradients(X, y, **extras)
    for k, expected in enumerate(gradient):
        net.biases[0][k] += 1e-6
        above = net.loss(X, y, **extras)
        net.biases[0][k] -= 2e-6
        assert (above - net.loss(X, y, **extras)) / 2e-6 == pytest.approx(expected, abs=1e-6, rel=1e-6)
        net.biases[0][k] += 1e-6


@cases()
def test_known_parameters_are_recovered(likelihood):
    truth, X, y = world(likelihood, n_rows=6000)
    net = Network([2, N_TARGETS], likelihood=likelihood, dtype="float64", random_state=5)
    for rate in (0.03, 0.002):
        net.fit(X, y, Adam(rate), batch_size=200, epochs=40, n_jobs=1)
    assert net.loss(X, y) < truth.loss(X, y) + 0.005
    found, expected = net.predict_dist(X[:200]), truth.predict_dist(X[:200])
    if is_ordered(likelihood):
        for level in (0.2, 0.8):
            points = expected.ppf(level)
            assert np.abs(found.cdf(points) - expected.cdf(points)).mean() < 0.02
    else:
        np.testing.assert_allclose(found.mean(), expected.mean(), atol=0.04)


@cases()
def test_start_is_nearly_the_best_constant_model(likelihood):
    net, X, y = world(likelihood, n_rows=2000)
    X, layout = 0 * X, net.architecture.layout
    heads = likelihood.start(y, np.ones((len(y), 1)), None, N_TARGETS)
    net.state.parameters.layers[-1][:, -1] = np.concatenate([np.broadcast_to(h, layout.width) for h in heads])
    started = net.loss(X, y)
    net.fit(X, y, Adam(0.02), batch_size=200, epochs=10, n_jobs=1)
    assert started < net.loss(X, y) + (0.4 if isinstance(likelihood, GaussianMixture) else 0.15)
    same = likelihood.start(y[[0, 0]], np.ones((2, 1)), None, N_TARGETS)
    assert all(np.isfinite(head).all() for head in same)


@cases()
def test_extreme_outputs_and_targets_stay_finite(likelihood):
    n_outputs = likelihood.layout(N_TARGETS).n_row_outputs
    net = Network([n_outputs, N_TARGETS], likelihood=likelihood)
    net.weights[0] = np.eye(n_outputs)
    net.state.dispersion = np.ones(N_TARGETS)
    generator = np.random.default_rng(0)
    X = generator.choice([-1e4, 0.0, 1e4], (200, n_outputs))
    y = generator.choice([0.0, 1e-6, 1.0, 1e6], (200, N_TARGETS))
    y = np.eye(N_TARGETS)[np.arange(200) % 3] if likelihood.takes_labels else y
    y = np.where(likelihood.supports(y), y, 0.5)
    extras = extras_for(likelihood, y)
    assert np.isfinite(net.trace(X, y, **extras).loss)
    assert np.isfinite(net.gradients(X, y, **extras)[1][0]).all()
    assert np.isfinite(net.predict(X)).all()
    dist = net.predict_dist(X[:30])
    assert np.isfinite(dist.mean()).all()
    assert np.isfinite(dist.sample(2, 0)).all()
    if has_density(likelihood):
        assert not np.isnan(dist.logpdf(y[:30])).any()
    if is_ordered(likelihood):
        assert np.isfinite(dist.interval(0.9)).all()
        assert (np.diff(dist.interval(0.9)) >= 0).all()


@cases()
def test_impossible_targets_are_refused(likelihood):
    net, X, y = world(likelihood)
    y[3, 0] = np.inf if np.all(likelihood.supports(-np.ones_like(y))) else -1
    with pytest.raises(ValueError, match="column 0, row 3"):
        net.fit(X, y)


@cases()
def test_saving_and_pickling_keep_the_distribution(likelihood, tmp_path):
    net, X, _ = world(likelihood)
    net.save(tmp_path / "net.densefit")
    loaded = Network.of(saving.from_state(read_archive(tmp_path / "net.densefit")["network"], {}))
    for other in (loaded, pickle.loads(pickle.dumps(net))):
        assert other.likelihood == likelihood
        np.testing.assert_array_equal(other.predict_dist(X).sample(2, 0), net.predict_dist(X).sample(2, 0))


@cases(lambda likelihood: likelihood.log_link)
def test_log_link_multiplies_the_mean(likelihood):
    net, X, _ = world(likelihood)
    before = net.predict(X)
    net.biases[0][:N_TARGETS] += np.log(3)
    np.testing.assert_allclose(net.predict(X), 3 * before)


@cases(lambda likelihood: "exposure" in likelihood.extras)
def test_exposure_multiplies_the_mean(likelihood):
    net, X, y = world(likelihood)
    exposure = np.linspace(0, 2, len(X))
    dist = net.predict_dist(X, exposure)
    np.testing.assert_allclose(dist.mean(), net.predict(X) * exposure[:, None])
    assert not dist.interval(0.9)[0].any()
    assert dist.logpdf(0)[0] == pytest.approx(0, abs=1e-12)
    assert np.isfinite(net.loss(X, y * (exposure > 0)[:, None], exposure=exposure))


@cases(lambda likelihood: "censored" in likelihood.extras)
def test_a_censored_row_costs_its_log_survival(likelihood):
    net, X, y = world(likelihood)
    expected = -np.log(1 - net.predict_dist(X).cdf(y)).sum() / len(y)
    assert net.loss(X, y, censored=np.ones(len(y), bool)) == pytest.approx(expected)
