"""Shuffling and dropout as pure functions of a key and a position, with no state and no index array."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from densefit.engine.code import BOOL, Code, Value, Variable
from densefit.engine.kernel import Matrix, Range, kernel
from densefit.engine.memory import Span
from densefit.engine.target import lanes_of

# Odd 32-bit multipliers with good avalanche, as signed numbers.
_ODD = (0x7FEB352D, 0x2C1B3C6D, 0x297A2D39, -0x61C8864F)


def _mix(x: Value) -> Value:
    x = (x ^ (x >> 16)) * _ODD[0]
    return (x ^ (x >> 15)) * _ODD[1]


class Noise(NamedTuple):
    """Random numbers that depend only on a key, a stream, a row's place in the epoch and a column."""

    key: np.ndarray
    stream: int
    chunk: Span


def uniform_rows(
    code: Code, lanes: int, key: Matrix, stream: Value, chunk: Range
) -> Callable[[Value], Callable[[Value], Value]]:
    """`uniform_rows(...)(row)(column)` is a vector of uniform numbers for consecutive columns."""
    first = _mix((key.base.load() + stream).astype(np.int32)) + chunk.start.astype(np.int32)

    def for_row(row: Value) -> Callable[[Value], Value]:
        counters = code.lane_numbers(lanes) * _ODD[3] + _mix(first + row.astype(np.int32))

        def for_columns(column: Value) -> Value:
            x = counters + column.astype(np.int32) * _ODD[3]
            return (((x ^ (x >> 15)) * _ODD[2]) >> 8).astype(np.float32) * 2.0**-24

        return for_columns

    return for_row


@kernel
def choose_rows(
    code: Code, order: Matrix, rows: Range, chunk: Range, key: Matrix, shuffled: Range, subset: Matrix
) -> None:
    """Fill `order[rows]` with the table rows at the chunk's positions in this epoch.

    Positions are permuted if the span `shuffled` is not empty, and then looked up in `subset` if it is bound.
    """
    lanes = lanes_of(np.int32)
    n_rows = shuffled.stop.astype(np.int32)
    with code.loop(rows.start, rows.stop, lanes) as row:
        index = Variable(code.lane_numbers(lanes) + (chunk.start + row).astype(np.int32))
        with code.when(n_rows > 0):
            permute = _permutation(code, n_rows, key.base.load().astype(np.int32))
            index.value = permute(index.value.minimum(n_rows - 1))
            # Following a cycle until it re-enters the table makes a permutation of the table.
            with code.repeat() as leave_if:
                outside = index.value >= n_rows
                leave_if(~outside.any())
                index.value = outside.choose(permute(index.value), index.value)
        # Past the end may lie another thread's rows, already looked up in the subset.
        (order.base + row).store(index.value, code.first_lanes(rows.stop - row, lanes))
    with code.when(subset.is_bound), code.loop(rows.start, rows.stop) as row:
        place = order.base + row
        place.store(subset.row(place.load().astype(np.int64)).load())


def _permutation(code: Code, n_rows: Value, key: Value) -> Callable[[Value], Value]:
    """A keyed bijection on the smallest power of two that holds the rows; at least 64, to mix well."""
    false = n_rows.wrap(BOOL(0))
    n_bits = 32 - code.call("llvm.ctlz.i32", (n_rows - 1) | 63, false, returns=n_rows.type)
    mask, half = (n_bits.like(1) << n_bits) - 1, (n_bits + 1) >> 1
    round_keys = [_mix(key + multiplier) >> 1 for multiplier in _ODD[:3]]

    def permute(x: Value) -> Value:
        for round_key, multiplier in zip(round_keys, _ODD, strict=False):
            x = (x * multiplier + round_key) & mask
            x = x ^ (x >> half)
        return x

    return permute
