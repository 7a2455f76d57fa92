"""Rows on their way from a file to typed columns."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa

from densefit.tables.arrays import Cells

# Files are read in chunks of about this many cells, and a stream's types are inferred from as many.
CHUNK_CELLS = 2_000_000


def chunk_rows(n_columns: int) -> int:
    return max(CHUNK_CELLS // max(n_columns, 1), 2048)


def row_numbers(done: int, n_rows: int) -> pa.Array:
    numbers = np.arange(done + 1, done + n_rows + 1, dtype=np.int64)
    return pa.Array.from_buffers(pa.int64(), n_rows, [None, pa.py_buffer(numbers)])


@dataclass(frozen=True)
class Rows:
    """Neighbouring rows of one file, with cells as the file holds them."""

    table: pa.Table
    path: Path
    numbers: Cells  # Data rows count from 1, below the header and without blank rows.
    ends_sheet: bool = False  # These are the last rows of a CSV file or a sheet, where totals stand.
    semicolons: bool = False  # Such files often have decimal commas.
    is_typed: bool = False  # The format stores a type with each column.
    unnamed: frozenset[str] = frozenset()  # Columns whose names are not the file's.
    stored_numbers: frozenset[str] = frozenset()  # Columns that a workbook stores as numbers.

    def place(self, index: int) -> str:
        return f"{self.path.name}, data row {self.numbers[index].as_py()}"

    def filter(self, keep: Cells) -> Self:
        return replace(self, table=self.table.filter(keep), numbers=self.numbers.filter(keep))
