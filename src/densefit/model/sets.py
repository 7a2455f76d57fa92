"""Conformal sets of classes: all whose probability reaches a bar that held-out rows set."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from densefit.distributions.base import check_coverage
from densefit.model.checks import checked_array, require
from densefit.model.targets import Classes

_MOST_BARS = 500


@dataclass(frozen=True, eq=False)
class SetBars:
    """A new row's true class falls below `bars[k]`, and is not the likeliest, with chance `risks[k]`."""

    risks: np.ndarray
    bars: np.ndarray

    @classmethod
    def fit(cls, target: Classes, probabilities: np.ndarray, y: np.ndarray, weight: np.ndarray) -> "SetBars":
        truth = target.indicators(y)
        needed = np.where(truth & ~_predicted(target, probabilities), probabilities, 1.0).min(axis=1)
        order = np.argsort(needed)
        weight = weight[order, 0]
        # The new row counts as one more, which is what makes the bound hold for few rows.
        new_row = np.sum(weight**2) / weight.sum()
        risks = (np.cumsum(weight) - weight + new_row) / (weight.sum() + new_row)
        kept = np.unique(np.round(np.linspace(0, 1, _MOST_BARS) ** 2 * (len(order) - 1)).astype(int))
        return cls(risks[kept], needed[order][kept])

    def sets(self, target: Classes, probabilities: np.ndarray, coverage: float) -> np.ndarray:
        check_coverage(coverage)
        n_allowed = np.searchsorted(self.risks, 1 - coverage + 1e-12, side="right")
        bar = self.bars[n_allowed - 1] if n_allowed else 0.0
        return (probabilities >= bar) | _predicted(target, probabilities)

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "SetBars":
        risks = checked_array("the sets' risks", state["risks"], (None,))
        bars = checked_array("the sets' bars", state["bars"], risks.shape)
        require((np.diff(risks) >= 0) & (np.diff(bars) >= 0), "the sets' bars must be in order")
        return cls(risks, bars)


def _predicted(target: Classes, probabilities: np.ndarray) -> np.ndarray:
    if target.multilabel:
        return probabilities > 0.5
    return probabilities.argmax(axis=1)[:, None] == np.arange(probabilities.shape[1])
