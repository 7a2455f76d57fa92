import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from densefit import Classifier, Regressor

STOCHASTIC = "Weights equal repeated rows only in expectation, as for scikit-learn's forests and SGD."


@parametrize_with_checks(
    [Regressor(n_members=2), Classifier(n_members=2)],
    expected_failed_checks=lambda _: {
        f"check_sample_weight_equivalence_on_{kind}_data": STOCHASTIC for kind in ("dense", "sparse")
    },
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_grid_search_over_a_pipeline_under_joblib():
    X = np.random.default_rng(0).normal(size=(300, 2))
    pipeline = make_pipeline(StandardScaler(), Classifier(n_members=1, random_state=0))
    search = GridSearchCV(
        pipeline, {"classifier__recipe": ["auto"], "classifier__epochs": [1, 60]}, cv=2, n_jobs=2
    )
    search.fit(X, X[:, 0] * X[:, 1] > 0)
    assert search.best_params_["classifier__epochs"] == 60
    assert search.best_score_ > 0.9


@pytest.mark.parametrize("likelihood", ["gaussian", "student_t", "gaussian_mixture"])
def test_predict_gives_the_mean_alone_in_cross_validation(likelihood):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["a", "b"])
    assert cross_val_score(Regressor(likelihood, n_members=1, random_state=0), X, X.a - X.b, cv=2).min() > 0.9
