"""One training job in densefit, JAX, PyTorch and scikit-learn: same starting weights, batches and Adam."""

import time
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from densefit import Adam, Network
from densefit.engine.memory import Slot, Span, aligned_zeros
from densefit.engine.random import choose_rows

RATE, N_EPOCHS = 1e-3, 8
# A library's threads spin for a while after its last call, and would take cores from the next timing.
PAUSE_SECONDS = 0.2


class Workload(NamedTuple):
    sizes: list[int]
    batch_size: int
    n_steps: int
    """In one epoch."""
    activation: str = "relu"
    likelihood: str = "squared_error"

    def network(self, dtype="float32"):
        return Network(self.sizes, self.activation, self.likelihood, random_state=0, dtype=dtype)

    @property
    def flops(self):
        """In one step's products: forward, the weights' gradient, and the gradient of all but the inputs."""
        layers = [weights.size for weights in self.network().weights]
        return 2 * self.batch_size * (3 * sum(layers) - layers[0])

    def data(self):
        """Normal features, and a noisy function of them that is brought into the likelihood's support."""
        rng, n_rows = np.random.default_rng(0), self.batch_size * self.n_steps
        X = rng.standard_normal((n_rows, self.sizes[0]), np.float32)
        mixing = rng.standard_normal((self.sizes[0], self.sizes[-1]), np.float32) / self.sizes[0] ** 0.5
        signal = np.sin(X @ mixing) + 0.5 * rng.standard_normal((n_rows, self.sizes[-1]), np.float32)
        if self.likelihood == "categorical":
            return X, signal.argmax(axis=1)
        supports = self.network().likelihood.supports
        choices = (signal, np.exp(signal), np.floor(np.exp(signal)), 1 / (1 + np.exp(-signal)), signal > 0)
        return X, next(y for y in (c.astype(np.float32) for c in choices) if np.all(supports(y)))


class Result(NamedTuple):
    microseconds: float
    """Per step, in the fastest epoch."""
    loss: float
    """The mean over the last epoch's batches."""


def _orders(workload):
    """The batches of rows that densefit visits in each epoch, so that every library's losses can agree."""
    state, n_rows = workload.network().state, workload.n_steps * workload.batch_size
    for state.epoch in range(N_EPOCHS):
        order, rows = aligned_zeros(n_rows, np.int32), Span(0, n_rows)
        choose_rows(order, rows, rows, np.array([state.epoch_key]), rows, Slot(np.int32)).run()
        yield order.reshape(workload.n_steps, -1)


def _timed(workload, epoch):
    """`epoch(order)` trains on the batches of rows in `order`, which is drawn outside the timing."""
    seconds = []
    time.sleep(PAUSE_SECONDS)
    for order in _orders(workload):
        start = time.perf_counter()
        loss = float(epoch(order))
        seconds.append(time.perf_counter() - start)
    return Result(1e6 * min(seconds) / workload.n_steps, loss)


def with_densefit(workload, dtype="float32", n_jobs=None):
    network, data, ends = workload.network(dtype), workload.data(), []
    time.sleep(PAUSE_SECONDS)
    history = network.fit(
        *(*data, Adam(RATE), workload.batch_size, N_EPOCHS),
        n_jobs=n_jobs,
        callback=lambda *_: ends.append(time.perf_counter()),
    )
    return Result(1e6 * np.diff(ends).min() / workload.n_steps, history.loss[-1])


def with_jax(workload, dtype="float32"):
    import jax
    import jax.numpy as jnp

    def gaussian(f, y):
        mean, log_sigma = jnp.split(f, 2, axis=1)
        return 0.5 * ((y - mean) * jnp.exp(-log_sigma)) ** 2 + log_sigma + 0.5 * np.log(2 * np.pi)

    loss_of = {
        "squared_error": lambda f, y: (f - y) ** 2,
        "absolute_error": lambda f, y: jnp.abs(f - y),
        "gaussian": gaussian,
        "bernoulli": lambda f, y: jax.nn.softplus(f) - y * f,
        "categorical": lambda f, y: -jnp.take_along_axis(jax.nn.log_softmax(f), y[:, None], axis=1),
        "poisson": lambda f, y: jnp.exp(f) - y * f + jax.scipy.special.gammaln(y + 1),
    }[workload.likelihood]
    special = {"gelu": lambda z: jax.nn.gelu(z, approximate=False)}
    activation = special.get(workload.activation) or getattr(jax.nn, workload.activation)

    def mean_loss(layers, h, y):
        for weights, biases in layers[:-1]:
            h = activation(h.astype(dtype) @ weights.astype(dtype) + biases.astype(dtype))
        return loss_of(h.astype("float32") @ layers[-1][0] + layers[-1][1], y).sum() / len(y)

    def scan(state, X, y, order):
        def step(state, rows):
            layers, mean, square, count = state
            loss, gradient = jax.value_and_grad(mean_loss)(layers, X[rows], y[rows])
            mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, gradient)
            square = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, square, gradient)
            rate, boost = RATE / (1 - 0.9 ** (count + 1)), 1 / (1 - 0.999 ** (count + 1))
            layers = jax.tree.map(
                lambda w, m, v: w - rate * m / (jnp.sqrt(boost * v) + 1e-8), layers, mean, square
            )
            return (layers, mean, square, count + 1), loss

        state, losses = jax.lax.scan(step, state, order)
        return state, losses.mean()

    network, data = workload.network(), [jnp.asarray(array) for array in workload.data()]
    layers = [(jnp.array(w.T), jnp.array(b)) for w, b in zip(network.weights, network.biases, strict=True)]
    state = (layers, *(jax.tree.map(jnp.zeros_like, layers) for _ in range(2)), jnp.float32(0))
    compiled = jax.jit(scan, donate_argnums=0)

    def epoch(order):
        nonlocal state
        state, loss = compiled(state, *data, order)
        return loss

    return _timed(workload, epoch)


def with_torch(workload, dtype="float32"):
    """ReLU and squared error, eagerly, with the fused Adam."""
    import torch

    network, (X, y) = workload.network(), map(torch.from_numpy, workload.data())
    *hidden, last = layers = [torch.nn.Linear(*pair) for pair in pairwise(workload.sizes)]
    for layer, weights, biases in zip(layers, network.weights, network.biases, strict=True):
        layer.load_state_dict({"weight": torch.tensor(weights), "bias": torch.tensor(biases)})
    optimizer = torch.optim.Adam(torch.nn.ModuleList(layers).parameters(), RATE, fused=True)
    # Denormals slow Adam. JAX and densefit flush them by default.
    torch.set_flush_denormal(True)

    def epoch(order):
        total = 0.0
        for rows in torch.from_numpy(order):
            h = X[rows]
            with torch.autocast("cpu", torch.bfloat16, enabled=dtype == "bfloat16"):
                for layer in hidden:
                    h = layer(h).relu_()
            loss = torch.nn.functional.mse_loss(last(h.float()), y[rows])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        return total / len(order)

    result = _timed(workload, epoch)
    torch.set_flush_denormal(False)
    return result


def with_scikit_learn(workload):
    """ReLU and squared error. It reports half of the squared error."""
    from sklearn.neural_network import MLPRegressor

    network, (X, y) = workload.network(), workload.data()
    model = MLPRegressor(
        hidden_layer_sizes=workload.sizes[1:-1], alpha=0, batch_size=workload.batch_size, shuffle=False
    )
    model.partial_fit(X[: workload.batch_size], y[: workload.batch_size, 0])
    starts = [*(weights.T for weights in network.weights), *network.biases]
    for own, start in zip([*model.coefs_, *model.intercepts_], starts, strict=True):
        own[...] = start
    return _timed(workload, lambda order: 2 * model.partial_fit(X[order.ravel()], y[order.ravel(), 0]).loss_)
