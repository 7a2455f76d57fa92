"""Matrix products that hand each block of the result, still in L1, to a consumer."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from densefit.engine.code import INT64, POINTER, Code, Pointer, Value, Variable
from densefit.engine.kernel import Callee, Matrix, Op, Range, kernel
from densefit.engine.memory import Slot, Span, aligned_zeros, round_up
from densefit.engine.target import host, lanes_of, strip_of

TILE_ROWS = 6
BLOCK_ROWS = 48
BLOCK_DEPTH = 1024
FEW_ROWS = 4
"""Up to this many rows, dot products cost less than transposing the right-hand matrix."""


class Window:
    """One thread's block of a product. A consumer reads `values[rows, columns]`, by the result's indices."""

    def __init__(self, dtype: DTypeLike) -> None:
        self.rows, self.columns, self.values = Span(), Span(), Slot(dtype)
        self.lanes = lanes_of(dtype)
        block = aligned_zeros(BLOCK_ROWS * strip_of(dtype), dtype)
        self.operands = [block, self.rows, self.columns, self.values]


class _WindowView(NamedTuple):
    block: Matrix
    rows: Range
    columns: Range
    values: Matrix


def product(
    a: np.ndarray, b: np.ndarray, rows: Span, columns: Span, depth: Span, window: Window, consumer: Op
) -> Op:
    """`a[rows, depth] @ b[depth, columns]`. `a` has any strides; `b` has contiguous, padded rows."""
    return _product(a, b, rows, columns, depth, window.operands, consumer, BLOCK_DEPTH, None)


def product_transposed(
    a: np.ndarray, b: np.ndarray, rows: Span, columns: Span, window: Window, consumer: Op
) -> Op:
    """`a[rows] @ b[columns].T`. Both have contiguous rows of one length, padded with zeros."""
    depth = Span(0, a.shape[1])
    if len(a) <= FEW_ROWS:
        return _dot_products(a, b, rows, columns, depth, window.operands, consumer)
    packed = aligned_zeros(round_up(a.shape[1], lanes_of(a.dtype)) * strip_of(a.dtype), a.dtype)
    return _product(a, b, rows, columns, depth, window.operands, consumer, BLOCK_DEPTH, packed)


@contextmanager
def _row_blocks(
    code: Code, rows: Range, left: Value, right: Value, window: _WindowView, consumer: Callee
) -> Iterator[tuple[Value, Value]]:
    """Loop over a strip's blocks of rows, and call the consumer after the body has filled each."""
    strip = strip_of(window.block.dtype)
    with code.loop(rows.start, rows.stop, BLOCK_ROWS) as top:
        bottom = (top + BLOCK_ROWS).minimum(rows.stop)
        yield top, bottom
        window.rows.set(top, bottom)
        window.columns.set(left, right)
        window.values.cell.store((window.block.base + -(top * strip + left)).address)
        (window.values.cell + 1).store(code.constant(strip))
        consumer()


@kernel
def _product(
    code: Code,
    a: Matrix,
    b: Matrix,
    rows: Range,
    columns: Range,
    depth: Range,
    window_operands: list[Any],
    consumer: Callee,
    block_depth: Value,
    packed: Matrix | None,
) -> None:
    window = _WindowView(*window_operands)
    lanes, strip = lanes_of(a.dtype), strip_of(a.dtype)
    with code.when(rows.start < rows.stop), code.loop(columns.start, columns.stop, strip) as left:
        right = (left + strip).minimum(columns.stop)
        b_start, b_stride = b.base + left, b.row_stride
        if packed is not None:
            _transpose_strip(code, b, left, right, depth.stop, packed.base)
            b_start, b_stride = packed.base, code.constant(strip)
        n_vectors = (right - left + (lanes - 1)) // lanes
        with (
            _row_blocks(code, rows, left, right, window, consumer) as (top, bottom),
            code.loop(depth.start, depth.stop, block_depth) as k,
        ):
            arguments = [
                *(a.at(top, k).address, a.row_stride, a.column_stride),
                *((b_start + k * b_stride).address, b_stride),
                *(window.block.base.address, bottom - top),
                *((depth.stop - k).minimum(block_depth), k - depth.start, n_vectors),
            ]
            _call_block_product(code, a.dtype, arguments)


def _call_block_product(code: Code, dtype: np.dtype, arguments: list[Value]) -> None:
    """The tiles are most of the engine's code, so both forms of the product share one copy of them."""
    *operands, n_vectors = arguments
    for count in range(1, host().tile_vectors + 1):
        with code.when(n_vectors == count):
            code.call(_write_block_product(code, dtype, count), *operands)


def _write_block_product(caller: Code, dtype: np.dtype, n_vectors: int) -> str:
    parameters = [POINTER, INT64, INT64, POINTER, INT64, POINTER, INT64, INT64, INT64]
    code = Code(caller.function.module, f"block_{n_vectors}", parameters)
    code.function.linkage = "internal"
    code.function.attributes.add("noinline")
    a_address, a_row, a_depth, b_address, b_depth, c_address, n_rows, depth, depth_done = code.arguments
    a, b, c = (Pointer(address, dtype) for address in (a_address, b_address, c_address))
    lanes, strip = lanes_of(dtype), strip_of(dtype)

    def tile(top: Value, height: int) -> None:
        places = [[c + ((top + i) * strip + j * lanes) for j in range(n_vectors)] for i in range(height)]
        sums = [[Variable(code.constant(0, dtype, lanes)) for _ in row] for row in places]
        cells = [pair for row in zip(places, sums, strict=True) for pair in zip(*row, strict=True)]
        with code.when(depth_done > 0):
            for place, total in cells:
                total.value = place.load(lanes)
        with code.loop(0, depth) as k:
            column = a + (top * a_row + k * a_depth)
            vectors = [(b + (k * b_depth + j * lanes)).load(lanes) for j in range(n_vectors)]
            for i, row in enumerate(sums):
                factor = (column + a_row * i).load().splat(lanes)
                for total, vector in zip(row, vectors, strict=True):
                    total.value = factor * vector + total.value
        for place, total in cells:
            place.store(total.value)

    whole = n_rows // TILE_ROWS * TILE_ROWS
    with code.loop(0, whole, TILE_ROWS) as top:
        tile(top, TILE_ROWS)
    for height in range(1, TILE_ROWS):
        with code.when(n_rows - whole == height):
            tile(whole, height)
    code.builder.ret_void()
    return code.function.name


def _transpose_strip(code: Code, b: Matrix, left: Value, right: Value, depth: Value, packed: Pointer) -> None:
    """`packed[k, j] = b[left + j, k]`, a square of vectors at a time."""
    lanes, strip = lanes_of(b.dtype), strip_of(b.dtype)
    half = lanes // 2
    low = [lane + offset for lane in range(half) for offset in (0, lanes)]
    high = [lane + half for lane in low]
    with code.loop(left, right, lanes) as first:
        starts = [b.row((first + i).minimum(right - 1)) for i in range(lanes)]
        with code.loop(0, depth, lanes) as k:
            square = [(start + k).load(lanes) for start in starts]
            for _ in range(lanes.bit_length() - 1):
                square = [
                    square[i].shuffle(square[i + half], picks) for i in range(half) for picks in (low, high)
                ]
            for i, vector in enumerate(square):
                (packed + ((k + i) * strip + (first - left))).store(vector)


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
            _row_blocks(code, rows, left, right, window, consumer) as (top, bottom),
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
