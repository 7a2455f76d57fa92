"""Moving rows between a table and a chunk's buffers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from densefit.engine.code import Code, Value, Variable
from densefit.engine.kernel import Matrix, Range, kernel
from densefit.engine.packing import transpose
from densefit.engine.target import lanes_of

_ROWS_AHEAD = 6
"""Shuffled rows are far apart, so the processor cannot guess which to fetch next."""


def table_row(order: Matrix, row: Value) -> Value:
    return (order.base + row).load().astype(np.int64)


@contextmanager
def _watching(code: Code, flag: Matrix, lanes: int) -> Iterator[Callable[[Value], None]]:
    """Yields `watch(vector)`, and sets `flag[0]` to 1 if any vector held a NaN or an infinity."""
    found = Variable(code.lane_numbers(lanes) < 0)

    def watch(x: Value) -> None:
        found.value = found.value | (x - x != 0)

    yield watch
    with code.when(found.value.any()):
        flag.base.store(code.constant(1, flag.dtype))


@kernel
def flag_nonfinite(code: Code, flag: Matrix, values: Matrix, rows: Range, columns: Range) -> None:
    """Set `flag[0]` to 1 if a rectangle with contiguous rows holds a NaN or an infinity."""
    lanes = lanes_of(values.dtype)
    with _watching(code, flag, lanes) as watch, code.loop(rows.start, rows.stop) as row:
        for column, mask in code.vectors(columns.start, columns.stop, lanes):
            watch((values.row(row) + column).load(lanes, mask))


@kernel
def gather(
    code: Code, into: Matrix, table: Matrix, order: Matrix, rows: Range, columns: Range, flag: Matrix
) -> None:
    """`into[r, columns] = table[order[r], columns]`, for contiguous rows; see `flag_nonfinite`."""
    lanes = lanes_of(into.dtype)
    with _watching(code, flag, lanes) as watch, code.loop(rows.start, rows.stop) as row:
        source = table.row(table_row(order, row))
        later = table.row(table_row(order, (row + _ROWS_AHEAD).minimum(rows.stop - 1)))
        for column, mask in code.vectors(columns.start, columns.stop, lanes):
            (later + column).prefetch()
            x = (source + column).load(lanes, mask)
            (into.row(row) + column).store(x, mask)
            watch(x)


@kernel
def pick(
    code: Code, into: Matrix, table: Matrix, order: Matrix, rows: Range, columns: Matrix, count: Value
) -> None:
    """`into[r, j] = table[order[r], columns[j]]`, with any strides. A missing value becomes zero."""
    with code.loop(0, count) as j:
        column = columns.row(j).load()
        with code.loop(rows.start, rows.stop) as row:
            value = table.at(table_row(order, row), column).load()
            into.at(row, j).store((value == value).choose(value, 0.0))


@kernel
def copy_transposed(
    code: Code, into: Matrix, source: Matrix, rows: Range, columns: Range, shift: Range
) -> None:
    """`into[shift.start + c, r] = source[r, c]`. Both have contiguous rows; the source's are padded."""
    lanes, n_rows, n_columns = lanes_of(into.dtype), rows.stop - rows.start, columns.stop - columns.start

    def load(row: Value, column: Value) -> Value:
        return (source.row(rows.start + row) + (columns.start + column)).load(lanes)

    def store(column: Value, row: Value, vector: Value) -> None:
        with code.when(column < n_columns):
            place = into.row(shift.start + columns.start + column) + (rows.start + row)
            place.store(vector, code.first_lanes(n_rows - row, lanes))

    is_one_run = (n_rows == 1) & (into.row_stride == 1)
    with code.when(is_one_run):
        for column, mask in code.vectors(columns.start, columns.stop, lanes):
            (into.row(shift.start + column) + rows.start).store(
                (source.row(rows.start) + column).load(lanes), mask
            )
    with code.when(~is_one_run):
        transpose(code, lanes, n_rows, n_columns, load, store)
