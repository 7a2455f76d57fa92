import numpy as np
import pytest
import sklearn.neural_network as peer
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from densefit.neural_network import MLPClassifier, MLPRegressor

X = np.random.default_rng(0).normal(size=(80, 4))


def test_without_hidden_layers_it_is_ridge_regression():
    y, weight = X[:, :2] ** 3 + 1, np.linspace(0, 3, 80)
    model = MLPRegressor(hidden_layer_sizes=(), solver="lbfgs", alpha=20, tol=1e-9, random_state=0)
    model.fit(X, y, sample_weight=weight)
    ridge = Ridge(alpha=20).fit(X, y, sample_weight=weight)
    assert_allclose(model.coefs_[0], ridge.coef_.T, atol=1e-3)
    assert_allclose(model.intercepts_[0], ridge.intercept_, atol=1e-3)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_it_takes_scikit_learns_steps():
    options = {"activation": "tanh", "solver": "lbfgs", "alpha": 1.0, "max_iter": 10, "random_state": 0}
    model, expected = (kind(6, **options).fit(X, X.argmax(1)) for kind in (MLPClassifier, peer.MLPClassifier))
    assert model.loss_ == pytest.approx(expected.loss_)
    assert_allclose(model.predict_proba(X), expected.predict_proba(X), atol=1e-8)
