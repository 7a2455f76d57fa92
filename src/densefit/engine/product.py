"""Matrix products that hand each block of the result, still in L1, to a consumer."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from densefit.engine.code import Code, Pointer, Value, Variable
from densefit.engine.kernel import Callee, Matrix, Op, Range, kernel
from densefit.engine.memory import Slot, Span, aligned_zeros, round_up, row_stride
from densefit.engine.packing import pair_columns, pair_rows, pairs_along, transpose
from densefit.engine.prefetch import LONG_DEPTH, Lookahead, plan_lookahead
from densefit.engine.target import lanes_of, strip_of
from densefit.engine.tiles import BLOCK_ROWS, TILE_ROWS, multiply_block

BLOCK_DEPTH = 1280
FEW_ROWS = 4
"""Up to this many rows, dot products cost less than transposing the right-hand matrix."""


class Window:
    """One thread's block of a product. A consumer reads `values[rows, columns]`, by the result's indices."""

    def __init__(self, dtype: DTypeLike) -> None:
        self.rows, self.columns, self.values = Span(), Span(), Slot(dtype)
        self.lanes = lanes_of(dtype)
        block = aligned_zeros(BLOCK_ROWS * strip_of(dtype), dtype)
        self.packed_a, self.packed_b = Slot(dtype), Slot(dtype)
        """Room for copies of the operands, which the thread's products use in turn."""
        self.operands = [block, self.rows, self.columns, self.values, self.packed_a, self.packed_b]


class _WindowView(NamedTuple):
    block: Matrix
    rows: Range
    columns: Range
    values: Matrix
    packed_a: Matrix
    packed_b: Matrix


class _Form(NamedTuple):
    b_transposed: bool
    paired: bool
    a_transposed: bool = False
    """Whether `a` is contiguous down its columns. It matters only to pairing."""


def product(
    a: np.ndarray,
    b: np.ndarray,
    rows: Span,
    columns: Span,
    depth: Span,
    window: Window,
    consumer: Op,
    bfloat16: bool = False,
    upcoming: Sequence[np.ndarray] = (),
) -> Op:
    """`a[rows, depth] @ b[depth, columns]`, with `depth` from 0. `a` has any strides; `b` has padded rows.

    With `bfloat16` the operands are rounded to it, and `a` or its transpose must have padded rows too.
    `upcoming` are matrices shaped like the result, whose blocks the consumer will change.
    """
    form = _Form(False, bfloat16, bfloat16 and a.strides[1] != a.itemsize)
    return _tiled(form, a, b, [rows, columns, depth], window, consumer, upcoming)


def product_transposed(
    a: np.ndarray,
    b: np.ndarray,
    rows: Span,
    columns: Span,
    window: Window,
    consumer: Op,
    bfloat16: bool = False,
) -> Op:
    """`a[rows] @ b[columns].T`. Both have contiguous rows of one length, padded with zeros."""
    depth = Span(0, a.shape[1])
    if len(a) <= FEW_ROWS and not bfloat16:
        return _dot_products(a, b, rows, columns, depth, window.operands, consumer)
    return _tiled(_Form(True, bfloat16), a, b, [rows, columns, depth], window, consumer, ())


def _tiled(
    form: _Form,
    a: np.ndarray,
    b: np.ndarray,
    spans: list[Span],
    window: Window,
    consumer: Op,
    upcoming: Sequence[np.ndarray],
) -> Op:
    packed_depth = row_stride(-(-a.shape[1] // (1 + form.paired)), a.dtype)
    if form.paired:
        window.packed_a.reserve(round_up(len(a), BLOCK_ROWS) * packed_depth)
    if form.paired or form.b_transposed:
        window.packed_b.reserve(packed_depth * strip_of(a.dtype))
    lookahead = plan_lookahead(upcoming, a.shape[1])
    return _product(form, a, b, *spans, window.operands, consumer, packed_depth, lookahead)


@contextmanager
def _row_blocks(
    code: Code,
    rows: Range,
    left: Value,
    right: Value,
    window: _WindowView,
    consumer: Callee,
    height: Value | int,
) -> Iterator[tuple[Value, Value]]:
    """Loop over a strip's blocks of rows, and call the consumer after the body has filled each."""
    strip = strip_of(window.block.dtype)
    with code.loop(rows.start, rows.stop, height) as top:
        bottom = (top + height).minimum(rows.stop)
        yield top, bottom
        window.rows.set(top, bottom)
        window.columns.set(left, right)
        window.values.cell.store((window.block.base + -(top * strip + left)).address)
        (window.values.cell + 1).store(code.constant(strip))
        consumer()


@kernel
def _product(
    code: Code,
    form: _Form,
    a: Matrix,
    b: Matrix,
    rows: Range,
    columns: Range,
    depth: Range,
    window_operands: list[Any],
    consumer: Callee,
    packed_depth: Value,
    lookahead_operands: list[Any],
) -> None:
    window, lookahead = _WindowView(*window_operands), Lookahead(*lookahead_operands)
    lanes, strip = lanes_of(a.dtype), strip_of(a.dtype)
    n_steps = (depth.stop + 1) >> 1 if form.paired else depth.stop
    # Consuming each tile at once lets its stores drain behind the next. Past one block of depth, rows go
    # together instead, to share what is fetched of `b`.
    is_by_tile = (depth.stop >= LONG_DEPTH) & (n_steps <= BLOCK_DEPTH)
    height = is_by_tile.choose(code.constant(TILE_ROWS), BLOCK_ROWS)
    with code.when((rows.start < rows.stop) & (columns.start < columns.stop)):
        a_start, a_block, a_row, a_depth = a.row(rows.start), a.row_stride, a.row_stride, a.column_stride
        if form.paired:
            a_start, a_block = window.packed_a.base, packed_depth
            a_row, a_depth = _pair_a(code, form, a, rows, depth.stop, a_start, packed_depth)
        with code.loop(columns.start, columns.stop, strip) as left:
            right = (left + strip).minimum(columns.stop)
            b_start, b_depth = _strip_of_b(
                code, form, b, left, right - left, depth.stop, window.packed_b.base
            )
            n_vectors = (right - left + (lanes - 1)) // lanes
            with (
                _row_blocks(code, rows, left, right, window, consumer, height) as (top, bottom),
                code.loop(0, n_steps, BLOCK_DEPTH) as k,
            ):
                lookahead.fetch(code, bottom, left, a.dtype)
                above = (top - rows.start) // BLOCK_ROWS * BLOCK_ROWS
                a_here = a_start + (above * a_block + (top - rows.start - above) * a_row + k * a_depth)
                operands = [
                    *(a_here.address, a_row, a_depth, (b_start + k * b_depth).address, b_depth),
                    *(window.block.base.address, bottom - top),
                    *((n_steps - k).minimum(BLOCK_DEPTH), k),
                ]
                multiply_block(code, a.dtype, form.paired, n_vectors, *operands)


def _pair_a(
    code: Code, form: _Form, a: Matrix, rows: Range, depth: Value, into: Pointer, packed_depth: Value
) -> tuple[Value, Value]:
    """Write the rows' pairs block after block, and return their strides within a block."""
    if not form.a_transposed:
        pair_columns(code, a.row(rows.start), a.row_stride, rows.stop - rows.start, depth, into, packed_depth)
        return packed_depth, code.constant(1)
    with code.loop(rows.start, rows.stop, BLOCK_ROWS) as top:
        height, block = (rows.stop - top).minimum(BLOCK_ROWS), into + (top - rows.start) * packed_depth
        pair_rows(code, a.row(top), a.column_stride, depth, height, block, BLOCK_ROWS)
    return code.constant(1), code.constant(BLOCK_ROWS)


def _strip_of_b(
    code: Code, form: _Form, b: Matrix, left: Value, width: Value, depth: Value, packed: Pointer
) -> tuple[Pointer, Value]:
    """Where the tiles read a strip of columns, and its stride along the depth."""
    lanes, strip = lanes_of(b.dtype), strip_of(b.dtype)

    def load(j: Value, k: Value) -> Value:
        row = b.row(left + j)
        return pairs_along(code, row + 2 * k, depth - 2 * k) if form.paired else (row + k).load(lanes)

    def store(k: Value, j: Value, vector: Value) -> None:
        (packed + (k * strip + j)).store(vector)

    if form.b_transposed:
        transpose(code, lanes, width, (depth + 1) >> 1 if form.paired else depth, load, store)
    elif form.paired:
        pair_rows(code, b.base + left, b.row_stride, depth, width, packed, strip)
    else:
        return b.base + left, b.row_stride
    return packed, code.constant(strip)


@kernel
def _dot_products(
    code: Code,
    a: Matrix,
    b: Matrix,
    rows: Range,
    columns: Range,
    depth: Range,
    window_operands: list[Any],
    consumer: Callee,
) -> None:
    window = _WindowView(*window_operands)
    lanes, strip = lanes_of(a.dtype), strip_of(a.dtype)

    def lane_sums(a_row: Pointer, b_rows: list[Pointer]) -> list[Value]:
        sums = [Variable(code.constant(0, a.dtype, lanes)) for _ in b_rows]
        with code.loop(depth.start, depth.stop, lanes) as k:
            vector = (a_row + k).load(lanes)
            for total, b_row in zip(sums, b_rows, strict=True):
                total.value = vector * (b_row + k).load(lanes) + total.value
        return [total.value for total in sums]

    with code.loop(columns.start, columns.stop, strip) as left:
        right = (left + strip).minimum(columns.stop)
        with (
            _row_blocks(code, rows, left, right, window, consumer, BLOCK_ROWS) as (top, bottom),
            code.loop(left, right, lanes) as first,
            code.loop(top, bottom) as row,
        ):
            vectors = []
            # Eight rows at a time: x86 has no registers for more addresses.
            for group in range(0, lanes, 8):
                b_rows = [b.row((first + i).minimum(right - 1)) for i in range(group, min(group + 8, lanes))]
                vectors += lane_sums(a.row(row), b_rows)
            (window.block.base + ((row - top) * strip + (first - left))).store(_sum_each(vectors))


def _sum_each(vectors: list[Value]) -> Value:
    """The vector whose lane i is the sum of `vectors[i]`."""
    evens, odds = range(0, 2 * len(vectors), 2), range(1, 2 * len(vectors), 2)
    while len(vectors) > 1:
        pairs = zip(vectors[::2], vectors[1::2], strict=True)
        vectors = [x.shuffle(y, evens) + x.shuffle(y, odds) for x, y in pairs]
    return vectors[0]
