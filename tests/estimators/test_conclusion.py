"""The scores that a fit reports about itself."""

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from densefit import Classifier, Regressor
from densefit.model.scores import Scores

SMALL = {"hidden": 16, "epochs": 20, "n_members": 5, "random_state": 0}
generator = np.random.default_rng(0)
X = generator.normal(size=(3000, 3))
Y = 100 + 10 * (X[:, 0] + generator.normal(0, 0.5, len(X)))
PAST, FUTURE = slice(1000), slice(1000, None)


def test_scores_of_numbers_match_their_definitions_and_hold_for_new_rows():
    model, y = Regressor(**SMALL).fit(X[PAST], Y[PAST]), Y[PAST]
    source, n_rows, ours, baseline, _ = model.scores_
    assert (source, n_rows) == ("out-of-fold", len(y))
    assert ours["rmse"] == pytest.approx(metrics.root_mean_squared_error(y, model.oof_prediction_))
    assert ours["negative log-likelihood"] == pytest.approx(-model.oof_dist_.logpdf(y).mean())
    assert ours["90% coverage"] == pytest.approx(0.9, abs=0.005)
    assert baseline["rmse"] == pytest.approx(y.std())
    assert baseline["negative log-likelihood"] == pytest.approx(stats.norm(0, y.std()).entropy())
    new = -model.predict_dist(X[FUTURE]).logpdf(Y[FUTURE]).mean()
    assert new == pytest.approx(ours["negative log-likelihood"], abs=0.07)
    assert new == pytest.approx(stats.norm(0, 5).entropy(), abs=0.07)


def test_scores_of_counts_and_classes_match_scikit_learn():
    counts, classes = np.random.default_rng(0).poisson(np.exp(X[PAST, 0])), np.digitize(Y[PAST], [95, 105])
    model = Regressor("poisson", **SMALL).fit(X[PAST], counts)
    expected = metrics.mean_poisson_deviance(counts, model.oof_prediction_)
    assert model.scores_.model["poisson deviance"] == pytest.approx(expected)
    model = Classifier(**SMALL).fit(X[PAST], classes)
    assert model.scores_.model["log loss"] == pytest.approx(metrics.log_loss(classes, model.oof_prediction_))


def test_noise_is_not_scored_as_if_it_had_been_learned():
    noise = np.random.default_rng(1).normal(size=(300, 21))
    scores = Regressor(n_members=5, hidden=32, random_state=0).fit(noise[:, 1:], noise[:, 0]).scores_
    assert scores.model["rmse"] > 0.98 * scores.baseline["rmse"]


def test_validation_rows_calibrate_the_intervals():
    noisier = Y + np.random.default_rng(1).normal(0, 15, len(Y))
    model = Regressor(**SMALL).fit(X[PAST], Y[PAST], X_val=X[1000:2000], y_val=noisier[1000:2000])
    assert model.scores_.source == "validation"
    assert model.predict_dist(X[2000:]).covers(noisier[2000:]).mean() == pytest.approx(0.9, abs=0.035)


def test_scores_print_as_a_table():
    scores = Scores("latest", 1200, {"rmse": 12345.6, "mae": 0.123456}, {"rmse": 2.0}, "Mind the gap.")
    assert str(scores).splitlines() == [
        "Scores on the latest 1,200 rows, held out",
        "        model   constant baseline",
        "  rmse  12,346  2",
        "  mae   0.1235",
        "Caution: Mind the gap.",
    ]
