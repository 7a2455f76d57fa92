"""Activation functions. Each is one NumPy formula; its derivative and machine code are derived from it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import scipy

from densefit.formula import Array, Graph, differentiate, sigmoid, softplus, symbols

Activation: TypeAlias = Callable[[Array], Array]


def identity(z: Array) -> Array:
    return z


def tanh(z: Array) -> Array:
    return np.tanh(z)


def relu(z: Array) -> Array:
    """max(z, 0), with slope 0 at 0."""
    return np.maximum(z, 0.0)


@dataclass(frozen=True)
class Softplus:
    """log(1 + exp(k z)) / k, which approaches ReLU as the sharpness `k` grows."""

    k: float = 1.0

    def __post_init__(self) -> None:
        if not 0 < self.k < math.inf:
            raise ValueError(f"softplus needs a positive sharpness k, got {self.k}")

    def __call__(self, z: Array) -> Array:
        return softplus(self.k * z) / self.k


@dataclass(frozen=True)
class ELU:
    """z where it is positive, and alpha (exp(z) - 1) elsewhere."""

    alpha: float = 1.0

    def __call__(self, z: Array) -> Array:
        return np.where(z > 0, z, self.alpha * np.expm1(np.minimum(z, 1.0)))


@dataclass(frozen=True)
class LeakyReLU:
    """z where it is positive, and `slope` times z elsewhere."""

    slope: float = 0.01

    def __call__(self, z: Array) -> Array:
        return np.where(z > 0, z, self.slope * z)


def selu(z: Array) -> Array:
    """The scaled ELU whose fixed point has mean 0 and variance 1."""
    return 1.0507009873554805 * ELU(1.6732632423543772)(z)


def gelu(z: Array) -> Array:
    """z times the standard normal distribution function of z."""
    return z * scipy.special.ndtr(z)


def silu(z: Array) -> Array:
    """z sigmoid(z)."""
    return z * sigmoid(z)


def mish(z: Array) -> Array:
    """z tanh(softplus(z)), in a form that takes one exponential."""
    e = np.exp(np.minimum(z, 20.0))
    return z * (e * (e + 2) / (e * (e + 2) + 2))


ACTIVATIONS: dict[str, Activation] = {
    "identity": identity,
    "sigmoid": sigmoid,
    "tanh": tanh,
    "relu": relu,
    "softplus": Softplus(),
    "elu": ELU(),
    "leaky_relu": LeakyReLU(),
    "selu": selu,
    "gelu": gelu,
    "silu": silu,
    "mish": mish,
}


def as_activation(choice: str | Activation) -> Activation:
    if isinstance(choice, str) and choice in ACTIVATIONS:
        return ACTIVATIONS[choice]
    if not callable(choice) or isinstance(choice, type):
        raise ValueError(f"activation must be a function or one of {', '.join(ACTIVATIONS)}; got {choice!r}")
    return choice


def value_and_slope(activation: Activation) -> Graph:
    """The graph from z to (h, dh/dz)."""
    (z,) = symbols([False])
    h = activation(z)
    return Graph.of([h, *differentiate(h, [z])])
