"""Moving rows between a table and a chunk's buffers."""

import numpy as np

from densefit.engine.code import Code, Value, Variable
from densefit.engine.kernel import Matrix, Range, kernel
from densefit.engine.target import lanes_of

_ROWS_AHEAD = 6
"""Shuffled rows are far apart, so the processor cannot guess which to fetch next."""


def table_row(order: Matrix, row: Value) -> Value:
    return (order.base + row).load().astype(np.int64)


@kernel
def gather(code: Code, into: Matrix, table: Matrix, order: Matrix, rows: Range, columns: Range) -> None:
    """`into[r, columns] = table[order[r], columns]`, for contiguous rows."""
    lanes = lanes_of(into.dtype)
    with code.loop(rows.start, rows.stop) as row:
        source = table.row(table_row(order, row))
        later = table.row(table_row(order, (row + _ROWS_AHEAD).minimum(rows.stop - 1)))
        for column, mask in code.vectors(columns.start, columns.stop, lanes):
            (later + column).prefetch()
            (into.row(row) + column).store((source + column).load(lanes, mask), mask)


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
def deliver(code: Code, table: Matrix, results: Matrix, rows: Range, chunk: Range, n_columns: Value) -> None:
    """`table[chunk.start + r] = results[r]`, with any strides."""
    with code.loop(rows.start, rows.stop) as row, code.loop(0, n_columns) as column:
        table.at(chunk.start + row, column).store(results.at(row, column).load())


@kernel
def flag_nonfinite(code: Code, flag: Matrix, values: Matrix, rows: Range, columns: Range) -> None:
    """Set `flag[0]` to 1 if a rectangle with contiguous rows holds a NaN or an infinity."""
    lanes = lanes_of(values.dtype)
    found = Variable(code.lane_numbers(lanes) < 0)
    with code.loop(rows.start, rows.stop) as row:
        for column, mask in code.vectors(columns.start, columns.stop, lanes):
            x = (values.row(row) + column).load(lanes, mask)
            found.value = found.value | (x - x != 0)
    with code.when(found.value.any()):
        flag.base.store(code.constant(1, flag.dtype))
