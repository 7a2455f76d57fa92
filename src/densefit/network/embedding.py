"""The learned stage in front of the first layer: plain numbers, curves of numbers, and category levels."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from densefit.engine.lookup import MAX_KNOTS, SLOT_WIDTH, search_trees

_TABLE_GROUP = 16


class Search(NamedTuple):
    """Knots, and one over the gap to the next, by table row."""

    knots: np.ndarray
    inverse_gaps: np.ndarray


class Slots(NamedTuple):
    """The slots that share a table."""

    layout: np.ndarray
    """For each slot: its column, its first table row, and its count of knots or levels."""
    n_rows: int
    inputs: slice
    """Where they stand among the first layer's inputs."""


def _slots(columns: np.ndarray, counts: np.ndarray, sizes: Any, first_input: int) -> Slots:
    layout = np.column_stack([columns, np.cumsum(sizes) - sizes, counts])
    # A lookup may read the row after its own, so the table has one more.
    return Slots(layout, int(sizes.sum()) + 1, slice(first_input, first_input + SLOT_WIDTH * len(columns)))


@dataclass(frozen=True, eq=False)
class Embedding:
    """Turns features into the first layer's inputs, each of which is then multiplied by a learned gate.

    The inputs are, in order: the `direct` features, with zero for a missing value; a piecewise-linear
    curve of each of `curve_columns`, with `SLOT_WIDTH` values learned at each knot and for a missing
    value; and `SLOT_WIDTH` learned values for the level in each of `level_columns`.

    A curve's parameters are steps: outwards from the middle knot, `value = carry * previous + gain * step`.
    With carry 1 a step moves every knot beyond it, which suits trends and thresholds. With carry 0 it moves
    its own knot alone, which suits values that behave like categories.
    """

    direct: np.ndarray
    curve_columns: np.ndarray
    knot_counts: np.ndarray
    knots: np.ndarray
    """Every curve's knots, increasing, one curve after another."""
    level_columns: np.ndarray
    level_counts: np.ndarray
    lanes: np.ndarray
    """Rows (carry, gain), with a column for each of a curve's `SLOT_WIDTH` inputs."""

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
            and (self.lanes.shape, self.lanes.dtype) == ((2, SLOT_WIDTH), dtype)
            and self.lanes.flags.c_contiguous
            and (np.abs(self.lanes) <= 1).all()
            and (np.abs(self.knots) < 1e30).all()
            and (np.diff(self.knots)[self._place_in_curve[1:] > 0] > 1e-30).all()
        )
        if not valid:
            raise ValueError("the embedding's columns, knots or level counts are not consistent")

    @cached_property
    def input_features(self) -> np.ndarray:
        """The feature that each input comes from."""
        slots = np.concatenate([self.curve_columns, self.level_columns])
        return np.concatenate([self.direct, np.repeat(slots, SLOT_WIDTH)])

    @property
    def width(self) -> int:
        return len(self.input_features)

    @cached_property
    def curves(self) -> Slots:
        sizes = (self.knot_counts // _TABLE_GROUP + 1) * _TABLE_GROUP
        return _slots(self.curve_columns, self.knot_counts, sizes, len(self.direct))

    @cached_property
    def levels(self) -> Slots:
        return _slots(self.level_columns, self.level_counts, self.level_counts, self.curves.inputs.stop)

    @cached_property
    def _place_in_curve(self) -> np.ndarray:
        starts = np.cumsum(self.knot_counts) - self.knot_counts
        return np.arange(len(self.knots)) - np.repeat(starts, self.knot_counts)

    @cached_property
    def search(self) -> Search:
        firsts = self.curves.layout[:, 1]
        rows = np.repeat(firsts, self.knot_counts) + self._place_in_curve
        knots = np.full(self.curves.n_rows, np.inf, self.knots.dtype)
        knots[rows] = self.knots
        inverse_gaps = np.zeros_like(knots)
        inverse_gaps[rows] = 1 / (knots[rows + 1] - self.knots)
        return Search(knots, inverse_gaps)

    @cached_property
    def trees(self) -> np.ndarray:
        return search_trees(self.knots, np.cumsum(self.knot_counts) - self.knot_counts, self.knot_counts)

    def curve_values(self, steps: np.ndarray) -> np.ndarray:
        """The curves at their knots, by table row."""
        values, (carry, gain) = steps.copy(), self.lanes
        for _, first, count in self.curves.layout:
            middle = first + count // 2
            for side in (values[first : middle + 1][::-1], values[middle : first + count]):
                for knot in range(1, len(side)):
                    side[knot] += carry * side[knot - 1]
        return values * gain

    def evaluate(
        self, features: np.ndarray, steps: np.ndarray, levels: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The inputs before their gates in NumPy float64, and the slope of each along its own feature."""
        direct, table = features[:, self.direct], self.curve_values(steps.astype(np.float64))
        values, slopes = [np.nan_to_num(direct)], [1.0 - np.isnan(direct)]
        for column, first, count in self.curves.layout:
            x, knots = features[:, column], self.search.knots[first : first + count]
            inside = np.clip(np.nan_to_num(x), knots[0], knots[-1])
            row = first + np.searchsorted(knots, inside, side="right") - 1
            slope = (table[row + 1] - table[row]) * self.search.inverse_gaps[row, None]
            curve = table[row] + slope * (inside - self.search.knots[row])[:, None]
            values.append(np.where(np.isnan(x)[:, None], table[first + count], curve))
            slopes.append(slope * (x == inside)[:, None])
        for column, first, count in self.levels.layout:
            values.append(
                levels[first + np.clip(np.nan_to_num(features[:, column]), 0, count - 1).astype(int)]
            )
            slopes.append(np.zeros_like(values[-1]))
        return np.hstack(values), np.hstack(slopes)
