"""The first layer when the table is a compressed sparse row matrix: its products, and the rows they touch."""

import numpy as np

from densefit.engine.code import BOOL, INT64, Code, Value, Variable
from densefit.engine.kernel import Callee, Matrix, Range, kernel
from densefit.engine.memory import aligned_zeros
from densefit.engine.rows import table_row
from densefit.engine.target import lanes_of


@kernel
def sparse_product(
    code: Code,
    table: list[Matrix],
    order: Matrix,
    dense: Matrix,
    weights: Matrix,
    bias_row: Value,
    rows: Range,
    columns: Range,
    contiguous: bool,
    into_weights: bool,
) -> None:
    """`dense = X @ weights`, or `weights += X.T @ dense`, where X has an implicit last column of ones.

    `table` is (row starts, column indices, values). `contiguous` says that both matrices' rows are.
    """
    starts, indices, values = table
    lanes = lanes_of(dense.dtype) if contiguous else 0

    def accumulate(row: Value, weight_row: Value, factor: Value, first: bool = False) -> None:
        with code.loop(columns.start, columns.stop, lanes or 1) as column:
            source, sink = weights.at(weight_row, column), dense.at(row, column)
            if into_weights:
                source, sink = sink, source
            term = source.load(lanes) * factor
            mask = code.first_lanes(columns.stop - column, lanes) if lanes else None
            sink.store(term if first else term + sink.load(lanes), mask)

    with code.loop(rows.start, rows.stop) as row:
        source_row = table_row(order, row)
        accumulate(row, bias_row, code.constant(1, dense.dtype), first=not into_weights)
        with code.loop(starts.row(source_row).load(), starts.row(source_row + 1).load()) as entry:
            accumulate(row, indices.row(entry).load().astype(np.int64), values.row(entry).load())


def row_set(n_rows: int) -> np.ndarray:
    """An empty set of a matrix's rows, with a bit for each."""
    return aligned_zeros(n_rows // 64 + 1, np.int64)


@kernel
def note_columns(
    code: Code, seen: Matrix, table: list[Matrix], order: Matrix, bias_row: Value, rows: Range
) -> None:
    """Add to the set `seen` every row of weights that `sparse_product` reads."""
    starts, indices, _ = table

    def note(index: Value) -> None:
        word = seen.base + (index >> 6)
        word.store(word.load() | (index.like(1) << (index & 63)))

    note(bias_row)
    with code.loop(rows.start, rows.stop) as row:
        source_row = table_row(order, row)
        with code.loop(starts.row(source_row).load(), starts.row(source_row + 1).load()) as entry:
            note(indices.row(entry).load().astype(np.int64))


@kernel
def visit_rows(code: Code, seen: Matrix, rows: Range, current: Range, visit: Callee) -> None:
    """Take each of `rows` that is in the set out of it, and call `visit` with `current` on that row."""
    with code.loop(rows.start >> 6, (rows.stop + 63) >> 6) as position:
        word = seen.base + position
        left = Variable(word.load())
        word.store(code.constant(0))
        with code.repeat() as leave_if:
            leave_if(left.value == 0)
            row = position * 64 + code.call(
                "llvm.cttz.i64", left.value, position.wrap(BOOL(1)), returns=INT64
            )
            left.value = left.value & (left.value - 1)
            with code.when((row >= rows.start) & (row < rows.stop)):
                current.set(row, row + 1)
                visit()
