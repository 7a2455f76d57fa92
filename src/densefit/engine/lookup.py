"""Embedding tables: finding a value's rows, reading them, and sending gradients back.

A slot turns one column into `SLOT_WIDTH` inputs: `(1 - f) * table[i] + f * table[i + 1]`. For a category, i
is the level and f is 0. For a number, i is the last knot at or below it, and f is the way to the next.
`layout[slot]` is (column, first table row, count of levels or knots). The row after a slot's last knot
stands for a missing value.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from densefit.engine.code import Code, Pointer, Value, Variable, call
from densefit.engine.kernel import Matrix, Range, kernel
from densefit.engine.memory import aligned_matrix
from densefit.engine.target import host, lanes_of

SLOT_WIDTH = 4
TREE_LEVELS = 8
MAX_KNOTS = 2**TREE_LEVELS - 1
_SLOTS_AT_ONCE = 8
"""Few enough for their tables to stay in L1, yet enough to space out the uses of one table row."""
_SHUFFLES = {8: "llvm.x86.avx2.permps", 16: "llvm.x86.avx512.permvar.sf.512"}


def _row(table: Matrix, index: Value) -> Pointer:
    return table.base + index * SLOT_WIDTH


def _slots(code: Code, layout: Matrix, n_slots: Value) -> Iterator[tuple[Value, ...]]:
    with code.loop(0, n_slots) as slot:
        yield slot, *(layout.at(slot, field).load() for field in range(3))


def search_trees(knots: np.ndarray, firsts: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For each slot: its first knot, then a binary tree of the others, level by level, and then its last."""
    nodes = np.arange(1, 2**TREE_LEVELS)
    level = np.frexp(nodes)[1] - 1
    n_levels = np.frexp(counts - 1)[1][:, None]
    ranks = np.ldexp(2 * (nodes - 2**level) + 1, n_levels - level - 1).astype(np.int64)
    trees = aligned_matrix(len(counts), 2**TREE_LEVELS + 1, knots.dtype)
    trees[:, 1:-1] = np.where(
        ranks < counts[:, None], knots.take(firsts[:, None] + ranks, mode="clip"), np.inf
    )
    trees[:, 0], trees[:, -1] = knots[firsts], knots[firsts + counts - 1]
    return trees


def _clamped(x: Value, lowest: Value, highest: Value) -> Value:
    """A NaN lands on the lowest value too, so that no index can leave the table."""
    return (x > lowest).choose(x, x.like(lowest)).minimum(highest)


@kernel
def find(
    code: Code,
    found: list[Matrix],
    features: Matrix,
    order: Matrix,
    layout: Matrix,
    n_slots: Value,
    trees: Matrix | None,
    rows: Range,
) -> None:
    """Write i to `found[0][slot, row]`; and for numbers, which have search `trees`, f to `found[1]`."""
    lanes = lanes_of(features.dtype)
    for slot, column, first, count in _slots(code, layout, n_slots):
        with code.loop(rows.start, rows.stop, lanes) as row:
            mask = code.first_lanes(rows.stop - row, lanes)
            starts = (order.base + row).load(lanes).astype(np.int64) * features.row_stride
            raw = (features.base + column).gather(starts, mask)
            if trees is None:
                highest = (count - 1).astype(features.dtype)
                index = _clamped(raw, highest.like(0), highest).astype(np.int32)
            else:
                index, fraction = _descend(code, trees.row(slot), count, raw)
                index = (raw == raw).choose(index, count.astype(np.int32))
                (found[1].row(slot) + row).store(fraction, mask)
            (found[0].row(slot) + row).store(index + first.astype(np.int32), mask)


def _descend(code: Code, tree: Pointer, count: Value, raw: Value) -> tuple[Value, Value]:
    x = _clamped(raw, tree.load(), (tree + 2**TREE_LEVELS).load())
    index = Variable(code.constant(0, np.int32, x.lanes))
    below, above = Variable(x.like(tree.load())), Variable(x.like(np.inf))
    for n_nodes in (2**level for level in range(TREE_LEVELS)):
        with code.when(count > n_nodes):
            knot = take(tree + n_nodes, n_nodes, index.value)
            is_past = knot <= x
            below.value, above.value = is_past.choose(knot, below.value), is_past.choose(above.value, knot)
            index.value = 2 * index.value + is_past.astype(np.int32)
    return index.value, (x - below.value) / (above.value - below.value)


def take(table: Pointer, size: int, index: Value) -> Value:
    """`table[index]` for a table whose size is a power of two. Shuffles are much faster than a gather."""
    lanes = index.lanes
    shuffle = _SHUFFLES.get(lanes) if table.dtype == np.float32 and host().has("avx2") else None
    if size == 1:
        return table.load().splat(lanes)
    if not shuffle:
        return table.gather(index.astype(np.int64), index == index)
    if size > lanes:
        half = size // 2
        return (index & half == 0).choose(take(table, half, index), take(table + half, half, index))
    vector = table.load(lanes)
    return call(table.builder, shuffle, vector.type, vector, index)


def _found(code: Code, found: list[Matrix], n_slots: Value, rows: Range) -> Iterator[tuple[Any, ...]]:
    """Loop over (row, first input of a slot, i, f); f is None for categories."""
    with (
        code.loop(0, n_slots, _SLOTS_AT_ONCE) as first,
        code.loop(rows.start, rows.stop) as row,
        code.loop(first, (first + _SLOTS_AT_ONCE).minimum(n_slots)) as slot,
    ):
        index, *fraction = ((each.row(slot) + row).load() for each in found)
        yield row, slot * SLOT_WIDTH, index.astype(np.int64), fraction[0] if fraction else None


@kernel
def look_up(
    code: Code, into: Matrix, table: Matrix, found: list[Matrix], n_slots: Value, rows: Range
) -> None:
    """Fill each slot's columns of `into`."""
    for row, column, index, fraction in _found(code, found, n_slots, rows):
        value = _row(table, index).load(SLOT_WIDTH)
        if fraction is not None:
            value = value + (_row(table, index + 1).load(SLOT_WIDTH) - value) * fraction
        (into.row(row) + column).store(value)


@kernel
def scatter(
    code: Code, table_gradient: Matrix, gradient: Matrix, found: list[Matrix], n_slots: Value, rows: Range
) -> None:
    """Add the gradient of each slot's columns to the table rows that it read."""
    for row, column, index, fraction in _found(code, found, n_slots, rows):
        shares = [(gradient.row(row) + column).load(SLOT_WIDTH)]
        if fraction is not None:
            upper = shares[0] * fraction
            shares = [shares[0] - upper, upper]
        for i, share in enumerate(shares):
            place = _row(table_gradient, index + i)
            place.store(place.load(SLOT_WIDTH) + share)


@kernel
def sum_steps(
    code: Code, curves: Matrix, steps: Matrix, layout: Matrix, n_slots: Value, lanes: Matrix
) -> None:
    """Curves from their steps: outwards from the middle knot, `value = carry * previous + gain * step`.

    `lanes` is (carry, gain), with a value of each for every one of a slot's inputs.
    """
    carry, gain = (lanes.row(i).load(SLOT_WIDTH) for i in (0, 1))
    for _, _, first, count in _slots(code, layout, n_slots):
        middle = count >> 1
        for start, direction, length in (
            (middle, -1, middle + 1),
            (middle, 1, count - middle),
            (count, 1, 1),
        ):
            height = Variable(code.constant(0, steps.dtype, SLOT_WIDTH))
            with code.loop(0, length) as distance:
                index = first + start + distance * direction
                height.value = height.value * carry + _row(steps, index).load(SLOT_WIDTH)
                _row(curves, index).store(height.value * gain)


@kernel
def sum_steps_backward(
    code: Code, of_steps: Matrix, of_curves: Matrix, layout: Matrix, n_slots: Value, lanes: Matrix
) -> None:
    """Add the gradient of curves' values to that of their steps, and clear it."""
    carry, gain = (lanes.row(i).load(SLOT_WIDTH) for i in (0, 1))
    zero = code.constant(0, of_steps.dtype, SLOT_WIDTH)
    for _, _, first, count in _slots(code, layout, n_slots):
        middle = count >> 1
        for end, direction, length in ((0, 1, middle + 1), (count - 1, -1, count - middle), (count, 1, 1)):
            beyond = Variable(zero)
            with code.loop(0, length) as distance:
                index = first + end + distance * direction
                beyond.value = beyond.value * carry + _row(of_curves, index).load(SLOT_WIDTH)
                _row(of_curves, index).store(zero)
                _row(of_steps, index).store(beyond.value * gain + _row(of_steps, index).load(SLOT_WIDTH))
