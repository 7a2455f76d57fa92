"""Traced formulas as ONNX nodes."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from densefit.formula import Graph, symbols
from densefit.formula.approximations import lower
from densefit.formula.graph import Step
from densefit.formula.primitives import REDUCTIONS
from densefit.onnx_graph.builder import Builder

_OPERATORS = {
    "add": "Add",
    "subtract": "Sub",
    "multiply": "Mul",
    "divide": "Div",
    "negative": "Neg",
    "absolute": "Abs",
    "sqrt": "Sqrt",
    "maximum": "Max",
    "minimum": "Min",
    "where": "Where",
    "exp": "Exp",
    "log": "Log",
    "tanh": "Tanh",
    "sin": "Sin",
    "cos": "Cos",
    "expit": "Sigmoid",
    "floor": "Floor",
    "rint": "Round",
    "sum": "ReduceSum",
    "max": "ReduceMax",
    "less": "Less",
    "less_equal": "LessOrEqual",
    "equal": "Equal",
    "logical_and": "And",
    "logical_or": "Or",
    "logical_not": "Not",
}

NATIVE = frozenset([*_OPERATORS, "expm1", "not_equal"])
"""The primitives that are printed as they are. The others are lowered to these first."""


class _Value(NamedTuple):
    tensor: Any
    """A name, or a constant."""
    full: bool
    """Whether it has the inputs' shape, which constants and reductions lack."""


def print_formula(builder: Builder, formula: Callable[..., Any], dtype: Any, *inputs: Any) -> str:
    """Trace an element-wise NumPy function, and apply it to tensors and constant arrays of `dtype`."""
    graph = Graph.of([formula(*symbols([False] * len(inputs)))])
    return print_graph(builder, graph, dtype, *inputs)[0]


def print_graph(builder: Builder, graph: Graph, dtype: Any, *inputs: Any) -> list[str]:
    """The graph's results for these inputs, each of them with the inputs' shape."""
    dtype = np.dtype(dtype)

    def constant(value: Any) -> np.ndarray:
        with np.errstate(over="ignore"):
            return np.asarray(value, dtype)

    def perform(step: Step, arguments: list[_Value]) -> _Value:
        if step.operation == "constant":
            return _Value(constant(step.value), False)
        full = step.operation not in REDUCTIONS and any(argument.full for argument in arguments)
        return _Value(_print_step(builder, step.operation, dtype, *(a.tensor for a in arguments)), full)

    values = [_Value(x if isinstance(x, str) else builder.constant(constant(x)), True) for x in inputs]
    return [
        tensor if full else builder.op("Expand", tensor, builder.op("Shape", inputs[0]))
        for tensor, full in lower(graph, dtype, NATIVE).interpret(values, perform)
    ]


def _print_step(builder: Builder, operation: str, dtype: np.dtype, *arguments: Any) -> str:
    if operation == "not_equal":
        return builder.op("Not", builder.op("Equal", *arguments))
    if operation == "expm1":
        # An identity that, unlike exp(x) - 1, keeps its digits near zero.
        return print_formula(builder, lambda x: np.tanh(0.5 * x) * (np.exp(x) + 1), dtype, *arguments)
    if operation in REDUCTIONS:
        return builder.op(_OPERATORS[operation], *arguments, np.array([1], np.int64))
    if operation == "maximum" and arguments[1] == 0:
        return builder.op("Relu", arguments[0])  # Runtimes fuse it with the product before it.
    return builder.op(_OPERATORS[operation], *arguments)
