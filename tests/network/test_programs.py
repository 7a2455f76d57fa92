"""The compiled passes against NumPy float64 and finite differences."""

import pickle

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st

from densefit import SGD, Adam, AdamW, Network
from densefit.engine.target import host
from densefit.engine.threads import Race, Team
from densefit.network import programs
from densefit.network.dataset import prepare
from densefit.network.embedding import Embedding
from densefit.network.settings import Pace, Settings

TOLERANCE = {"float32": 2e-4, "float64": 1e-10}
LIKELIHOODS = ["squared_error", "absolute_error", "gaussian", "bernoulli", "categorical", "poisson"]
WIDTHS = st.sampled_from([1, 2, 5, 15, 16, 17, 33, 64, 65, 130])
NEEDS_BFLOAT16 = pytest.mark.skipif(not host().has("avx512bf16"), reason="needs bfloat16 instructions")


def problem(sizes, n_rows, likelihood="squared_error", seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, sizes[0])).astype(np.float32)
    if likelihood == "categorical":
        return X, rng.integers(sizes[-1], size=n_rows)
    return X, rng.integers(2, size=(n_rows, sizes[-1])).astype(np.float32)


def reference_gradients(net, X, y, weight=None):
    trace = net.trace(X, y, weight)
    below = [trace.inputs, *trace.h]
    return [dz.T @ h for dz, h in zip(trace.dz, below, strict=False)], [dz.sum(axis=0) for dz in trace.dz]


def assert_close(got, expected, tolerance):
    for a, b in zip(got, expected, strict=True):
        np.testing.assert_allclose(a, b, rtol=0, atol=tolerance * (1 + np.abs(b).max(initial=0)))


def train(net, X, y, settings, n_threads, epochs=2):
    with Team(n_threads) as team:
        return list(net.trainer.epochs(prepare(net.architecture, X, y), settings, epochs, team))


@settings(max_examples=80, derandomize=True, deadline=None)
@given(
    sizes=st.lists(WIDTHS, min_size=2, max_size=4),
    n_rows=st.sampled_from([1, 3, 16, 17, 65, 300, 1100]),
    activation=st.sampled_from(["tanh", "silu"]),
    likelihood=st.sampled_from(LIKELIHOODS),
    dtype=st.sampled_from(["float32", "float64"]),
    sparse=st.booleans(),
)
def test_outputs_loss_and_gradients_match_numpy(sizes, n_rows, activation, likelihood, dtype, sparse):
    net = Network(sizes, activation, likelihood, 0, dtype=dtype)
    for bias in net.biases:
        bias += np.linspace(-0.3, 0.4, len(bias))
    net.weights[-1] *= 0.3
    X, y = problem(sizes, n_rows, likelihood)
    X[X < -0.5] = 0
    weight = np.linspace(0.1, 3, n_rows)
    table = scipy.sparse.csr_array(X) if sparse else X
    trace, tolerance = net.trace(X, y, weight), TOLERANCE[dtype]
    assert_close([net.forward(table), net.loss(table, y, weight)], [trace.z[-1], trace.loss], tolerance)
    for got, expected in zip(
        net.gradients(table, y, weight), reference_gradients(net, X, y, weight), strict=True
    ):
        assert_close(got, expected, tolerance)


@pytest.mark.parametrize("n_inputs", [256, 271, 1001, 6000])
def test_a_first_layer_in_parts_matches_numpy(n_inputs):
    net = Network([n_inputs, 17, 2], "tanh", random_state=0, dtype="float64")
    net.biases[0] = 0.3
    X, y = problem(net.sizes, 70)
    for got, expected in zip(net.gradients(X, y), reference_gradients(net, X, y), strict=True):
        assert_close(got, expected, 1e-10)


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
def test_gradients_match_finite_differences(likelihood):
    net = Network([3, 5, 2, 3], ["tanh", "softplus"], likelihood, 1, dtype="float64")
    X, y = problem(net.sizes, 7, likelihood)
    dW, db = net.gradients(X, y)
    for parameter, gradient in zip([*net.weights, *net.biases], [*dW, *db], strict=True):
        for index in np.ndindex(parameter.shape):
            parameter[index] += 1e-6
            above = net.loss(X, y)
            parameter[index] -= 2e-6
            assert gradient[index] == pytest.approx((above - net.loss(X, y)) / 2e-6, abs=1e-6)
            parameter[index] += 1e-6


def textbook_step(optimizer, gradient, memory, step):
    if isinstance(optimizer, SGD):
        memory[0] = optimizer.momentum * memory[0] + gradient
        return gradient + optimizer.momentum * memory[0] if optimizer.nesterov else memory[0]
    memory[0] = optimizer.beta1 * memory[0] + (1 - optimizer.beta1) * gradient
    memory[1] = optimizer.beta2 * memory[1] + (1 - optimizer.beta2) * gradient**2
    root = np.sqrt(memory[1] / (1 - optimizer.beta2**step))
    return memory[0] / (1 - optimizer.beta1**step) / (root + optimizer.epsilon)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize(("n_rows", "batch_size"), [(33, 32), (5, 1), (1300, 600), (700, None)])
@pytest.mark.parametrize(
    "optimizer", [SGD(0.01), SGD(0.01, 0.9), SGD(0.01, 0.9, True), Adam(0.01), AdamW(0.01, weight_decay=0.3)]
)
def test_training_matches_the_textbook_loop(optimizer, n_rows, batch_size, sparse):
    net, twin = (Network([4, 17, 65, 2], "tanh", random_state=0, dtype="float64") for _ in range(2))
    X, y = problem(net.sizes, n_rows)
    weight = np.linspace(0.1, 10, n_rows)
    table = scipy.sparse.csr_array(X) if sparse else X
    net.fit(table, y, optimizer, batch_size, 2, shuffle=False, l1=1e-3, l2=1e-2, sample_weight=weight)

    parameters = [*twin.weights, *twin.biases]
    memories = [[0, 0] for _ in parameters]
    size = batch_size or n_rows
    for step, start in enumerate(2 * list(range(0, n_rows, size)), 1):
        rows = slice(start, start + size)
        dW, db = reference_gradients(twin, X[rows], y[rows], weight[rows])
        for k, (theta, gradient) in enumerate(zip(parameters, dW + db, strict=True)):
            is_weight = k < len(dW)
            gradient = gradient * weight[rows].mean() / weight.mean()
            gradient += is_weight * (1e-3 * np.sign(theta) + 2e-2 * theta)
            direction = textbook_step(optimizer, gradient, memories[k], step)
            theta -= optimizer.learning_rate * (direction + is_weight * optimizer.weight_decay * theta)
    assert_close([*net.weights, *net.biases], parameters, 1e-8)


def embedded_network(dtype, hidden=(17,)):
    stored = "float32" if dtype == "bfloat16" else dtype
    knots = [np.linspace(-2, 2, 100), np.array([0.0]), np.array([-1.0, 0.2, 0.3])]
    embedding = Embedding(
        direct=np.array([0, 1, 2]),
        curve_columns=np.array([0, 1, 2]),
        knot_counts=np.array([100, 1, 3]),
        knots=np.concatenate(knots).astype(stored),
        level_columns=np.array([3, 3]),
        level_counts=np.array([5, 5]),
        lanes=np.array([[1, 0.9, 0.5, 0], [0.1, 0.3, 1, 1]], stored),
    )
    net = Network([4, *hidden, 2], "tanh", random_state=0, dtype=dtype, embedding=embedding)
    rng = np.random.default_rng(0)
    parameters = net.state.parameters
    parameters.curves[:] = 0.3 * rng.normal(size=parameters.curves.shape)
    parameters.levels[:] = rng.normal(size=parameters.levels.shape)
    parameters.gates[:] = rng.normal(size=parameters.gates.shape)
    X, y = problem(net.sizes, 150)
    X[:, 3] = rng.integers(-1, 7, size=150)
    X[rng.random(X.shape) < 0.1] = np.nan
    return net, X, y


@pytest.mark.parametrize("hidden", [(), (17,)])
def test_embedding_matches_numpy_and_finite_differences(hidden):
    net, X, y = embedded_network("float64", hidden)
    assert_close([net.forward(X)], [net.trace(X, y).z[-1]], 1e-12)
    _, gradient = net.evaluator.loss_and_gradient(prepare(net.architecture, X, y))
    for block, expected in zip(net.state.parameters.blocks, gradient.blocks, strict=True):
        direction = np.random.default_rng(1).normal(size=block.shape)
        block += 1e-6 * direction
        above = net.loss(X, y)
        block -= 2e-6 * direction
        assert np.sum(expected * direction) == pytest.approx((above - net.loss(X, y)) / 2e-6, abs=1e-6)
        block += 1e-6 * direction


def test_input_gradient_through_an_embedding_matches_finite_differences():
    net, X, _ = embedded_network("float64")
    X = X.astype(np.float64)
    for column in range(3):
        step = 1e-7 * (np.arange(4) == column)
        expected = (net.predict(X + step) - net.predict(X - step)) / 2e-7
        np.testing.assert_allclose(net.input_gradient(X)[:, :, column], expected, atol=1e-5)


@pytest.mark.parametrize("batch_size", [3, 50, 1000])
@pytest.mark.parametrize(
    "kind", ["narrow", "wide", "long", "sparse", "embedded", pytest.param("bfloat16", marks=NEEDS_BFLOAT16)]
)
def test_every_thread_count_gives_the_same_bits(kind, batch_size, monkeypatch):
    results = []
    for n_threads, alone in ((1, False), (2, False), (3, False), (5, False), (3, True)):
        monkeypatch.setattr(Race, "record", lambda race, *_, alone=alone: setattr(race, "choice", alone))
        if kind == "embedded":
            net, X, y = embedded_network("float32")
        else:
            sizes = [210, 200, 200, 9] if kind in ("wide", "bfloat16") else [9, 40, 2]
            sizes = [1001, 33, 2] if kind == "long" else sizes
            net = Network(sizes, "silu", random_state=0, dtype=kind if kind == "bfloat16" else "float32")
            X, y = problem(net.sizes, 7 * batch_size // 3)
        X = scipy.sparse.csr_array(X) if kind == "sparse" else X
        losses = train(net, X, y, Settings(Adam(), batch_size, l2=1e-3, dropout=0.2, averaging=5), n_threads)
        results.append((losses, net.state.parameters.flat.tobytes()))
    assert all(result == results[0] for result in results)


def test_dropout_drops_the_asked_share_and_keeps_the_expected_gradient():
    net = Network([1, 4000, 1], "identity", random_state=0)
    net.weights[0], net.weights[1] = 1.0, 0.0
    net.fit([[1.0]], [0.5], SGD(1.0), epochs=1, dropout=0.3)
    seen = net.weights[1][0]
    assert np.mean(seen == 0) == pytest.approx(0.3, abs=0.025)
    np.testing.assert_allclose(seen[seen != 0], 1 / 0.7, rtol=1e-6)
    assert abs(np.corrcoef(seen[1:], seen[:-1])[0, 1]) < 0.06


def test_gate_penalty_closes_the_gates_of_useless_inputs():
    none = np.zeros(0, np.int64)
    embedding = Embedding(
        np.arange(6), none, none, np.zeros(0, np.float32), none, none, np.ones((2, 4), np.float32)
    )
    net = Network([6, 16, 1], "silu", random_state=0, embedding=embedding)
    X, _ = problem(net.sizes, 2000)
    train(net, X, X[:, 0], Settings(Adam(0.01, schedule="cosine"), gates=Pace(5, shrink=0.3)), 1, 10)
    gates = np.abs(net.state.parameters.gates)
    assert gates[1:].max() < 0.1 * gates[0]


def test_averaged_weights_are_the_moving_average_of_the_plain_ones():
    plain, averaged = (Network([3, 5, 1], random_state=0, dtype="float64") for _ in range(2))
    X, y = problem(plain.sizes, 20)
    expected = 0
    for step in range(1, 61):
        train(plain, X, y, Settings(SGD(0.05), None), 1, 1)
        expected += (plain.weights[0] - expected) / np.clip(step / 10, 1, 4)
    train(averaged, X, y, Settings(SGD(0.05), None, averaging=4), 1, 60)
    np.testing.assert_allclose(averaged.weights[0], expected, atol=1e-12)


def rounded_to_bfloat16(x):
    bits = np.ascontiguousarray(x, np.float32).view(np.uint32)
    return ((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000).view(np.float32).astype(np.float64)


def bfloat16_step(layers, X, y, rate):
    """One step of descent on a tanh network's squared error, with the hidden products' operands rounded."""
    *hidden, last = layers
    inputs = [np.column_stack([X, np.ones(len(X))])]
    for layer in hidden:
        z = rounded_to_bfloat16(inputs[-1]) @ rounded_to_bfloat16(layer).T
        inputs.append(np.column_stack([np.tanh(z), np.ones(len(X))]))
    delta, stepped = 2 * (inputs[-1] @ last.T - y) / len(X), []
    for layer, below in zip(layers[::-1], inputs[::-1], strict=True):
        rounded = np.asarray if layer is last else rounded_to_bfloat16
        stepped.insert(0, layer - rate * rounded(delta).T @ rounded(below))
        delta = (rounded(delta) @ rounded(layer) * (1 - below**2))[:, :-1]
    return stepped


@NEEDS_BFLOAT16
@settings(max_examples=40, derandomize=True, deadline=None)
@given(sizes=st.lists(WIDTHS, min_size=3, max_size=4), batch_size=st.sampled_from([2, 7, 33, 64, 601]))
def test_bfloat16_steps_match_numpy_on_rounded_operands(sizes, batch_size):
    net = Network(sizes, "tanh", random_state=0, dtype="bfloat16")
    X, y = problem(sizes, batch_size + (batch_size // 2 | 1))
    before = expected = [layer.astype(np.float64) for layer in net.state.parameters.layers]
    for rows in (slice(batch_size), slice(batch_size, None)):
        expected = bfloat16_step(expected, X[rows], y[rows], 0.01)
    net.fit(X, y, SGD(0.01), batch_size, 1, shuffle=False)
    for start, got, wanted in zip(before, net.state.parameters.layers, expected, strict=True):
        # An operand near a tie may round the other way, so the errors are judged together.
        assert np.linalg.norm(got - wanted) < 1e-3 * np.linalg.norm(wanted - start) + 1e-6


@NEEDS_BFLOAT16
def test_bfloat16_reaches_the_loss_of_float32():
    losses = []
    for dtype in ("float32", "bfloat16"):
        net, X, y = embedded_network(dtype, (40, 40))
        losses.append(net.fit(X, y, epochs=5).loss[-1])
    assert 0 < abs(losses[1] / losses[0] - 1) < 0.02


def test_bfloat16_predicts_anywhere_and_says_where_it_cannot_train(monkeypatch):
    monkeypatch.setattr(programs, "host", lambda: host()._replace(features=""))
    net, twin = (Network([3, 20, 1], random_state=0, dtype=dtype) for dtype in ("bfloat16", "float32"))
    X, y = problem(net.sizes, 50)
    with pytest.raises(ValueError, match=r"bfloat16 needs a processor with .* use float32"):
        net.fit(X, y)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(net)).predict(X), twin.predict(X))


@pytest.mark.parametrize("n_threads", [1, 3])
@pytest.mark.parametrize("batch_size", [2, 600])
def test_a_lazy_step_is_adam_on_the_columns_of_its_batch(batch_size, n_threads):
    net, twin = (Network([200, 17, 1], "tanh", random_state=0, dtype="float64") for _ in range(2))
    X, y = problem(net.sizes, 4 * batch_size)
    X[np.random.default_rng(1).random(X.shape) > 0.5 / batch_size] = 0
    train(net, scipy.sparse.csr_array(X), y, Settings(Adam(), batch_size, False, lazy_from=200), n_threads, 1)

    parameters = [*twin.weights, *twin.biases]
    memories = [np.zeros((2, *theta.shape)) for theta in parameters]
    for step, (rows, targets) in enumerate(zip(np.split(X, 4), np.split(y, 4), strict=True), 1):
        dW, db = reference_gradients(twin, rows, targets)
        for theta, gradient, memory in zip(parameters, dW + db, memories, strict=True):
            part = np.s_[..., rows.any(axis=0)] if theta is parameters[0] else ...
            moments, optimizer = memory[part], Adam(beta1=0) if theta.shape[0] == 17 else Adam()
            theta[part] -= 1e-3 * textbook_step(optimizer, gradient[part], moments, step)
            memory[part] = moments
    assert_close([*net.weights, *net.biases], parameters, 1e-8)


def test_short_tables_of_any_length_share_a_program():
    net = Network([3, 5, 1], random_state=0, dtype="float64")
    X, y = problem(net.sizes, 60)
    used = set()
    for n_rows in (60, 9, 33):
        expected = net.weights[0] - 0.1 * reference_gradients(net, X[:n_rows], y[:n_rows])[0][0]
        net.fit(X[:n_rows], y[:n_rows], SGD(0.1), 1000, 1)
        np.testing.assert_allclose(net.weights[0], expected, atol=1e-12)
        used.add(net.trainer._program)
    assert len(used) == 1


@pytest.mark.parametrize("n_outputs", [1, 3, 16, 17, 70])
def test_a_row_gets_the_same_bits_alone_and_in_a_table(n_outputs):
    net = Network([21, 33, n_outputs], "silu", random_state=0)
    X, _ = problem(net.sizes, 300)
    for rows in (slice(5, 6), slice(280, 296)):
        np.testing.assert_array_equal(net.predict(X[rows]), net.predict(X)[rows])


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_curves_with_any_number_of_knots_match_numpy(dtype):
    rng, counts, none = np.random.default_rng(0), np.arange(1, 256), np.zeros(0, np.int64)
    knots = np.concatenate([np.sort(rng.choice(300, count, replace=False)) for count in counts]).astype(dtype)
    embedding = Embedding(none, 0 * counts, counts, knots, none, none, np.full((2, 4), 0.5, dtype))
    net = Network([1, 3], random_state=0, dtype=dtype, embedding=embedding)
    net.state.parameters.curves[:] = rng.normal(size=net.state.parameters.curves.shape)
    X = np.append(np.arange(-1, 301, 0.5), [np.nan, np.inf, -np.inf])[:, None]
    assert_close([net.forward(X)], [net.trace(X, np.zeros((len(X), 3))).z[-1]], TOLERANCE[dtype])
