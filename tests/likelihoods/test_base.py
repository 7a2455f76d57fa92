from dataclasses import dataclass

import numpy as np
import pytest
from scipy import stats

from densefit import Adam, Likelihood, Network
from densefit.distributions import UnavailableError
from densefit.likelihoods import GaussianMixture, MultivariateGaussian, Quantile, Tweedie

X = np.random.default_rng(0).uniform(-1, 1, (3000, 1))


@dataclass(frozen=True)
class Waiting(Likelihood):
    def loss(self, y, log_mean):
        return log_mean + y * np.exp(-log_mean)

    def mean(self, log_mean):
        return np.exp(log_mean)


class WaitingWithDistribution(Waiting):
    def predictive(self, log_mean):
        return stats.expon(0, np.exp(log_mean))


def test_a_users_likelihood_trains_and_predicts_a_distribution():
    y = np.random.default_rng(1).exponential(np.exp(2 * X[:, 0]))
    net = Network([1, 1], likelihood=WaitingWithDistribution(), random_state=0)
    net.fit(X, y, Adam(0.01), epochs=10)
    assert net.weights[0][0, 0] == pytest.approx(2, abs=0.15)
    np.testing.assert_allclose(net.predict_quantiles(X, [0.5]), np.log(2) * net.predict(X), rtol=1e-5)
    assert net.predict_dist(X).support == (0, np.inf)


def test_a_likelihood_without_a_distribution_says_how_to_add_one():
    with pytest.raises(UnavailableError, match="predictive"):
        Network([1, 1], likelihood=Waiting()).predict_dist(X)


def test_dispersion_comes_from_validation_rows_or_rows_with_weight():
    net = Network([1, 1])
    net.weights[0] = 0
    with pytest.raises(ValueError, match="call fit first"):
        net.predict_dist(X)
    y = np.tile([1.0, -7.0, 1.0], 1000)
    net.fit(X, y, epochs=0)
    assert net.predict_dist(X).std()[0] == pytest.approx(np.sqrt(17), rel=0.05)
    net.fit(X, y, epochs=0, sample_weight=y > 0)
    assert net.state.dispersion == pytest.approx([1])
    net.fit(X, y, epochs=0, X_val=X[:2], y_val=[3, -3])
    assert net.predict_interval(X, 0.95)[0] == pytest.approx(stats.norm.interval(0.95, 0, 3))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Tweedie(2), "between 1"),
        (lambda: GaussianMixture(0), "n_components"),
        (lambda: Quantile((10, 90)), "between 0 and 1"),
        (lambda: MultivariateGaussian("full"), "per_row"),
        (lambda: MultivariateGaussian([[1, 2], [2, 1]]), "positive definite"),
        (lambda: MultivariateGaussian([[1, 0.5], [0, 1]]), "symmetric"),
        (lambda: Network([1, 3], likelihood=MultivariateGaussian(np.eye(2))), "for 2 targets"),
        (lambda: Network([1, 99], likelihood="multivariate_gaussian"), "limited to"),
    ],
)
def test_bad_settings_are_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_given_covariance_follows_the_units():
    scaled = MultivariateGaussian([[4, 1], [1, 100]]).in_units(np.array([2.0, 10.0]))
    np.testing.assert_allclose(scaled.covariance, [[1, 0.05], [0.05, 1]])


def test_mixture_components_start_apart_on_tied_targets():
    means = GaussianMixture(3).start(np.c_[[0.0] * 9 + [1.0]], np.ones((10, 1)), None, 1)[:3]
    assert (np.diff(np.ravel(means)) > 0.01).all()


def test_tweedie_loss_is_the_weighted_deviance():
    from sklearn.metrics import mean_tweedie_deviance

    y, rate, exposure = np.array([0, 0.3, 8]), np.array([0.5, 2, 3]), np.array([0.5, 1, 1.5])
    expected = mean_tweedie_deviance(y / exposure, rate, sample_weight=exposure, power=1.3)
    assert Tweedie(1.3).loss(y, np.log(rate), exposure).mean() == pytest.approx(expected)


def test_dispersion_is_the_same_for_sparse_rows():
    from scipy import sparse

    nets = [Network([1, 1], likelihood="tweedie", random_state=0) for _ in range(2)]
    for net, rows in zip(nets, (X, sparse.csr_array(X)), strict=True):
        net.fit(rows, np.abs(X), epochs=0, exposure=X + 2)
    assert nets[0].state.dispersion == pytest.approx(nets[1].state.dispersion, rel=1e-5)
