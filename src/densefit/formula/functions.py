"""Stable building blocks for formulas. Each works on arrays and under tracing alike."""

from typing import Any, TypeAlias

import numpy as np

from densefit.formula.primitives import PRIMITIVES
from densefit.formula.tracing import Node, apply

Array: TypeAlias = Any
"""A NumPy array, or the node that stands for one while a formula is traced."""


def _primitive(operation: str, x: Array) -> Array:
    return apply(operation, x) if isinstance(x, Node) else PRIMITIVES[operation].value(x)


def detach(x: Array) -> Array:
    """The value of `x`, through which no gradient flows."""
    return _primitive("detach", x)


def sigmoid(x: Array) -> Array:
    """1 / (1 + exp(-x))."""
    return _primitive("expit", x)


def softplus(x: Array) -> Array:
    """log(1 + exp(x))."""
    return np.logaddexp(x, 0.0)


def logsumexp(x: Array) -> Array:
    """log(sum(exp(x))) over the last axis, which is kept."""
    top = detach(np.max(x, axis=-1, keepdims=True))
    return top + np.log(np.sum(np.exp(x - top), axis=-1, keepdims=True))


def bounded_exp(x: Array, limit: float = 40.0) -> Array:
    """exp(x) up to `limit` and its tangent beyond, so that value and slope stay finite in float32."""
    below = np.minimum(x, limit)
    return np.exp(below) * (1 + np.where(x < limit, 0.0, x - limit))
