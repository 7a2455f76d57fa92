"""Calibrated distributions, through `Regressor`. Every registered likelihood joins by itself."""

import functools
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from densefit import Likelihood, Regressor, load
from densefit.distributions import UnavailableError
from densefit.estimators.recipe import Recipe
from densefit.likelihoods import LIKELIHOODS, MultivariateGaussian

SMALL = {"hidden": 16, "epochs": 20, "n_members": 5, "random_state": 0}
QUICK = SMALL | {"recipe": Recipe()}
NAMES = [name for name, family in LIKELIHOODS.items() if not family.takes_labels]
COUNTS = ["poisson", "negative_binomial", "zero_inflated_poisson"]
LEVELS = [0.001, 0.05, 0.5, 0.95, 0.999]


def rows(n_rows, seed):
    generator = np.random.default_rng(seed)
    X = generator.uniform(-1, 1, (n_rows, 3))
    return generator, X, X[:, 0] + 0.5 * X[:, 1]


def simulate(name, n_rows, seed):
    """Targets inside the likelihood's support, but from another family, so that calibration has work."""
    generator, X, signal = rows(n_rows, seed)
    amount = np.exp(signal) * generator.weibull(1.5, n_rows)
    special_cases = dict.fromkeys(COUNTS, generator.poisson(20 * amount)) | {
        "bernoulli": generator.random(n_rows) < special.expit(2 * signal),
        "beta": amount / (1 + amount),
        "tweedie": 300 * amount * (generator.random(n_rows) < 0.97),
    }
    if name in special_cases:
        return X, special_cases[name].astype(float)
    if not np.all(LIKELIHOODS[name]().supports(np.array([-1.0]))):
        return X, 300 * amount
    return X, 1000 + 50 * (signal + 0.3 * np.exp(X[:, 2]) * generator.gumbel(size=n_rows))


@functools.cache
def fitted(name):
    return Regressor(name, **SMALL).fit(*simulate(name, 2000, 0))


def covered(intervals, y):
    return np.mean((intervals[..., 0] <= y) & (y <= intervals[..., 1]), axis=0)


@pytest.mark.parametrize("name", NAMES)
def test_intervals_cover_what_was_asked(name):
    X, y = simulate(name, 4000, 1)
    for coverage, slack in ((0.5, 0.05), (0.9, 0.025)):
        share = covered(fitted(name).predict_interval(X, coverage), y)
        assert share > coverage - slack
        assert share < coverage + slack + 0.04 * (name in COUNTS) or name == "bernoulli"


@pytest.mark.parametrize("name", NAMES)
def test_quantiles_are_ordered_inside_the_support_and_whole_only_for_counts(name):
    X = np.concatenate([simulate(name, 200, 1)[0], [[1e30, -1e30, 1e30], [-50, 50, np.nan]]])
    quantiles = fitted(name).predict_quantiles(X, LEVELS)
    assert np.isfinite(quantiles).all()
    assert (np.diff(quantiles) >= 0).all()
    assert np.all(LIKELIHOODS[name]().supports(quantiles[:200]))
    assert (quantiles == np.round(quantiles)).all() == (name in [*COUNTS, "bernoulli"])


@pytest.mark.parametrize("name", NAMES)
def test_means_quantiles_intervals_and_samples_agree(name):
    model, (X, y) = fitted(name), simulate(name, 6, 1)
    dist, intervals = model.predict_dist(X), model.predict_interval(X, 0.8)
    assert not dist.covers(intervals[:, 1] + 0.5, 0.8).any()
    np.testing.assert_allclose(intervals, model.predict_quantiles(X, [0.1, 0.9]))
    np.testing.assert_allclose(intervals[:, 1], dist.ppf(0.9))
    np.testing.assert_allclose(dist.mean(), model.predict(X), rtol=1e-5)
    np.testing.assert_array_equal(dist.covers(y, 0.8), (intervals[:, 0] <= y) & (y <= intervals[:, 1]))
    draws = dist.sample(3000, random_state=0)
    np.testing.assert_allclose((draws <= intervals[:, 1]).mean(0), dist.cdf(intervals[:, 1]), atol=0.025)
    if name != "quantile":
        assert (np.abs(draws.mean(0) - dist.mean()) < 0.15 * dist.std()).all()
        np.testing.assert_allclose(draws.std(0), dist.std(), rtol=0.15)


@pytest.mark.parametrize("name", [name for name in NAMES if name != "quantile"])
def test_the_calibrated_density_adds_up_to_the_cdf(name):
    dist = fitted(name).predict_dist(simulate(name, 1, 1)[0])
    low, high = dist.interval(0.8)[0]
    if dist.is_discrete:
        mass = np.exp(dist.logpdf(np.arange(low + 1, high + 1)[:, None])).sum()
    else:
        grid = np.linspace(low, high, 2001)
        mass = np.trapezoid(np.exp(dist.logpdf(grid[:, None]))[:, 0], grid)
    assert mass == pytest.approx((dist.cdf(high) - dist.cdf(low))[0], abs=2e-3)


@pytest.mark.parametrize("name", NAMES)
def test_saving_and_pickling_keep_the_calibration(name, tmp_path):
    model, X = fitted(name), simulate(name, 20, 1)[0]
    model.save(tmp_path / "m.densefit")
    for copy in (load(tmp_path / "m.densefit"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(copy.predict_quantiles(X, LEVELS), model.predict_quantiles(X, LEVELS))
        np.testing.assert_array_equal(copy.novelty(X), model.novelty(X))
        assert copy.scores_ == model.scores_


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("constant", [False, True])
def test_a_few_rows_give_intervals_whose_ends_do_not_cross(name, constant):
    X, y = simulate(name, 5, 2)
    y = np.full(5, y[0]) if constant else y
    intervals = Regressor(name, **QUICK).fit(X, y).predict_interval(X)
    assert np.isfinite(intervals).all()
    assert (intervals[:, 0] <= intervals[:, 1]).all()


def test_too_few_rows_widen_the_interval():
    X, y = simulate("gaussian", 500, 0)
    models = [Regressor(**QUICK).fit(*simulate("gaussian", 6, seed)) for seed in range(1, 16)]
    assert np.mean([covered(model.predict_interval(X), y) for model in models]) > 0.83


def test_intervals_follow_noise_that_depends_on_a_column_which_the_mean_ignores():
    X, y = simulate("gaussian", 4000, 1)
    intervals = fitted("gaussian").predict_interval(X)
    for part in (X[:, 2] < -0.5, X[:, 2] > 0.5):
        assert covered(intervals[part], y[part]) == pytest.approx(0.9, abs=0.06)


def test_the_spread_follows_the_mean_even_if_the_likelihood_has_one_for_all_rows():
    generator, X, signal = rows(5000, 0)
    y = generator.normal(3 * signal, 0.5 * np.exp(signal))
    intervals = Regressor("squared_error", **SMALL).fit(X[:2000], y[:2000]).predict_interval(X)
    for part in (signal < -0.5, signal > 0.5):
        assert covered(intervals[part], y[part]) == pytest.approx(0.9, abs=0.05)


def test_the_spread_includes_the_members_disagreement():
    model, X = pickle.loads(pickle.dumps(fitted("gaussian"))), np.zeros((1, 3))
    before = model.predict_dist(X)
    for member, shift in zip(model.members_, (5.0, -5.0), strict=False):
        member.biases[-1][0] += shift
    after = model.predict_dist(X)
    assert after.mean() == pytest.approx(before.mean())
    assert after.std() > 3 * before.std()


def test_tweedie_intervals_survive_amounts_over_orders_of_magnitude():
    generator, X, signal = rows(3000, 0)
    y = generator.lognormal(signal, 3)
    model = Regressor("tweedie", **SMALL).fit(X[:1000], y[:1000])
    assert covered(model.predict_interval(X[1000:]), y[1000:]) > 0.86


def test_whole_targets_get_fractional_intervals_by_default():
    X, y = simulate("poisson", 200, 0)
    assert (Regressor(**SMALL).fit(X, y.astype(int)).predict_interval(X) % 1).all()


@pytest.mark.parametrize("covariance", ["per_row", "learned", [[4.0, 160.0], [160.0, 1e4]]])
def test_correlated_targets(covariance):
    generator, X, signal = rows(4000, 0)
    noise = generator.multivariate_normal([0, 0], [[4.0, 160.0], [160.0, 1e4]], len(X))
    Y = np.outer(signal, [5, -300]) + noise
    model = Regressor(MultivariateGaussian(covariance), **SMALL).fit(X[:2000], Y[:2000])
    np.testing.assert_allclose(covered(model.predict_interval(X[2000:]), Y[2000:]), 0.9, atol=0.03)
    draws = model.predict_dist(X[:1]).sample(4000, random_state=0)[:, 0]
    assert np.corrcoef(draws.T)[0, 1] == pytest.approx(0.8, abs=0.1)
    truth = stats.multivariate_normal([0, 0], [[4.0, 160.0], [160.0, 1e4]]).logpdf(noise[2000:]).mean()
    assert model.predict_dist(X[2000:]).logpdf(Y[2000:]).mean() == pytest.approx(truth, abs=0.1)


@pytest.mark.parametrize("name", [name for name in NAMES if LIKELIHOODS[name].log_link])
def test_totals_agree_for_log_links(name):
    X, y = simulate(name, 300, 0)
    weight = np.random.default_rng(0).uniform(0, 5, len(y))
    model = Regressor(name, **QUICK).fit(X, y, sample_weight=weight)
    assert weight @ model.predict(X) == pytest.approx(weight @ y, rel=1e-4)


def policies(n_rows, seed):
    generator, X, signal = rows(n_rows, seed)
    frame = pd.DataFrame(X, columns=["a", "b", "c"]).assign(years=generator.uniform(0.1, 10, n_rows))
    return frame, generator.poisson(frame["years"] * np.exp(signal))


@pytest.mark.parametrize("name", [name for name in NAMES if "exposure" in LIKELIHOODS[name].extras])
def test_totals_and_intervals_follow_the_exposure(name):
    (X, y), (X_new, y_new) = policies(1500, 0), policies(1500, 1)
    model = Regressor(name, exposure="years", **QUICK).fit(X, y)
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=1e-4)
    assert 0.87 < covered(model.predict_interval(X_new), y_new) < 0.98
    unexposed = X[:3].assign(years=0.0)
    assert not model.predict_interval(unexposed).any()
    assert not model.predict_dist(unexposed).std().any()


def test_a_long_table_is_predicted_in_blocks_with_the_same_result(monkeypatch):
    X, y = policies(100, 0)
    model = Regressor(exposure="years", **QUICK).fit(X, y)
    monkeypatch.setattr("densefit.model.model._BLOCK_OUTPUTS", 150)
    np.testing.assert_array_equal(model.predict_interval(X), model.predict_dist(X).interval())
    assert model.predict_quantiles(X[:0], LEVELS).shape == (0, len(LEVELS))


def test_exposure_errors_say_what_to_do():
    X, y = policies(100, 0)
    model = Regressor(exposure="years", **QUICK).fit(X, y)
    for bad in (X.drop(columns="years"), X.assign(years=np.nan), X.assign(years=-1.0)):
        for predict in (model.predict, model.predict_interval):
            with pytest.raises(ValueError, match="To predict a rate, set 'years' to 1"):
                predict(bad)
    with pytest.raises(ValueError, match="exposure"):
        Regressor(exposure="years", **QUICK).fit(X.assign(years=X["years"] * (y == 0)), y)
    with pytest.raises(ValueError, match="exposure"):
        Regressor("gamma", exposure="years", **QUICK).fit(X, y + 1)


@pytest.mark.parametrize(("name", "link"), [("gaussian", np.positive), ("lognormal", np.exp)])
def test_censored_rows_teach_the_uncensored_distribution(name, link):
    generator, X, signal = rows(3000, 0)
    truth, limit = link(generator.normal(signal, 0.5)), link(generator.normal(0.5, 0.7, len(X)))
    model = Regressor(name, **SMALL).fit(X, np.minimum(truth, limit), censored=truth > limit)
    assert covered(model.predict_interval(X), truth) == pytest.approx(0.9, abs=0.03)
    assert np.mean(truth < model.predict_quantiles(X, [0.5])[:, 0]) == pytest.approx(0.5, abs=0.04)
    with pytest.raises(ValueError, match="censored"):
        Regressor("laplace", **SMALL).fit(X, truth, censored=truth > limit)


def test_weights_decide_which_rows_are_covered():
    generator, X, signal = rows(3000, 0)
    counts = generator.random(len(X)) < 0.5
    y = generator.normal(signal, np.where(counts, 1.0, 0.1))
    model = Regressor(**SMALL).fit(X, y, sample_weight=np.where(counts, 1.0, 1e-3))
    assert covered(model.predict_interval(X[counts]), y[counts]) == pytest.approx(0.9, abs=0.03)


class MeanOnly(Likelihood):
    n_heads = 2

    def loss(self, y, mode, log_scale):
        z = (y - mode) * np.exp(-log_scale)
        return log_scale + z + np.exp(-z)

    def mean(self, mode, log_scale):
        return mode + np.euler_gamma * np.exp(log_scale)


class Gumbel(MeanOnly):
    def predictive(self, mode, log_scale):
        return stats.gumbel_r(mode, np.exp(log_scale))


def test_a_users_likelihood_is_calibrated_if_it_has_a_distribution():
    generator, X, signal = rows(3000, 0)
    y = generator.logistic(signal, 0.3)
    model = Regressor(Gumbel(), **SMALL).fit(X[:1500], y[:1500])
    assert covered(model.predict_interval(X[1500:]), y[1500:]) == pytest.approx(0.9, abs=0.03)
    model = Regressor(MeanOnly(), **SMALL).fit(X[:1500], y[:1500])
    assert model.score(X[1500:], y[1500:]) > 0.4
    with pytest.raises(UnavailableError, match="predictive"):
        model.predict_interval(X)
