"""The record of a fit, and early stopping on it."""

import math
from dataclasses import dataclass, field

import numpy as np

from densefit.network.state import WORKING, State


@dataclass
class History:
    """Losses by epoch.

    Attributes:
        loss: The mean training loss, taken batch by batch before each update, without penalties.
        val_loss: The loss on the validation rows at the end of each epoch; empty if there are none.
    """

    loss: list[float] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)

    @property
    def best_epoch(self) -> int | None:
        """The index of the lowest validation loss."""
        return int(np.argmin(self.val_loss)) if self.val_loss else None


class BestWeights:
    """Remembers the weights that had the lowest validation loss."""

    def __init__(self, state: State) -> None:
        self.state, self.loss, self.n_worse = state, math.inf, 0
        self.weights = state.parameters.flat.copy()

    def observe(self, loss: float, slack: float = 0.0) -> None:
        """Later weights are preferred while their loss is within `slack` of the lowest."""
        self.n_worse += 1
        if loss < self.loss + slack:
            self.loss, self.n_worse = min(loss, self.loss), 0
            self.weights[:] = self.state.parameters.flat

    def restore(self) -> None:
        self.state.parameters.flat[:] = self.weights
        if WORKING in self.state.moments:
            self.state.moments[WORKING].flat[:] = self.weights
