"""A table as parts that can be read on their own, batch by batch."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from densefit.columns import take_rows

PART_SHIFT = 40
"""A row's id is its part's number in the bits from here up, and its place in the part below them."""


def batch_rows(n_columns: int) -> int:
    return int(np.clip(2_000_000 // max(n_columns, 1), 2048, 65_536))


@dataclass(frozen=True)
class Batch:
    """Raw rows that have a target."""

    X: Any
    """An Arrow table or a NumPy array."""
    y: np.ndarray
    ids: np.ndarray
    per_row: dict[str, np.ndarray]
    """The values of `sample_weight`, `groups` and `censored`, as far as they are given."""
    n_skipped: int = 0
    """How many rows among these were left out for lack of a target."""

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, mask: np.ndarray) -> "Batch":
        rows = np.flatnonzero(mask)
        per_row = {name: values[rows] for name, values in self.per_row.items()}
        return Batch(take_rows(self.X, rows), self.y[rows], self.ids[rows], per_row)

    @classmethod
    def join(cls, batches: Sequence["Batch"]) -> "Batch":
        tables = [batch.X for batch in batches]
        is_array = isinstance(tables[0], np.ndarray)
        return cls(
            np.concatenate(tables) if is_array else pa.concat_tables(tables, promote_options="permissive"),
            np.concatenate([batch.y for batch in batches]),
            np.concatenate([batch.ids for batch in batches]),
            {name: np.concatenate([batch.per_row[name] for batch in batches]) for name in batches[0].per_row},
        )


Part = Callable[[int], Iterator[Batch]]
"""Yields the same rows at every call, with ids that count from the one given."""


@dataclass(frozen=True)
class Roles:
    """Which columns are not features."""

    targets: list[str]
    named: dict[str, str]
    """The column of X that holds a per-row argument, by the argument's name."""

    def target(self, y: np.ndarray) -> "_NamedTarget":
        return _NamedTarget(y, self.targets)


class _NamedTarget:
    """As much of a series or a frame as `target_columns` looks at."""

    def __init__(self, values: np.ndarray, names: list[str]) -> None:
        self.values, self.shape, self.columns, self.name = values, values.shape, names, names[0]

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(self.values, dtype, copy=copy)


def scramble(numbers: np.ndarray) -> np.ndarray:
    """A number from 0 to 1 that looks random for each whole number: SplitMix64's output function."""
    x = numbers.astype(np.uint64)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        x ^= x >> np.uint64(shift)
        x *= np.uint64(factor)
    return (x >> np.uint64(11)) * 2.0**-53


@contextmanager
def naming_rows(ids: np.ndarray) -> Iterator[None]:
    """Make an error about "row 3" of some rows say where that row is in the table."""

    def place(match: re.Match[str]) -> str:
        if int(match[1]) >= len(ids):
            return match[0]
        part, row = divmod(int(ids[int(match[1])]), 1 << PART_SHIFT)
        return f"data row {row + 1}" + (f" of partition {part}" if part else "")

    try:
        yield
    except ValueError as error:
        error.args = (re.sub(r"\brow (\d+)", place, str(error)),)
        raise
