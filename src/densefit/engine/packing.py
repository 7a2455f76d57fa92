"""Copies of a product's operands in the order, and the precision, in which tiles read them.

A pair is two bfloat16 that are neighbours along the product's depth, in the place of one float32.
"""

from collections.abc import Callable

from densefit.engine.code import Code, Pointer, Value, call
from densefit.engine.target import lanes_of
from densefit.engine.tiles import BFLOAT_VECTOR


def _rounded(first: Value, second: Value) -> Value:
    """Two vectors of float32 as one of bfloat16, rounded to the nearest."""
    return call(first.builder, "llvm.x86.avx512bf16.cvtne2ps2bf16.512", BFLOAT_VECTOR, second, first)


def pairs_along(code: Code, start: Pointer, n_left: Value | None = None) -> Value:
    """A vector of pairs from consecutive values; with `n_left`, zeros beyond that many."""
    lanes = lanes_of(start.dtype)
    first, second = (
        (start + i).load(lanes, None if n_left is None else code.first_lanes(n_left - i, lanes))
        for i in (0, lanes)
    )
    return _rounded(first, second).bitcast(first.type)


def pair_rows(
    code: Code, source: Pointer, stride: Value, depth: Value, width: Value, into: Pointer, into_stride: int
) -> None:
    """`into[k, j] = (source[2k, j], source[2k + 1, j])`, in whole vectors. An odd depth ends with zeros."""
    lanes = lanes_of(source.dtype)
    interleaved = [lane + offset for lane in range(lanes) for offset in (0, lanes)]

    def write(k: Value, has_second: bool) -> None:
        with code.loop(0, width, lanes) as j:
            first = (source + (2 * k * stride + j)).load(lanes)
            second = (source + ((2 * k + 1) * stride + j)).load(lanes) if has_second else first.like(0)
            both = _rounded(first, second)
            (into + (k * into_stride + j)).store(both.shuffle(both, interleaved).bitcast(first.type))

    with code.loop(0, depth >> 1) as k:
        write(k, True)
    with code.when(depth & 1 == 1):
        write(depth >> 1, False)


def pair_columns(
    code: Code, source: Pointer, stride: Value, n_rows: Value, depth: Value, into: Pointer, into_stride: Value
) -> None:
    """`into[i, k] = (source[i, 2k], source[i, 2k + 1])`. An odd depth ends with zeros."""
    with code.loop(0, n_rows) as i:
        for k, mask in code.vectors(code.constant(0), depth, 2 * lanes_of(source.dtype)):
            pairs = pairs_along(code, source + (i * stride + k), None if mask is None else depth - k)
            (into + (i * into_stride + (k >> 1))).store(pairs)


def transpose(
    code: Code,
    lanes: int,
    n_rows: Value,
    n_columns: Value,
    load: Callable[[Value, Value], Value],
    store: Callable[[Value, Value, Value], None],
) -> None:
    """Whole squares of vectors from `load(row, column)`, transposed to `store(column, row, vector)`."""
    half = lanes // 2
    low = [lane + offset for lane in range(half) for offset in (0, lanes)]
    high = [lane + half for lane in low]
    with code.loop(0, n_rows, lanes) as top, code.loop(0, n_columns, lanes) as left:
        square = [load((top + i).minimum(n_rows - 1), left) for i in range(lanes)]
        for _ in range(lanes.bit_length() - 1):
            square = [
                square[i].shuffle(square[i + half], picks) for i in range(half) for picks in (low, high)
            ]
        for i, vector in enumerate(square):
            store(left + i, top, vector)
