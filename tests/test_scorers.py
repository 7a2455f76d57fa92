import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from densefit import Classifier, Regressor, scorers
from densefit.likelihoods import Gaussian, Poisson

SMALL = {"hidden": 8, "epochs": 15, "n_members": 2, "random_state": 0}
generator = np.random.default_rng(0)
X = generator.normal(size=(900, 2))
Y = generator.lognormal(0.5 * X[:, 0], 0.8)
WEIGHT = generator.uniform(0, 2, len(Y))


class Known:
    """An estimator whose table holds each row's heads."""

    def __init__(self, likelihood):
        self.likelihood = likelihood

    def predict_dist(self, heads):
        return self.likelihood.distribution(*heads.T[:, :, None])


def test_scores_of_a_normal_match_their_closed_forms():
    model, sigma = Known(Gaussian()), np.exp(X[:, 1])
    z = (Y - X[:, 0]) / sigma
    crps = sigma * (z * (2 * stats.norm.cdf(z) - 1) + 2 * stats.norm.pdf(z) - 1 / np.sqrt(np.pi))
    for scorer, by_row in (
        (scorers.neg_crps, -crps),
        (scorers.log_likelihood, stats.norm.logpdf(Y, X[:, 0], sigma)),
        (scorers.Coverage(0.8), np.abs(z) < stats.norm.ppf(0.9)),
    ):
        assert scorer(model, X, Y, WEIGHT) == pytest.approx(np.average(by_row, weights=WEIGHT), rel=1e-3)


def test_crps_of_counts_matches_its_sum():
    counts, k = np.round(Y), np.arange(200)[:, None]
    expected = np.sum((stats.poisson.cdf(k, np.exp(X[:, 0])) - (k >= counts)) ** 2, axis=0).mean()
    assert scorers.neg_crps(Known(Poisson()), X[:, :1], counts) == pytest.approx(-expected, rel=2e-3)


def test_a_search_through_a_pipeline_finds_the_right_likelihood():
    pipeline = make_pipeline(FunctionTransformer(np.negative), Regressor(**SMALL))
    grid = {"regressor__likelihood": ["squared_error", "lognormal"]}
    search = GridSearchCV(pipeline, grid, scoring=scorers.log_likelihood, cv=2).fit(X, Y)
    assert search.best_params_ == {"regressor__likelihood": "lognormal"}
    assert scorers.coverage(search, X, Y) == search.best_estimator_[-1].predict_dist(-X).covers(Y).mean()


def test_cross_validation_of_several_targets():
    scoring = {"density": scorers.log_likelihood, "crps": scorers.neg_crps, "coverage": scorers.coverage}
    scores = cross_validate(Regressor(**SMALL), X, np.c_[Y, -Y], scoring=scoring, cv=2, error_score="raise")
    assert scores["test_coverage"].mean() == pytest.approx(0.9, abs=0.05)
    assert (scores["test_crps"] < 0).all()
    assert np.isfinite(scores["test_density"]).all()


@pytest.mark.parametrize("edges", [[1.0], [0.7, 1.5]])
def test_classes_by_name(edges):
    y = np.array(["low", "middle", "high"])[np.digitize(Y, edges)]
    model = Classifier(**SMALL).fit(X, y)
    assert scorers.log_likelihood(model, X, y) == pytest.approx(-log_loss(y, model.predict_proba(X)))
    assert scorers.coverage(model, X, y) == model.predict_set(X)[y[:, None] == model.classes_].mean()
