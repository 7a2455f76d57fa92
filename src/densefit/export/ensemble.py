"""The whole graph: inputs, features, the members' average, and the target's units or classes."""

import json
import os
from typing import Any

import numpy as np

from densefit.export.features import Inputs, print_features
from densefit.model import Classes, Model, Quantities
from densefit.network.export import print_mean
from densefit.onnx_graph import ROWS, Builder, print_formula

_SECOND_AXIS = np.array([1], np.int64)


def write_onnx(model: Model, path: str | os.PathLike[str]) -> None:
    """Write `Model.mean` as ONNX, with an input for each column that it reads."""
    builder = Builder(column.name for column in model.encoder.columns)
    inputs, target = Inputs(builder, model), model.target
    means = _print_means(builder, model, inputs)
    metadata: dict[str, Any] = {"inputs": inputs.kinds, "targets": target.names}
    if isinstance(target, Quantities):
        _output_quantities(builder, target, means)
    else:
        labels = _labels(target)
        _output_classes(builder, target, labels, means)
        metadata["classes"] = labels.tolist()
    builder.write(path, {key: json.dumps(value) for key, value in metadata.items()})


def _print_means(builder: Builder, model: Model, inputs: Inputs) -> str:
    """The members' average, in float64 so that a target's large offset costs no digits."""
    features = print_features(builder, model.encoder, inputs, model.members[0].architecture.dtype)
    each = [builder.cast(print_mean(builder, member.state, features), np.float64) for member in model.members]
    means = builder.op("Div", builder.op("Sum", *each), np.float64(len(each)))
    if model.exposure is None:
        return means
    exposure = inputs.numbers([model.exposure])
    # A graph cannot raise, so an exposure that `predict` refuses gives NaN.
    return print_formula(builder, lambda m, e: m * np.where(e >= 0, e, np.nan), np.float64, means, exposure)


def _output_quantities(builder: Builder, target: Quantities, means: str) -> None:
    values = builder.op("Add", builder.op("Mul", means, target.scale), target.center)
    if target.flat:
        values = builder.op("Squeeze", values, _SECOND_AXIS)
    builder.output("prediction", values, np.float64, [ROWS] if target.flat else [ROWS, target.size])


def _output_classes(builder: Builder, target: Classes, labels: np.ndarray, means: str) -> None:
    op = builder.op
    if target.multilabel:
        probabilities, width = means, target.size
        chosen = builder.cast(op("Greater", means, np.float64(0.5)), np.int64)
    else:
        if target.size == 1:
            probabilities = builder.side_by_side([op("Sub", np.float64(1), means), means])
        else:
            probabilities = op("Div", means, op("ReduceSum", means, _SECOND_AXIS))
        chosen, width = op("ArgMax", probabilities, axis=1, keepdims=0), len(labels)
    builder.output("probabilities", probabilities, np.float64, [ROWS, width])
    shape: list[Any] = [ROWS, width] if target.multilabel else [ROWS]
    builder.output("label", op("Gather", labels, chosen), labels.dtype, shape)


def _labels(target: Classes) -> np.ndarray:
    """The classes as numbers or booleans if they are such, and otherwise as text."""
    classes = np.array(target.classes.tolist()) if target.classes.dtype == object else target.classes
    return classes if classes.dtype.kind in "biuf" else classes.astype(str).astype(object)
