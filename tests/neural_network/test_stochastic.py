"""Without shuffling, one seed must take scikit-learn's steps."""

import numpy as np
import pytest
import sklearn.neural_network as peer
from numpy.testing import assert_allclose
from sklearn.model_selection import train_test_split

import densefit.neural_network as ours

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = np.random.default_rng(0).normal(size=(90, 4))
TASKS = {
    "binary": ("MLPClassifier", np.where(X[:, 0] > X[:, 1], "yes", "no"), {}),
    "multiclass": ("MLPClassifier", X.argmax(axis=1) * 3, {"activation": "tanh"}),
    "multilabel": ("MLPClassifier", (X[:, :3] > 0).astype(int), {"activation": "logistic"}),
    "one target": ("MLPRegressor", X[:, 0] * X[:, 1], {}),
    "two targets": ("MLPRegressor", X[:, :2] ** 2, {}),
    "poisson": ("MLPRegressor", np.floor(np.exp(X[:, 0])), {"loss": "poisson"}),
}


def pair(task, **options):
    name, y, own = TASKS[task]
    common = {"hidden_layer_sizes": (8, 5), "shuffle": False, "random_state": 1, "alpha": 0.1, "max_iter": 15}
    return [getattr(library, name)(**common | own | options).fit(X, y) for library in (ours, peer)]


def assert_same(model, expected, atol=1e-9):
    assert (model.n_iter_, model.t_) == (expected.n_iter_, expected.t_)
    assert_allclose(model.loss_curve_, expected.loss_curve_, rtol=1e-3)
    for got, wanted in zip(
        model.coefs_ + model.intercepts_, expected.coefs_ + expected.intercepts_, strict=True
    ):
        assert_allclose(got, wanted, atol=atol)


@pytest.mark.parametrize("task", TASKS)
def test_each_task_follows_scikit_learn(task):
    model, expected = pair(task, solver="sgd", batch_size=32, learning_rate_init=0.01)
    assert_same(model, expected)
    assert {name for name in vars(expected) if name.endswith("_")} <= vars(model).keys()
    assert model.score(X, TASKS[task][1]) == pytest.approx(expected.score(X, TASKS[task][1]))


@pytest.mark.parametrize(
    "options",
    [
        {"learning_rate": "invscaling", "power_t": 0.2, "nesterovs_momentum": False},
        {"learning_rate": "adaptive", "tol": 0.01, "n_iter_no_change": 2, "max_iter": 100},
        {"tol": 0.002, "n_iter_no_change": 3, "max_iter": 100, "momentum": 0},
        {"tol": 1e9, "n_iter_no_change": np.inf},
        {"solver": "adam", "beta_1": 0.8, "beta_2": 0.9, "epsilon": 1e-14, "learning_rate": "invscaling"},
    ],
)
def test_each_rule_follows_scikit_learn(options):
    models = pair("binary", **{"solver": "sgd", "learning_rate_init": 0.02, "warm_start": True} | options)
    assert_same(*models)
    assert_same(*(model.partial_fit(X, TASKS["binary"][1]) for model in models))
    assert_same(*(model.fit(X, TASKS["binary"][1]) for model in models))


@pytest.mark.parametrize("task", ["multilabel", "two targets"])
def test_early_stopping_keeps_the_best_weighted_score(task):
    name, y, _ = TASKS[task]
    weight = np.arange(90.0)
    model = getattr(ours, name)(
        early_stopping=True, validation_fraction=0.3, learning_rate_init=0.05, random_state=0
    )
    model.fit(X, y, sample_weight=weight)
    _, held = train_test_split(np.arange(90), test_size=0.3, random_state=model._layers.network.state.seed)
    assert model.n_iter_ < model.max_iter
    assert model.score(X[held], y[held], weight[held]) == pytest.approx(max(model.validation_scores_))


def test_a_warm_start_with_early_stopping_learns_a_harder_target():
    options = {"early_stopping": True, "warm_start": True, "n_iter_no_change": np.inf, "max_iter": 50}
    model = ours.MLPRegressor(learning_rate_init=0.02, random_state=0, **options).fit(X, X[:, 0])
    y = X[:, 1] + np.random.default_rng(1).normal(0, 0.3, 90)
    assert model.fit(X, y).score(X, y) > 0.7


def test_early_stopping_accepts_a_class_of_one_row():
    y = np.r_[2, np.arange(89) % 2]
    assert ours.MLPClassifier(early_stopping=True, max_iter=2).fit(X, y).predict_proba(X).shape == (90, 3)
