import copy
import pickle
import signal
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse
from sklearn.linear_model import LogisticRegression, PoissonRegressor

from densefit import SGD, Adam, DivergenceError, Network

RNG = np.random.default_rng(0)
X = RNG.normal(size=(201, 3))
LINEAR = X @ [1.0, -2.0, 0.5] + 0.3
Y = LINEAR + RNG.normal(size=201)


def small(**options):
    return Network([3, 16, 1], random_state=0, **options)


def same_weights(a, b):
    return np.array_equal(a.state.parameters.flat, b.state.parameters.flat)


def test_no_hidden_layer_gives_ridge_regression():
    net = Network([3, 1], dtype="float64")
    net.fit(X, Y, SGD(0.2), batch_size=None, epochs=300, l2=0.1)
    design = np.column_stack([X, np.ones(201)])
    expected = np.linalg.solve(design.T @ design / 201 + np.diag([0.1, 0.1, 0.1, 0]), design.T @ Y / 201)
    np.testing.assert_allclose([*net.weights[0][0], *net.biases[0]], expected, atol=1e-8)


def test_no_hidden_layer_gives_logistic_and_poisson_regression():
    counts = np.random.default_rng(1).poisson(np.exp(LINEAR / 4))
    for likelihood, y, peer in [
        ("bernoulli", Y > 0, LogisticRegression(C=np.inf, tol=1e-10)),
        ("poisson", counts, PoissonRegressor(alpha=0, tol=1e-10)),
    ]:
        net = Network([3, 1], likelihood=likelihood, random_state=0)
        net.fit(X, y, SGD(0.1, momentum=0.95), batch_size=None, epochs=1500)
        np.testing.assert_allclose(net.weights[0][0], peer.fit(X, y).coef_.ravel(), atol=2e-3)


def test_ten_fits_of_one_epoch_are_one_fit_of_ten_even_through_pickle():
    whole, pieces = small(), small()
    history = whole.fit(X, Y, Adam(0.01), epochs=10, dropout=0.1)
    losses = []
    for _ in range(10):
        losses += pieces.fit(X, Y, Adam(0.01), epochs=1, dropout=0.1).loss
        pieces = pickle.loads(pickle.dumps(pieces))
    assert same_weights(whole, pieces)
    assert history.loss == losses


def test_early_stopping_scores_the_given_rows_and_restores_the_best_weights():
    net = Network([3, 128, 1], random_state=0)
    history = net.fit(X[:20], Y[:20], Adam(0.02), epochs=5000, X_val=X[20:], y_val=Y[20:], patience=7)
    assert len(history.loss) == history.best_epoch + 8
    assert net.loss(X[20:], Y[20:]) == min(history.val_loss)
    twin = Network([3, 128, 1], random_state=0)
    twin.fit(X[:20], Y[:20], Adam(0.02), epochs=history.best_epoch + 1)
    assert same_weights(net, twin)


def test_a_callback_sees_each_epoch_and_can_stop():
    assert len(small().fit(X, Y, epochs=9, callback=lambda epoch, history: epoch == 3).loss) == 4


def test_every_row_trains_when_one_is_left_over():
    net = Network([33, 1], random_state=0)
    before = net.weights[0].copy()
    net.fit(np.eye(33), np.full(33, 9.0), SGD(0.01), batch_size=32, epochs=1)
    assert (net.weights[0] != before).all()


def test_flat_and_column_targets_and_one_hot_rows_give_the_same_fit():
    flat, column = small(), small()
    flat.fit(X, Y)
    column.fit(X, Y[:, None])
    assert same_weights(flat, column)
    net, labels = Network([3, 4], likelihood="categorical"), np.arange(201) % 4
    assert net.loss(X, labels) == net.loss(X, np.eye(4)[labels])


def test_weights_act_at_batch_size_one_and_zero_weights_are_harmless():
    net = Network([1, 1], random_state=0)
    y, weight = np.tile([0.0, 1.0, 50.0], 30), np.tile([0.1, 10.0, 0.0], 30)
    net.fit(np.zeros((90, 1)), y, SGD(0.02, schedule="cosine"), batch_size=1, epochs=30, sample_weight=weight)
    assert net.biases[0][0] == pytest.approx(10 / 10.1, abs=3e-3)


def test_the_schedule_warms_up_and_then_follows_a_cosine():
    net, biases = Network([1, 1], likelihood="absolute_error", dtype="float64"), [0.0]
    optimizer = SGD(1.0, schedule="cosine", warmup=0.2)
    net.fit([[0.0]], [1e3], optimizer, epochs=10, callback=lambda *_: biases.append(net.biases[0][0]))
    expected = [0.25, 0.75, *np.cos(np.pi / 2 * (np.arange(8) + 0.5) / 8) ** 2]
    np.testing.assert_allclose(np.diff(biases), expected, atol=1e-12)


@pytest.mark.parametrize("epochs", [1, 10])
@pytest.mark.parametrize("activation", ["relu", "tanh"])
def test_divergence_is_named_and_leaves_the_weights_as_they_were(activation, epochs):
    net = small(activation=activation)
    before = copy.deepcopy(net)
    with pytest.raises(DivergenceError, match="diverged with learning rate 1;"):
        net.fit(X * 100, Y * 100, SGD(1.0), epochs=epochs)
    assert same_weights(net, before)


def test_a_large_target_alone_is_not_divergence():
    history = small().fit(X, Y * 1e6)
    assert 1e12 < history.loss[-1] < 1e14


def with_value(array, value):
    changed = array.copy()
    changed[(5, 2)[: array.ndim]] = value
    return changed


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: small().fit(X[:, :2], Y), r"X must have shape \(n_rows, 3\), got \(201, 2\)"),
        (lambda: small().fit(X, Y[1:]), r"y must have shape \(201, 1\)"),
        (lambda: small().fit(X[:0], Y[:0]), "X has no rows"),
        (lambda: small().fit(with_value(X, np.inf), Y), "X has an infinite value.* column 2, row 5"),
        (lambda: small().fit(X, Y, X_val=X, y_val=with_value(Y, np.nan)), "y_val has NaN in column 0, row 5"),
        (lambda: small().predict(with_value(X, np.nan)), "X has NaN in column 2, row 5"),
        (lambda: small().predict(with_value(X, 1e300)[:6]), "too large for float32, in column 2"),
        (lambda: small().predict(scipy.sparse.coo_array(with_value(X, np.nan))), "NaN in column 2, row 5"),
        (lambda: small().predict([["a", "b", "c"]]), "X must hold real numbers"),
        (lambda: small(likelihood="poisson").fit(X, Y), "y must be zero or more"),
        (lambda: small(likelihood="bernoulli").fit(X, Y), "y must be between 0 and 1"),
        (lambda: Network([3, 2], likelihood="categorical").fit(X, np.full(201, 2)), "from 0 to 1"),
        (lambda: small().fit(X, Y, sample_weight=Y), "sample_weight must be zero or more"),
        (lambda: small().fit(X, Y, exposure=Y), "does not take exposure"),
        (lambda: small().fit(X, Y, patience=3), "X_val and y_val"),
        (lambda: small().fit(X, Y, batch_size=0), "batch_size"),
        (lambda: small().fit(X, Y, dropout=1), "dropout"),
        (lambda: small().fit(X, Y, n_jobs=0), "n_jobs"),
        (lambda: small().weights.__setitem__(0, np.ones((3, 16))), r"expected shape \(16, 3\)"),
        (lambda: Network([3]), "sizes"),
        (lambda: Network([3, 4, 1], "rulu"), "one of identity"),
        (lambda: Network([3, 4, 1], ["relu", "relu"]), "each of 1 hidden"),
        (lambda: Network([10**6, 10**6, 1]), "limited to 500,000,000 parameters"),
        (lambda: Adam(-1), "learning_rate"),
    ],
)
def test_mistakes_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_parameters_can_be_replaced_or_edited():
    net = Network([3, 1])
    net.weights = [[[1.0, -2.0, 0.5]]]
    net.biases[0][:] = 0.3
    np.testing.assert_allclose(net.predict(X)[:, 0], LINEAR, atol=1e-5)
    np.testing.assert_allclose(net.input_gradient(X[:2]), [[1.0, -2.0, 0.5]] * 2)


def test_a_row_predicts_the_same_alone_in_a_table_and_from_many_threads():
    net = Network([3, 70, 5], "gelu", "categorical", 0)
    expected = net.predict(X)
    with ThreadPoolExecutor(8) as pool:
        pieces = list(pool.map(lambda n: net.predict(X[:n]), list(range(40)) * 10))
    assert all(np.array_equal(piece, expected[: len(piece)]) for piece in pieces)
    many = np.tile(X, (500, 1))
    assert np.array_equal(net.predict(many), np.tile(expected, (500, 1)))


def test_memory_stays_within_twice_the_parameters_moments_and_one_batch():
    sizes = [200, 300, 300, 1]
    table, y = np.ones((20_000, 200), np.float32), np.ones(20_000, np.float32)
    Network(sizes).fit(table[:999], y[:999], batch_size=128, epochs=1)
    tracemalloc.start()
    net = Network(sizes)
    net.fit(table, y, batch_size=128, epochs=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * 4 * (3 * net.architecture.n_parameters + 128 * sum(sizes))


def test_the_callers_denormals_survive_a_fit():
    small().fit(X, Y)
    assert np.float32(1e-38) * np.float32(0.01) > 0


@pytest.mark.parametrize("batch_size", [64, None])
def test_an_interrupt_ends_a_fit_and_its_threads(batch_size):
    table = np.ones((100_000, 3), np.float32)
    timer = threading.Timer(0.3, signal.raise_signal, [signal.SIGINT])
    net = Network([3, 256, 256, 1])
    net.fit(table[:2000], table[:2000, 0], batch_size=batch_size, epochs=1)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        net.fit(table, table[:, 0], batch_size=batch_size, epochs=10**6)
    timer.join()
    assert not [thread for thread in threading.enumerate() if thread.name == "densefit"]
