"""The learned stage in front of the first layer: plain numbers, curves of numbers, and category levels."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from densefit.engine.lookup import KNOT_GROUP, MAX_KNOTS, SLOT_WIDTH
from densefit.engine.memory import round_up


class Search(NamedTuple):
    """Knots arranged for the lookup kernel."""

    coarse: np.ndarray
    knots: np.ndarray
    inverse_gaps: np.ndarray


@dataclass(frozen=True, eq=False)
class Embedding:
    """Turns features into the first layer's inputs, each of which is then multiplied by a learned gate.

    The inputs are, in order: the `direct` features, with zero for a missing value; a piecewise-linear
    curve of each of `curve_columns`, with `SLOT_WIDTH` values learned at each knot and for a missing
    value; and `SLOT_WIDTH` learned values for the level in each of `level_columns`.
    """

    direct: np.ndarray
    curve_columns: np.ndarray
    knot_counts: np.ndarray
    knots: np.ndarray
    """Every curve's knots, increasing, one curve after another."""
    level_columns: np.ndarray
    level_counts: np.ndarray

    def check(self, n_features: int, dtype: np.dtype) -> None:
        """Refuse anything that could send a kernel outside its buffers."""
        columns = (self.direct, self.curve_columns, self.level_columns)
        integers = (*columns, self.knot_counts, self.level_counts)
        valid = (
            all(array.ndim == 1 and array.dtype == np.int64 for array in integers)
            and all(((array >= 0) & (array < n_features)).all() for array in columns)
            and (self.knot_counts.shape, self.level_counts.shape) == (columns[1].shape, columns[2].shape)
            and ((self.knot_counts >= 1) & (self.knot_counts <= MAX_KNOTS)).all()
            and ((self.level_counts >= 1) & (self.level_counts <= 2**24)).all()
            and (self.knots.shape, self.knots.dtype) == ((self.knot_counts.sum(),), dtype)
            and (np.abs(self.knots) < 1e30).all()
            and (np.diff(self.knots)[self._place_in_curve[1:] > 0] > 1e-30).all()
        )
        if not valid:
            raise ValueError("the embedding's columns, knots or level counts are not consistent")

    @property
    def n_slots(self) -> int:
        return len(self.curve_columns) + len(self.level_columns)

    @property
    def width(self) -> int:
        return len(self.direct) + SLOT_WIDTH * self.n_slots

    @cached_property
    def input_features(self) -> np.ndarray:
        """The feature that each input comes from."""
        return np.concatenate([self.direct, np.repeat(self.layout[:, 0], SLOT_WIDTH)])

    @cached_property
    def first_rows(self) -> np.ndarray:
        """Where each slot starts in the table, and then where the last one ends."""
        sizes = np.concatenate([round_up(self.knot_counts + 1, KNOT_GROUP), self.level_counts])
        return np.concatenate([[0], np.cumsum(sizes)])

    @property
    def n_table_rows(self) -> int:
        # A lookup reads the row after its own too, with weight zero at the table's end.
        return int(self.first_rows[-1]) + 1

    @cached_property
    def layout(self) -> np.ndarray:
        """For each slot: its column, its first table row, and its count of knots or levels."""
        columns = np.concatenate([self.curve_columns, self.level_columns])
        counts = np.concatenate([self.knot_counts, self.level_counts])
        return np.column_stack([columns, self.first_rows[:-1], counts])

    @cached_property
    def _place_in_curve(self) -> np.ndarray:
        starts = np.cumsum(self.knot_counts) - self.knot_counts
        return np.arange(len(self.knots)) - np.repeat(starts, self.knot_counts)

    @cached_property
    def knot_rows(self) -> np.ndarray:
        """The table row of each knot."""
        return np.repeat(self.first_rows[: len(self.knot_counts)], self.knot_counts) + self._place_in_curve

    @cached_property
    def search(self) -> Search:
        n_curves = len(self.knot_counts)
        knots = np.full(self.first_rows[n_curves] + 1, np.inf, self.knots.dtype)
        knots[self.knot_rows] = self.knots
        inverse_gaps = np.zeros_like(knots)
        inverse_gaps[self.knot_rows] = 1 / (knots[self.knot_rows + 1] - self.knots)
        heads = self.first_rows[:n_curves, None] + KNOT_GROUP * np.arange(KNOT_GROUP)
        coarse = knots[np.where(heads < self.first_rows[1 : n_curves + 1, None], heads, -1)]
        return Search(coarse, knots, inverse_gaps)

    def evaluate(self, features: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The inputs before their gates in NumPy, and the slope of each along its own feature."""
        direct = features[:, self.direct]
        values, slopes = [np.nan_to_num(direct)], [1.0 - np.isnan(direct)]
        for slot, (column, first, count) in enumerate(self.layout):
            x = features[:, column]
            if slot >= len(self.curve_columns):
                values.append(table[first + np.clip(np.nan_to_num(x), 0, count - 1).astype(int)])
                slopes.append(np.zeros_like(values[-1]))
                continue
            knots = self.search.knots[first : first + count]
            inside = np.clip(np.nan_to_num(x), knots[0], knots[-1])
            row = first + np.searchsorted(knots, inside, side="right") - 1
            slope = (table[row + 1] - table[row]) * self.search.inverse_gaps[row, None]
            curve = table[row] + slope * (inside - self.search.knots[row])[:, None]
            values.append(np.where(np.isnan(x)[:, None], table[first + count], curve))
            slopes.append(slope * (x == inside)[:, None])
        return np.hstack(values), np.hstack(slopes)
