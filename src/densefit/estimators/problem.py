"""A training table, encoded once and shared by every member."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from densefit.estimators.knots import Grid
from densefit.estimators.schema import Schema
from densefit.model import Classes
from densefit.network.dataset import Dataset

_GRID_ROWS, _GRID_VALUES = 30_000, 3_000_000


@dataclass(eq=False)
class Problem:
    data: Dataset
    schema: Schema

    @cached_property
    def usable_rows(self) -> np.ndarray:
        return np.arange(len(self.data)) if self.data.weight is None else np.flatnonzero(self.data.weight)

    @cached_property
    def strata(self) -> np.ndarray | None:
        """Each row's class, to be spread evenly over folds."""
        assert self.data.y is not None
        return self.data.y[:, 0] if isinstance(self.schema.target, Classes) else None

    @cached_property
    def constant(self) -> np.ndarray:
        """The best constant mean, or rate, or probabilities, in the networks' units."""
        data = self.data
        assert data.y is not None
        weight = np.ones((len(data), 1)) if data.weight is None else data.weight.astype(np.float64)
        if data.labels:
            return np.bincount(data.y[:, 0].astype(int), weight[:, 0], self.schema.target.size) / weight.sum()
        return np.sum(data.y * weight, 0) / np.maximum(
            np.sum(data.extras.get("exposure", 1) * weight, 0), 1e-300
        )

    @cached_property
    def curved(self) -> np.ndarray:
        """The features that can have a curve: numbers with more than two values, or with gaps."""
        eligible = [
            not f.n_levels and (f.n_distinct > 2 or f.has_missing) for f in self.schema.encoder.features
        ]
        return np.flatnonzero(eligible)

    @cached_property
    def grid_rows(self) -> np.ndarray:
        """A sample of the rows with weight, large enough to place knots."""
        n_rows = len(self.usable_rows)
        size = min(n_rows, _GRID_ROWS, max(1000, _GRID_VALUES // max(len(self.curved), 1)))
        return self.usable_rows[np.sort(np.random.default_rng(0).choice(n_rows, size, replace=False))]

    @cached_property
    def grid(self) -> Grid:
        values = self.data.X[np.ix_(self.grid_rows, self.curved)]
        values[np.abs(values) < 1e-12] = 0  # Knots any closer would give a curve an infinite slope.
        return Grid(values)

    def signal(self, rows: np.ndarray) -> np.ndarray:
        """The target as a few columns, for the trees that place knots."""
        assert self.data.y is not None
        y = self.data.y[rows].astype(np.float64)
        if self.data.labels:
            return (y % 8 == np.arange(min(self.schema.target.size, 8))).astype(np.float64)
        exposure = self.data.extras.get("exposure")
        if exposure is not None:
            y = y - exposure[rows] * y.sum(axis=0) / np.maximum(exposure[rows].sum(axis=0), 1e-30)
        return y[:, :8]

    def starting_heads(self, rows: np.ndarray) -> np.ndarray:
        """Raw outputs of a good constant model for these rows."""
        data, likelihood, n_targets = self.data, self.schema.likelihood, self.schema.target.size
        assert data.y is not None
        weight = np.ones((len(rows), 1)) if data.weight is None else data.weight[rows] + np.float64(1e-12)
        exposure = data.extras["exposure"][rows].astype(np.float64) if "exposure" in data.extras else None
        heads = likelihood.start(data.y[rows].astype(np.float64), weight, exposure, n_targets)
        width = likelihood.layout(n_targets).width
        return np.concatenate([np.broadcast_to(np.ravel(head), width) for head in heads])
