import numpy as np
import pytest
from scipy import stats

from densefit import Likelihood, Regressor, load

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (400, 1))


class Gumbel(Likelihood):
    n_heads = 2

    def loss(self, y, mode, log_scale):
        z = (y - mode) * np.exp(-log_scale)
        return log_scale + z + np.exp(-z)

    def mean(self, mode, log_scale):
        return mode + np.euler_gamma * np.exp(log_scale)

    def predictive(self, mode, log_scale):
        return stats.gumbel_r(mode, np.exp(log_scale))


class Quartic(Likelihood):
    def loss(self, y, centre):
        return (y - centre) ** 4

    def mean(self, centre):
        return centre


class SoftHuber(Quartic):
    def loss(self, y, centre):
        return np.sqrt(1 + (y - centre) ** 2)


class Counts(Likelihood):
    extras = ("exposure",)

    def loss(self, y, log_rate, exposure=1.0):
        return exposure * np.exp(log_rate) - y * log_rate

    def mean(self, log_rate):
        return np.exp(log_rate)


def test_only_formulas_without_units_let_the_target_be_standardised():
    assert [each().scaling for each in (Gumbel, Quartic, SoftHuber, Counts)] == ["shift"] * 2 + ["none"] * 2


def test_constant_heads_are_the_maximum_likelihood_estimates():
    y, ones = RNG.gumbel(2, 0.5, (400, 1)), np.ones((400, 1))
    mode, log_scale = np.ravel(Gumbel().start(y, ones, None, 1))
    assert (mode, np.exp(log_scale)) == pytest.approx(stats.gumbel_r.fit(y), rel=1e-3)
    counts, exposure = RNG.poisson([5e5, 0.1], (400, 2)).astype(float), RNG.uniform(1, 9, (400, 2))
    (log_rates,) = Counts().start(counts, ones, exposure, 2)
    assert np.exp(log_rates) == pytest.approx(counts.sum(axis=0) / exposure.sum(axis=0), rel=1e-3)


@pytest.mark.parametrize(
    ("family", "scale", "center"),
    [(Gumbel, 1, -100), (Gumbel, 1e5, 3e5), (SoftHuber, 1, 500), (Counts, 1e5, 1e6)],
)
def test_a_users_likelihood_learns_a_target_in_its_own_units(family, scale, center, tmp_path):
    y = center + scale * np.random.default_rng(1).gumbel(2 * X[:, 0], 0.1)
    model = Regressor(family(), n_members=2, random_state=0).fit(X, y)
    assert model.score(X, y) > 0.9
    model.save(tmp_path / "m")
    np.testing.assert_array_equal(load(tmp_path / "m", [family]).predict(X), model.predict(X))


def test_a_users_likelihood_fits_a_constant_target():
    model = Regressor(Gumbel(), n_members=2, random_state=0).fit(X, np.full(400, 5.0))
    assert model.predict(X) == pytest.approx(5)
