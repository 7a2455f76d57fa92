"""Optimisers: immutable settings and one update formula each. Their state belongs to the network."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from densefit.arguments import check_range
from densefit.formula import Array

SCHEDULES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "constant": np.ones_like,
    "cosine": lambda progress: 0.5 + 0.5 * np.cos(np.pi * progress),
}


@dataclass(frozen=True)
class Optimizer(ABC):
    """A step is `theta -= rate * (direction + weight_decay * theta)`; biases do not decay.

    The rate rises linearly to `learning_rate` over the share `warmup` of a fit's steps, then follows
    `schedule`: "constant", or "cosine" down to zero.
    """

    learning_rate: float = 1e-3
    weight_decay: float = field(default=0.0, kw_only=True)
    schedule: str = field(default="constant", kw_only=True)
    warmup: float = field(default=0.0, kw_only=True)

    def __post_init__(self) -> None:
        check_range("learning_rate", self.learning_rate)
        check_range("weight_decay", self.weight_decay)
        check_range("warmup", self.warmup, below=1)
        if self.schedule not in SCHEDULES:
            raise ValueError(f"schedule must be one of {', '.join(SCHEDULES)}; got {self.schedule!r}")

    def rate(self, progress: np.ndarray) -> np.ndarray:
        """The learning rate when the share `progress` of the fit is done."""
        factor = SCHEDULES[self.schedule]((progress - self.warmup) / (1 - self.warmup))
        if self.warmup:
            factor = np.where(progress < self.warmup, progress / self.warmup, factor)
        return self.learning_rate * factor

    @property
    @abstractmethod
    def moments(self) -> tuple[str, ...]:
        """Names of the values that it remembers for each parameter."""

    @abstractmethod
    def coefficients(self, step: np.ndarray) -> dict[str, Array]:
        """The numbers that `direction` needs at each step, counted from 1."""

    def lazy_coefficients(self, step: np.ndarray) -> dict[str, Array]:
        """The same for parameters that are moved only at the steps where they have a gradient."""
        return self.coefficients(step)

    @staticmethod
    @abstractmethod
    def direction(gradient: Array, moments: list[Array], c: dict[str, Array]) -> tuple[Array, list[Array]]:
        """The direction to step against, and the new moments."""


@dataclass(frozen=True)
class SGD(Optimizer):
    """Gradient descent. With momentum, `v = momentum * v + gradient` is the direction."""

    learning_rate: float = 0.01
    momentum: float = 0.0
    nesterov: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("momentum", self.momentum, below=1)

    @property
    def moments(self) -> tuple[str, ...]:
        return ("velocity",) if self.momentum else ()

    def coefficients(self, step: np.ndarray) -> dict[str, Array]:
        return {"momentum": self.momentum, "nesterov": float(self.nesterov)}

    @staticmethod
    def direction(gradient: Array, moments: list[Array], c: dict[str, Array]) -> tuple[Array, list[Array]]:
        if not moments:
            return gradient, []
        velocity = c["momentum"] * moments[0] + gradient
        return np.where(c["nesterov"], c["momentum"] * velocity + gradient, velocity), [velocity]


def _filled(beta: float, step: np.ndarray) -> np.ndarray:
    """1 - beta**step. The power itself is slow once it underflows."""
    return -np.expm1(np.maximum(step * math.log(max(beta, 1e-30)), -50.0))


@dataclass(frozen=True)
class Adam(Optimizer):
    """Adam: the direction is `m / (sqrt(v) + epsilon)`, from bias-corrected moving averages."""

    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("beta1", self.beta1, below=1)
        check_range("beta2", self.beta2, below=1)
        check_range("epsilon", self.epsilon, low=1e-30)

    @property
    def moments(self) -> tuple[str, ...]:
        return ("mean", "square")

    def coefficients(self, step: np.ndarray) -> dict[str, Array]:
        # Both bias corrections are moved out of the per-parameter formula.
        root = np.sqrt(_filled(self.beta2, step))
        return {
            "mean_share": 1 - self.beta1,
            "square_share": 1 - self.beta2,
            "correction": root / _filled(self.beta1, step),
            "epsilon": self.epsilon * root,
        }

    def lazy_coefficients(self, step: np.ndarray) -> dict[str, Array]:
        # Momentum would spread a rare gradient over the following steps, which are skipped.
        return replace(self, beta1=0.0).coefficients(step)

    @staticmethod
    def direction(gradient: Array, moments: list[Array], c: dict[str, Array]) -> tuple[Array, list[Array]]:
        mean, square = moments
        mean = mean + c["mean_share"] * (gradient - mean)
        square = square + c["square_share"] * (gradient * gradient - square)
        return c["correction"] * mean / (np.sqrt(square) + c["epsilon"]), [mean, square]


@dataclass(frozen=True)
class AdamW(Adam):
    """Adam with decoupled weight decay, 0.01 unless another is given."""

    weight_decay: float = field(default=0.01, kw_only=True)
