"""A network as ONNX nodes: its embedding, its layers and its likelihood's mean."""

import os
from typing import Any

import numpy as np

from densefit.formula.approximations import lower
from densefit.network import graphs
from densefit.network.embedding import Embedding
from densefit.network.state import State
from densefit.onnx_graph import NATIVE, ROWS, Builder, print_formula, print_graph


def write_onnx(state: State, path: str | os.PathLike[str]) -> None:
    """Write `Network.predict`, from the input "X" to the output "prediction"."""
    architecture, builder = state.architecture, Builder(["X"])
    features = builder.input("X", architecture.dtype, [ROWS, architecture.sizes[0]])
    mean = print_mean(builder, state, features)
    builder.output("prediction", mean, architecture.dtype, [ROWS, architecture.sizes[-1]])
    builder.write(path)


def print_mean(builder: Builder, state: State, features: str) -> str:
    """From features to the predicted mean, both in the network's dtype."""
    architecture = state.architecture
    mean = graphs.mean_graph(architecture.likelihood, architecture.layout)
    # ONNX Runtime's Sigmoid is good enough for a hidden unit, but rounds a small probability to zero.
    mean = lower(mean, architecture.dtype, NATIVE - {"expit"})
    used = {0, *(int(step.value) for step in mean.steps if step.operation == "input")}
    hidden, last = _print_hidden(builder, state, features)
    layers = np.split(last, architecture.layout.n_heads)[: max(used) + 1]
    heads = [_print_layer(builder, hidden, layer) if i in used else "" for i, layer in enumerate(layers)]
    return builder.side_by_side(print_graph(builder, mean, architecture.dtype, *heads))


def _print_hidden(builder: Builder, state: State, features: str) -> tuple[str, np.ndarray]:
    """What the last layer takes, and that layer's weights and bias."""
    architecture, parameters = state.architecture, state.parameters
    layers, h = list(parameters.layers), features
    if architecture.embedding:
        h = _print_embedding(builder, state, architecture.embedding, features)
        layers[0] = layers[0].copy()
        layers[0][:, :-1] *= parameters.gates
    for layer, activation in zip(layers[:-1], architecture.activations, strict=True):
        h = print_formula(builder, activation, architecture.dtype, _print_layer(builder, h, layer))
    return h, layers[-1]


def _print_layer(builder: Builder, h: str, layer: np.ndarray) -> str:
    return builder.op("Gemm", h, layer[:, :-1], layer[:, -1], transB=1)


def _print_embedding(builder: Builder, state: State, embedding: Embedding, features: str) -> str:
    """The first layer's inputs before their gates. The number of nodes does not depend on the columns."""
    parameters, dtype, width = state.parameters, state.architecture.dtype, state.architecture.sizes[0]
    parts = []
    if len(embedding.direct):
        direct = builder.columns(features, width, embedding.direct)
        parts.append(print_formula(builder, lambda x: np.where(np.isnan(x), 0.0, x), dtype, direct))
    if len(embedding.curve_columns):
        table = embedding.curve_values(parameters.curves.astype(np.float64)).astype(dtype)
        numbers = builder.columns(features, width, embedding.curve_columns)
        parts.append(builder.op("Flatten", _print_curves(builder, embedding, table, numbers)))
    if len(embedding.level_columns):
        columns, firsts, counts = embedding.levels.layout.T
        codes = print_formula(
            builder, _inside, dtype, builder.columns(features, width, columns), 0, counts - 1
        )
        rows = builder.op("Add", builder.cast(codes, np.int64), firsts)
        parts.append(builder.op("Flatten", builder.op("Gather", parameters.levels, rows)))
    return builder.side_by_side(parts)


def _inside(x: Any, lowest: Any, highest: Any) -> Any:
    """A NaN lands on the lowest value too, so no index can leave its table."""
    return np.minimum(np.where(x > lowest, x, lowest), highest)


def _print_curves(builder: Builder, embedding: Embedding, table: np.ndarray, numbers: str) -> str:
    """Each curve at its column's number, shaped (n_rows, n_curves, SLOT_WIDTH)."""
    op, dtype, search = builder.op, table.dtype, embedding.search
    _, firsts, counts = embedding.curves.layout.T.astype(np.int32)
    x = print_formula(builder, _inside, dtype, numbers, *search.knots[[firsts, firsts + counts - 1]])
    knots, values, shape = builder.constant(search.knots), builder.constant(table), op("Shape", x)

    def at(vector: Any, rows: str) -> str:
        # For single numbers, this is several times faster than Gather.
        picked = op("GatherElements", vector, op("Reshape", rows, np.array([-1], np.int64)))
        return op("Reshape", picked, shape, allowzero=1)

    # A binary search of all curves at once, for the last knot at or below x.
    rows, remaining = op("Expand", firsts, shape), counts
    while (half := remaining // 2).any():
        is_beyond = op("LessOrEqual", at(knots, op("Add", rows, half)), x)
        rows = op("Add", rows, op("Mul", builder.cast(is_beyond, np.int32), half))
        remaining = remaining - half
    fraction = op("Mul", op("Sub", x, at(knots, rows)), at(search.inverse_gaps, rows))
    rows = op("Add", rows, op("Mul", builder.cast(op("IsNaN", numbers), np.int32), counts))
    below, above = op("Gather", values, rows), op("Gather", values, op("Add", rows, np.int32(1)))
    fraction = op("Unsqueeze", fraction, np.array([2], np.int64))
    return op("Add", below, op("Mul", op("Sub", above, below), fraction))
