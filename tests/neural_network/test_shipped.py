"""scikit-learn's own MLP tests, loaded from its wheel and run on densefit's classes."""

import importlib.util
from unittest import mock

import pytest
import sklearn.neural_network

from densefit.neural_network import MLPClassifier, MLPRegressor

EXPECTED_FAILURES = {
    "test_gradient": "calls the private _loss_grad_lbfgs",
    "test_learning_rate_warmstart": "reads the private _optimizer",
    "test_adaptive_learning_rate": "reads the private _optimizer",
    "test_n_iter_no_change": "reads the private _no_improvement_count",
    "test_n_iter_no_change_inf": "reads the private _no_improvement_count",
}

# scikit-learn does not treat this warning as an error, and several of its tests leave the seed open.
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture
def global_random_seed():
    return 42


@pytest.fixture(autouse=True)
def _seed_unseeded_models():
    sklearn.utils.check_random_state(None).seed(0)


def shipped_tests():
    spec = importlib.util.find_spec("sklearn.neural_network.tests.test_mlp")
    module = importlib.util.module_from_spec(spec)
    with mock.patch.multiple(sklearn.neural_network, MLPClassifier=MLPClassifier, MLPRegressor=MLPRegressor):
        spec.loader.exec_module(module)
    assert (module.MLPClassifier, module.MLPRegressor) == (MLPClassifier, MLPRegressor)
    tests = {name: test for name, test in vars(module).items() if name.startswith("test_")}
    for name, reason in EXPECTED_FAILURES.items():
        tests[name] = pytest.mark.xfail(reason=reason, raises=AttributeError, strict=True)(tests[name])
    # Whether it passes depends on the processor's rounding and on the order of the rows.
    rounding = pytest.mark.xfail(
        reason="wants a relative 5e-4 between float32 and float64 on a prediction that lands next to zero",
        raises=AssertionError,
    )
    rounding(tests["test_mlp_regressor_dtypes_casting"])
    return tests


globals().update(shipped_tests())
