"""Seeds and starting weights."""

import functools
from typing import Any

import numpy as np

from densefit.formula import Graph
from densefit.network.state import State


def as_seed(random_state: Any) -> int:
    """A whole number from None, a number, or one of NumPy's generators."""
    if isinstance(random_state, int | np.integer) and random_state >= 0:
        return int(random_state)
    if random_state is None or isinstance(random_state, np.random.Generator | np.random.RandomState):
        return int.from_bytes((random_state or np.random.default_rng()).bytes(4), "little")
    raise ValueError(
        f"random_state must be None, a whole number from 0, or a NumPy generator; got {random_state!r}"
    )


@functools.lru_cache(maxsize=64)
def _variance_gain(value_and_slope: Graph) -> float:
    """1 / E[slope(z)^2] for standard normal z, which keeps the gradient's size from layer to layer.

    It is 2 for ReLU (He's rule) and 1 for the identity (LeCun's), and serves a user's own function too.
    """
    z, weights = np.polynomial.hermite_e.hermegauss(32)
    mean_square = np.average(np.nan_to_num(value_and_slope.evaluate(z)[1]) ** 2, weights=weights)
    return float(1 / np.clip(mean_square, 1 / 16, 1e4))


def initialise(state: State) -> None:
    """Uniform weights of variance gain / n_inputs, zero biases, and open gates."""
    architecture, generator = state.architecture, np.random.default_rng(state.seed)
    gains = [*map(_variance_gain, architecture.activation_graphs), 1.0]
    for weights, gain in zip(state.parameters.weights, gains, strict=True):
        # Drawn in storage order and in float32, so that every precision starts from the same weights.
        stored = weights if weights is state.parameters.weights[-1] else weights.T
        draws = generator.random(stored.shape, np.float32)
        draws -= 0.5
        draws *= np.float32(np.sqrt(12 * gain / max(weights.shape[1], 1)))
        stored[:] = draws
    if architecture.embedding:
        state.parameters.gates[:] = 1
