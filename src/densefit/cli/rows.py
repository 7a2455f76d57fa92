"""Checks on the columns that are not features, with errors that point into the file."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from densefit.columns import Levels, numeric_column, raw_column, take_rows
from densefit.columns.arrow import read_arrow
from densefit.columns.cells import as_cells
from densefit.columns.levels import GAP, UNSEEN, level_name
from densefit.likelihoods import Likelihood
from densefit.tables import TableError, TableReader


@dataclass(frozen=True)
class Batch:
    """Rows of a table, each with its position among all that the reader gives."""

    table: pa.Table
    positions: np.ndarray
    reader: TableReader

    @classmethod
    def of(cls, table: pa.Table, reader: TableReader, start: int = 0) -> "Batch":
        return cls(table, np.arange(start, start + len(table)), reader)

    def __len__(self) -> int:
        return len(self.positions)

    def take(self, rows: np.ndarray) -> "Batch":
        if rows.dtype == bool and rows.all():
            return self
        return Batch(take_rows(self.table, rows), self.positions[rows], self.reader)

    def present(self, names: list[str]) -> np.ndarray:
        """Which rows have a value in all of these columns."""
        return np.all(
            [raw_column(pa.table({name: self.table[name].is_valid()}), name) for name in names], axis=0
        )

    def require(self, name: str, allowed: Any, expectation: str, *fixes: tuple[str, Any]) -> None:
        if np.all(allowed):
            return
        row = int(np.argmin(allowed))
        cell = self.table[name][row].as_py()
        found = "an empty cell" if cell is None else f"{cell:.15g}" if isinstance(cell, float) else repr(cell)
        raise TableError(f"{self._place(row)}, column {name!r}: must be {expectation}; got {found}", *fixes)

    def _place(self, row: int) -> str:
        number, files = int(self.positions[row]) + 1, self.reader.files
        if len(files) > 1:
            return f"Row {number:,} of the {len(files):,} files together"
        for dropped in sorted(self.reader.options.drop_rows):
            number += dropped <= number
        return f"{files[0].name}, data row {number:,}"

    def amounts(self, name: str, what: str, *fixes: tuple[str, Any]) -> np.ndarray:
        """Weights or exposures."""
        numbers = numeric_column(self.table, name)
        self.require(name, numbers >= 0, f"{what} of zero or more", *fixes)
        return numbers

    def flags(self, name: str) -> np.ndarray:
        self.require(name, self.present([name]), "true or false")
        return numeric_column(self.table, name) > 0

    def quantities(self, names: list[str], likelihood: Likelihood, exposure: str | None) -> np.ndarray:
        """Numeric targets, shaped (n_rows, n_targets)."""
        y = np.column_stack([numeric_column(self.table, name) for name in names])
        supported = np.broadcast_to(likelihood.supports(y), y.shape)
        for name, allowed in zip(names, supported.T, strict=True):
            self.require(name, allowed, f"{likelihood.support} for {type(likelihood).__name__}")
        if exposure is not None:
            is_exposed = self.amounts(exposure, "an exposure") > 0
            self.require(exposure, is_exposed | ~y.any(axis=1), "above zero where the target is")
        return y

    def class_numbers(self, name: str, classes: np.ndarray) -> np.ndarray:
        """Each row's position in `classes`, or -1 where it has none."""
        cells = as_cells(read_arrow(self.table[name]))
        codes = cells.spread(class_levels(classes).look_up(cells)).astype(int)
        if (unknown := codes == UNSEEN).any():
            cell = str(self.table[name][int(np.argmax(unknown))].as_py())
            self.require(name, ~unknown, "a class that the model was trained on", ("missing", [cell]))
        return np.where(codes > len(classes), -1, codes - 1)


def class_levels(classes: np.ndarray) -> Levels:
    """Finds classes however they are spelled: 1.0 for 1, or TRUE for true. The last level is for gaps."""
    return Levels((*map(level_name, classes), GAP))
