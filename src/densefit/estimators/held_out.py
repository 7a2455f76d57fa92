"""Predictions for rows that their predictors never saw: the evidence for scores and calibration."""

from typing import NamedTuple

import numpy as np

from densefit.estimators.bagging import Part
from densefit.model import Model
from densefit.model.scores import Scores, finish_scores, score_totals


class HeldOut(NamedTuple):
    """In the order of the table's rows, in float64 and in the networks' units."""

    rows: np.ndarray
    outputs: np.ndarray
    """Raw outputs, shaped (n_judges, n_rows, n_outputs)."""
    y: np.ndarray
    weight: np.ndarray
    extras: dict[str, np.ndarray]
    part: np.ndarray
    """The number of each row's part."""

    @classmethod
    def of(cls, parts: list[Part]) -> "HeldOut":
        table = parts[0].data
        assert table.y is not None
        rows = np.concatenate([np.arange(len(p.data)) if p.data.rows is None else p.data.rows for p in parts])
        outputs = [[judge.held_outputs for judge in part.judges] for part in parts]
        order = np.argsort(rows, kind="stable")
        rows = rows[order]
        return cls(
            rows,
            np.concatenate(outputs, axis=1, dtype=np.float64)[:, order],
            table.y[rows].astype(np.float64),
            np.ones((len(rows), 1)) if table.weight is None else table.weight[rows].astype(np.float64),
            {name: values[rows].astype(np.float64) for name, values in table.extras.items()},
            np.repeat(np.arange(len(parts)), [len(part.data) for part in parts])[order],
        )

    @property
    def exposure(self) -> np.ndarray | None:
        return self.extras.get("exposure")

    @property
    def censored(self) -> np.ndarray:
        return np.broadcast_to(self.extras.get("censored", np.zeros(1)) > 0, self.y.shape)

    def positions(self, most: int) -> np.ndarray:
        """Of at most that many rows with weight, drawn at random."""
        weighty = np.flatnonzero(self.weight)
        return np.sort(
            np.random.default_rng(0).choice(weighty, min(max(most, 1), len(weighty)), replace=False)
        )

    def sample(self, most: int) -> "HeldOut":
        """The rows at `positions`, with weights whose mean is 1."""
        at = self.positions(most)
        extras, weight = {name: values[at] for name, values in self.extras.items()}, self.weight[at]
        return HeldOut(
            self.rows[at], self.outputs[:, at], self.y[at], weight / weight.mean(), extras, self.part[at]
        )

    def means(self, model: Model) -> np.ndarray:
        """The judges' average mean, with exposure, shaped (n_rows, n_targets)."""
        blocks = model.likelihood.mean(*model.members[0].architecture.layout.blocks(self.outputs))
        means = np.concatenate(blocks, axis=-1) if isinstance(blocks, list | tuple) else blocks
        return means.mean(axis=0) * self.extras.get("exposure", 1.0)

    def scores(self, model: Model, source: str, means: np.ndarray, constant: np.ndarray) -> Scores:
        """Censored rows are left out, since their targets are not known."""
        weight = self.weight * ~self.censored.any(axis=1, keepdims=True)
        totals = [
            score_totals(model.target, model.likelihood, self.y, predicted, weight)
            for predicted in (means, constant * self.extras.get("exposure", 1.0))
        ]
        total_weight = float(weight.sum()) or np.nan
        ours, baseline = (finish_scores(each, total_weight) for each in totals)
        return Scores(source, int(np.count_nonzero(weight)), ours, baseline)
