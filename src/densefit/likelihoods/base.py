"""What every likelihood provides, and how its formulas meet a network's raw outputs."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np

from densefit.formula import Array

Heads: TypeAlias = Sequence[Array]


class Layout(NamedTuple):
    """Raw outputs and targets, cut into blocks of `width` columns each."""

    width: int
    n_heads: int
    """Blocks of raw outputs."""
    n_target_blocks: int = 1
    n_shared_heads: int = 0
    """How many of the last heads are learned once for all rows."""

    @property
    def n_outputs(self) -> int:
        return self.width * self.n_heads

    @property
    def n_row_outputs(self) -> int:
        return self.width * (self.n_heads - self.n_shared_heads)

    def blocks(self, columns: np.ndarray) -> list[np.ndarray]:
        return [columns[..., start : start + self.width] for start in range(0, columns.shape[-1], self.width)]


class Likelihood(ABC):
    """A family of distributions for the target, whose parameters a network predicts.

    Formulas take one array of shape (n_rows, n_targets) per head, and are written with NumPy's
    element-wise functions. They are differentiated and compiled, so they may not branch on values.
    """

    n_heads: ClassVar[int] = 1
    """Raw outputs per target."""
    extras: ClassVar[tuple[str, ...]] = ()
    """Per-row arrays that `loss` accepts by keyword: "exposure", "censored"."""
    cancels: ClassVar[bool] = False
    """Whether large terms of the loss cancel, so that it must be computed in float64."""
    scaling: ClassVar[Literal["shift", "scale", "none"]] = "none"
    """What the estimators may do to the target without leaving the family: centre and scale it, or only scale it."""
    log_link: ClassVar[bool] = False
    """Whether adding c to the first head multiplies the mean by exp(c)."""
    takes_labels: ClassVar[bool] = False
    """Whether a single column of class numbers may stand for one-hot targets."""

    @abstractmethod
    def loss(self, *y_and_heads: Array, **extras: Array) -> Array:
        """Each row's loss, per target or already summed over targets."""

    @abstractmethod
    def mean(self, *heads: Array, **unused: Array) -> Array:
        """What `predict` returns: one block of columns, or a sequence of blocks."""

    def layout(self, n_targets: int) -> Layout:
        """With several target blocks, `loss` gets `y` as a list of them."""
        return Layout(n_targets, self.n_heads)

    def supports(self, y: np.ndarray) -> np.ndarray | bool:
        """Which target values are possible."""
        return True

    support: ClassVar[str] = "finite numbers"
    """Words for the error that an impossible target gets."""

    def start(self, y: np.ndarray, weight: np.ndarray, exposure: np.ndarray | None, n_targets: int) -> Heads:
        """Heads of a good constant model, each broadcastable to a block's width.

        `y` and `exposure` are (n_rows, n_targets), or `y` is a column of class numbers; `weight` is a column.
        """
        return [0.0] * self.layout(n_targets).n_heads

    def in_units(self, scale: np.ndarray) -> "Likelihood":
        """The equivalent likelihood for `y / scale`. It differs only if a setting is in the target's units."""
        return self
