"""The two forms in which a column is held, whatever library it came from.

Numbers, booleans, dates (in UTC) and durations are a NumPy array. Anything else is `Cells`, so that
Python looks at each distinct value once, not at each row.
"""

from collections import defaultdict
from collections.abc import Callable
from itertools import count
from typing import Any, NamedTuple

import numpy as np

FEW_ROWS = 16  # Up to here, looking at each cell is quicker than finding the distinct ones.
EXACT_INTEGERS = 2**53
GAP_SPELLINGS = frozenset(["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "null", "none", "?", "-", "."])


class Cells(NamedTuple):
    """Row i holds `values[rows[i]]`, or `values[i]` without `rows`. Every value is in some row."""

    values: list[Any]
    rows: np.ndarray | None = None
    declared: bool = False  # The table's own type for the column says "category".

    def spread(self, per_value: np.ndarray) -> np.ndarray:
        """Turn one result per value into one per row."""
        return per_value if self.rows is None else per_value[self.rows]


Values = np.ndarray | Cells


def from_list(items: list[Any]) -> Cells:
    return Cells(items) if len(items) <= FEW_ROWS else _factorize(items)


def from_array(array: np.ndarray) -> Values:
    if array.dtype.kind in "biufMm":
        return array
    if array.dtype.kind == "c":
        raise unsupported(1j)
    if array.dtype.kind == "S":
        array = np.strings.decode(array, "utf-8", "backslashreplace")
    return from_list(array.tolist())


def from_codes(codes: np.ndarray, levels_at: Callable[[np.ndarray], list[Any]], declared: bool) -> Cells:
    """Hold a dictionary-coded column, where -1 is a gap, fetching only the levels that occur."""
    shifted = np.add(codes, 1, dtype=np.intp)
    occurs = np.bincount(shifted, minlength=1) > 0
    values = levels_at(np.flatnonzero(occurs[1:]))
    return Cells([None, *values] if occurs[0] else values, (np.cumsum(occurs) - 1)[shifted], declared)


def with_gaps(array: np.ndarray, gaps: np.ndarray) -> Values:
    """Hold a column whose gaps are marked in a separate mask."""
    if not gaps.any():
        return from_array(array)
    kind = array.dtype.kind
    if kind in "Mm":
        return np.where(gaps, array.dtype.type("NaT"), array)
    if kind in "biuf":
        numbers = np.where(gaps, np.nan, array)
        # Long integer codes would run together as floats.
        if kind in "bf" or not (np.abs(numbers) >= EXACT_INTEGERS).any():
            return numbers
    return from_array(np.where(gaps, np.array(None), array.astype(object)))


def as_cells(values: Values) -> Cells:
    if isinstance(values, Cells):
        return values
    rows = None
    if len(values) > FEW_ROWS:
        values, rows = np.unique(values, return_inverse=True)
    return Cells(list(values) if values.dtype.kind in "Mm" else values.tolist(), rows)


def tally(cells: Cells) -> tuple[list[Any], np.ndarray]:
    """Return the distinct values and how many rows hold each."""
    values, rows, _ = _factorize(cells.values) if cells.rows is None else cells
    assert rows is not None
    return values, np.bincount(rows)


def is_gap(value: Any) -> bool:
    """Whether `value` is None, NaN, NaT or pandas' NA."""
    if value is None or type(value).__name__ == "NAType":
        return True
    return not isinstance(value, np.ndarray) and bool(value != value)


def reads_as_gap(value: Any) -> bool:
    """Whether `value` is a gap, or text that stands for one among numbers or dates."""
    return value.strip().lower() in GAP_SPELLINGS if isinstance(value, str) else is_gap(value)


def unsupported(value: Any) -> Exception:
    """The error for a cell that is not a single real value."""
    if isinstance(value, complex | np.complexfloating):
        return ValueError("Complex data not supported; give the real and imaginary parts as two columns.")
    return TypeError(
        f"each cell of the argument must be a string, a number or a date, not {type(value).__name__}."
    )


def _factorize(items: list[Any]) -> Cells:
    seen: dict[Any, int] = defaultdict(count().__next__)  # Numbers each new key without leaving C.
    try:
        rows = np.fromiter(map(seen.__getitem__, items), np.intp, len(items))
    except TypeError:
        raise unsupported(next((item for item in items if item.__hash__ is None), ())) from None
    return Cells(list(seen), rows)
