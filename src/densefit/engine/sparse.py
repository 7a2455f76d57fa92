"""The first layer's two products when the table is a compressed sparse row matrix."""

import numpy as np

from densefit.engine.code import Code, Value
from densefit.engine.kernel import Matrix, Range, kernel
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
