import copy
import inspect
import pickle

import numpy as np
import pytest
import scipy.sparse
import sklearn.neural_network as peer
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

from densefit.neural_network import MLPClassifier, MLPRegressor

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

X = np.random.default_rng(0).normal(size=(60, 4))
y = X[:, 0] * X[:, 1] + X[:, 2]


def small(kind=MLPRegressor, **options):
    return kind(**{"hidden_layer_sizes": 7, "max_iter": 5, "random_state": 0, "shuffle": False} | options)


@parametrize_with_checks([MLPClassifier(max_iter=100), MLPRegressor(max_iter=100)])
def test_scikit_learn_protocol(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [MLPClassifier, MLPRegressor])
@pytest.mark.parametrize("method", ["__init__", "fit", "partial_fit"])
def test_signatures_are_scikit_learns(kind, method):
    def parameters(owner):
        signature = inspect.signature(getattr(owner, method))
        return [(p.name, p.kind, p.default) for p in signature.parameters.values()]

    assert parameters(kind) == parameters(getattr(peer, kind.__name__))


def scale_in_place(model):
    model.coefs_[0].ravel()[::2] *= 0.5


def assign_entry(model):
    model.intercepts_[1] = np.array([3.0])


def assign_list(model):
    model.coefs_ = [-array for array in model.coefs_]


@pytest.mark.parametrize("edit", [scale_in_place, assign_entry, assign_list])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_edited_weights_are_followed(edit, method):
    ours, theirs = (small(kind, warm_start=True).fit(X, y) for kind in (MLPRegressor, peer.MLPRegressor))
    for model in (ours, theirs):
        edit(model)
    assert_allclose(ours.predict(X), theirs.predict(X), atol=1e-6)
    assert_allclose(
        getattr(ours, method)(X, y).predict(X), getattr(theirs, method)(X, y).predict(X), atol=1e-5
    )


def test_weights_can_be_swapped_out_and_back():
    model = small().fit(X, y)
    before, saved = model.predict(X), model.coefs_
    model.coefs_ = [np.zeros_like(array) for array in saved]
    assert_allclose(model.predict(X), model.intercepts_[1][0])
    model.coefs_ = saved
    assert_array_equal(model.predict(X), before)
    model.intercepts_[0] = np.zeros(3)
    with pytest.raises(ValueError, match="intercepts_ must have the shapes"):
        model.predict(X)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_a_copy_continues_like_the_original(duplicate):
    model = small(shuffle=True, batch_size=16).fit(X, y)
    twin = duplicate(model)
    assert_array_equal(twin.partial_fit(X, y).predict(X), model.partial_fit(X, y).predict(X))


@pytest.mark.parametrize("solver", ["adam", "lbfgs"])
@pytest.mark.parametrize("layout", [scipy.sparse.csr_array, scipy.sparse.csc_matrix])
def test_sparse_input_gives_the_dense_result(solver, layout):
    dense = np.where(X > 0.3, X, 0)
    options = {"solver": solver, "batch_size": 16, "shuffle": True, "early_stopping": True}
    from_sparse = small(**options).fit(layout(dense), y).predict(layout(dense))
    assert_allclose(from_sparse, small(**options).fit(dense, y).predict(dense), atol=1e-9)


@pytest.mark.parametrize("hidden", [(), (7,)])
def test_one_sparse_row_follows_edited_weights(hidden):
    wide = scipy.sparse.random_array((60, 500), density=0.02, format="csr", rng=0)
    model = small(hidden_layer_sizes=hidden).fit(wide, y)
    model.coefs_[0] *= -3
    assert_allclose(model.predict(wide[[5]]), model.predict(wide[[5]].toarray()))


@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.lists(st.integers(0, 3), min_size=60, max_size=60).filter(any), st.sampled_from(["adam", "lbfgs"]))
def test_a_weight_counts_as_repeated_rows(counts, solver):
    weighted = small(solver=solver, alpha=1.0).fit(X, y, sample_weight=counts)
    repeated = small(solver=solver, alpha=1.0).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_allclose(weighted.predict(X), repeated.predict(X), atol=1e-7)


def test_a_batch_of_zero_weights_is_harmless():
    model = small(batch_size=10).fit(X, y, sample_weight=np.arange(60) >= 10)
    assert model.loss_curve_[-1] < model.loss_curve_[0]


@pytest.mark.parametrize(
    "option",
    [
        {"hidden_layer_sizes": (4, 0)},
        {"activation": "gelu"},
        {"solver": "newton"},
        {"loss": "huber"},
        {"alpha": -1},
        {"batch_size": "all"},
        {"max_iter": 1.5},
        {"learning_rate_init": 0},
        {"beta_1": 1},
    ],
)
def test_a_bad_option_is_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        small(**option).fit(X, y)


def test_bad_chunks_are_refused_and_change_nothing():
    model = small(MLPClassifier).partial_fit(X, y > 0, classes=[False, True])
    before = model.predict_proba(X)
    with pytest.raises(ValueError, match="NaN"):
        model.partial_fit(X * np.nan, y > 0)
    with pytest.raises(ValueError, match="classes not in"):
        model.partial_fit(X, np.arange(60))
    assert_array_equal(model.predict_proba(X), before)


def test_a_failed_refit_leaves_no_stale_model():
    model = small().fit(X, y)
    with pytest.raises(ValueError, match="non-finite"):
        model.set_params(solver="sgd", learning_rate_init=1e9, max_iter=50).fit(X, y)
    with pytest.raises(NotFittedError):
        model.predict(X)
