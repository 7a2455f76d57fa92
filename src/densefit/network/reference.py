"""Backpropagation in NumPy float64, from the formulas that the compiled step uses. It is meant to be read."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from densefit.formula import Graph, differentiate, symbols
from densefit.network import graphs
from densefit.network.dataset import Dataset
from densefit.network.state import State


@dataclass(frozen=True)
class Trace:
    """One forward and backward pass. Each list has an array of shape (n_rows, n_units) per layer.

    Attributes:
        inputs: What the first layer received.
        z: `h_below @ W.T + b`.
        h: The activation of `z`; for the last layer, `z` itself.
        dz: The derivative of `loss` by `z`, so that `dz[l].T @ h[l - 1]` is the gradient of `weights[l]`.
        loss: The mean loss per row.
    """

    inputs: np.ndarray
    z: list[np.ndarray]
    h: list[np.ndarray]
    dz: list[np.ndarray]
    loss: float


class _Pass:
    def __init__(self, state: State, X: Any) -> None:
        architecture, parameters = state.architecture, state.parameters
        self.layers = [layer.astype(np.float64) for layer in parameters.layers]
        self.inputs = X.astype(np.float64)
        if architecture.embedding:
            values, slopes = architecture.embedding.evaluate(
                self.inputs, parameters.curves, parameters.levels
            )
            self.inputs, self.input_slopes = values * parameters.gates, slopes * parameters.gates
        self.z: list[np.ndarray] = []
        self.h: list[np.ndarray] = []
        self.slopes: list[np.ndarray] = []
        h = self.inputs
        for layer, activation in zip(self.layers, [*architecture.activation_graphs, None], strict=True):
            z = h @ layer[:, :-1].T + layer[:, -1]
            h, slope = activation.evaluate(z) if activation else (z, np.ones_like(z))
            self.z.append(z)
            self.h.append(h)
            self.slopes.append(slope)
        self.heads = architecture.layout.blocks(h)

    def backward(self, head_gradients: list[np.ndarray]) -> list[np.ndarray]:
        dz = [np.hstack([np.broadcast_to(gradient, self.heads[0].shape) for gradient in head_gradients])]
        for layer, slope in zip(self.layers[:0:-1], self.slopes[-2::-1], strict=True):
            dz.insert(0, dz[0] @ layer[:, :-1] * slope)
        return dz


def trace(state: State, data: Dataset) -> Trace:
    architecture, forward = state.architecture, _Pass(state, data.X)
    assert data.y is not None
    y = data.y.astype(np.float64)
    targets = [y, np.arange(architecture.sizes[-1])] if data.labels else architecture.layout.blocks(y)
    extras = [extra.astype(np.float64) for extra in data.extras.values()]
    weight = np.ones((1, 1)) if data.weight is None else data.weight
    graph = graphs.loss_graph(architecture.likelihood, architecture.layout, data.form, with_gradient=True)
    losses, *gradients = graph.evaluate(*forward.heads, *targets, *extras, weight, np.array(1 / len(y)))
    return Trace(forward.inputs, forward.z, forward.h, forward.backward(gradients), float(losses.mean()))


def input_gradient(state: State, X: Any) -> np.ndarray:
    """The derivative of each predicted mean by each feature, shaped (n_rows, n_means, n_features)."""
    architecture, layout = state.architecture, state.architecture.layout
    *heads, chosen = symbols([True] * (layout.n_heads + 1))
    means = graphs.mean_graph(architecture.likelihood, layout).retrace(heads)
    slopes = [Graph.of(differentiate(mean * chosen, heads)) for mean in means]
    result = np.zeros((X.shape[0], len(means) * layout.width, X.shape[1]))
    block = max(1, 2**18 // max(architecture.widths))
    for start in range(0, X.shape[0], block):
        forward = _Pass(state, X[start : start + block])
        for column in range(result.shape[1]):
            graph, target = slopes[column // layout.width], column % layout.width
            dz = forward.backward(graph.evaluate(*forward.heads, np.eye(1, layout.width, target)))
            by_input = dz[0] @ forward.layers[0][:, :-1]
            into = result[start : start + block, column]
            if architecture.embedding:
                np.add.at(into.T, architecture.embedding.input_features, (by_input * forward.input_slopes).T)
            else:
                into[:] = by_input
    return result
