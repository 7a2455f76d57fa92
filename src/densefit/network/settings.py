"""How to train: the choices that stay fixed during a fit, and the numbers they give at each step."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from densefit.arguments import check_count, check_range
from densefit.formula import Array
from densefit.network.dataset import Dataset
from densefit.network.state import WORKING
from densefit.optimizers import Adam, Optimizer

EMBEDDING_PARTS = ("gates", "curves", "levels")


class Pace(NamedTuple):
    """How one part of an embedding learns."""

    rate: float = 1.0
    """Its learning rate, relative to the layers'."""
    decay: float = 0.0
    shrink: float = 0.0
    """A proximal L1 penalty: each step moves a value this many times its learning rate towards zero."""


@dataclass(frozen=True)
class Settings:
    """The objective is the weighted mean loss plus `l1 * sum|W| + l2 * sum(W**2)`."""

    optimizer: Optimizer = field(default_factory=Adam)
    batch_size: int | None = 32
    """None is the whole table."""
    shuffle: bool = True
    l1: float = 0.0
    l2: float = 0.0
    l2_over_batch: float = 0.0
    """A further L2 penalty that is divided by the rows in each batch."""
    dropout: float = 0.0
    averaging: float = 0.0
    """If positive, the network's weights are a moving average over about this many steps."""
    lazy_from: float = math.inf
    """With this many sparse columns, a step leaves the first hidden layer's weights alone unless their column
    is in its batch. That layer then follows `Optimizer.lazy_coefficients`, and is not averaged."""
    gates: Pace = field(default_factory=Pace)
    curves: Pace = field(default_factory=Pace)
    levels: Pace = field(default_factory=Pace)

    def __post_init__(self) -> None:
        if not isinstance(self.optimizer, Optimizer):
            raise TypeError(f"optimizer must be an SGD, Adam or AdamW object, got {self.optimizer!r}")
        if self.batch_size is not None:
            check_count("batch_size", self.batch_size)
        for name in ("l1", "l2", "l2_over_batch", "averaging"):
            check_range(name, getattr(self, name))
        check_range("dropout", self.dropout, below=1)

    @property
    def moments(self) -> tuple[str, ...]:
        return (*self.optimizer.moments, *([WORKING] if self.averaging else []))

    def coefficients(
        self, step: np.ndarray, progress: np.ndarray, n_rows: np.ndarray, data: Dataset, embedded: bool
    ) -> dict[str, Array]:
        """What the compiled step reads at each of some steps. A term that is absent has no entry."""
        rate = self.optimizer.rate(progress)
        values = {
            "scale": 1 / (n_rows * data.mean_weight),
            "layer.rate": rate,
            **self.optimizer.coefficients(step),
        }
        sizes = {"layer.l1": self.l1, "layer.decay": self.optimizer.weight_decay}
        for part in EMBEDDING_PARTS if embedded else ():
            pace = getattr(self, part)
            values[f"{part}.rate"] = rate * pace.rate
            sizes |= {f"{part}.decay": pace.decay, f"{part}.shrink": pace.shrink}
        values |= {name: size for name, size in sizes.items() if size}
        if self.l2 or self.l2_over_batch:
            values["layer.l2"] = self.l2 + self.l2_over_batch / n_rows
        if self.dropout:
            values |= {"dropout": self.dropout, "dropout_boost": 1 / (1 - self.dropout)}
        if self.averaging:
            # Early on, the average covers the latest tenth of the steps, and so forgets the start.
            values["averaging"] = 1 / np.clip(step / 10, 1, max(self.averaging, 1))
        if data.X.shape[1] >= self.lazy_from and data.form.sparse:
            # An average that moved only with its column would keep a rare column's starting weights.
            lazy = self.optimizer.lazy_coefficients(step) | ({"averaging": 1.0} if self.averaging else {})
            values |= {f"lazy.{name}": value for name, value in lazy.items()}
        return values
