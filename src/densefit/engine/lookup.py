"""Embedding tables: finding a value's rows, reading them, and sending gradients back.

A slot turns one column into `SLOT_WIDTH` inputs: `(1 - f) * table[i] + f * table[i + 1]`. For a category, i
is the level and f is 0. For a number, i is the last knot at or below it, and f is the way to the next.
`layout[slot]` is (column, first table row, count of levels or knots). The row after a slot's last knot
stands for a missing value.
"""

from collections.abc import Iterator

import numpy as np
from llvmlite import ir

from densefit.engine.code import Code, Pointer, Value, Variable
from densefit.engine.kernel import Matrix, Range, kernel
from densefit.engine.rows import table_row

SLOT_WIDTH = 4
KNOT_GROUP = 16
"""Knots are searched sixteen at a time, in two rounds."""
MAX_KNOTS = KNOT_GROUP**2 - 1


def _count_at_most(vector: Value, x: Value) -> Value:
    return (vector <= x).bitcast(ir.IntType(KNOT_GROUP)).intrinsic("ctpop").astype(np.int64)


def _row(table: Matrix, index: Value) -> Pointer:
    return table.base + index * SLOT_WIDTH


def _slots(code: Code, layout: Matrix, n_slots: Value) -> Iterator[tuple[Value, ...]]:
    with code.loop(0, n_slots) as slot:
        yield slot, *(layout.at(slot, field).load() for field in range(3))


@kernel
def look_up(
    code: Code,
    into: Matrix,
    found: list[Matrix],
    features: Matrix,
    order: Matrix,
    table: Matrix,
    layout: Matrix,
    n_slots: Value,
    search: list[Matrix],
    rows: Range,
) -> None:
    """Fill each slot's columns of `into`, and note (i, f) in `found[:][row, slot]` for the backward pass.

    For numbers, `search` holds every sixteenth knot by slot, then knots and inverse gaps by table row.
    """
    for slot, column, first, count in _slots(code, layout, n_slots):
        if search:
            coarse, knots, inverse_gaps = search[0].row(slot).load(KNOT_GROUP), search[1].base, search[2].base
            lowest, highest = (knots + first).load(), (knots + (first + count - 1)).load()
        else:
            highest = (count - 1).astype(table.dtype)
            lowest = highest.like(0)
        with code.loop(rows.start, rows.stop) as row:
            raw = (features.row(table_row(order, row)) + column).load()
            # Written so that a NaN lands on the lowest value too: no index can leave the table.
            x = (raw > lowest).choose(raw, lowest).minimum(highest)
            if search:
                group = first + (_count_at_most(coarse, x) - 1) * KNOT_GROUP
                knot = group + _count_at_most((knots + group).load(KNOT_GROUP), x) - 1
                fraction = (x - (knots + knot).load()) * (inverse_gaps + knot).load()
                index = (raw == raw).choose(knot, first + count)
                below, above = (_row(table, index + i).load(SLOT_WIDTH) for i in (0, 1))
                value = below + (above - below) * fraction
                (found[1].row(row) + slot).store(fraction)
            else:
                index = first + x.astype(np.int64)
                value = _row(table, index).load(SLOT_WIDTH)
            (into.row(row) + slot * SLOT_WIDTH).store(value)
            (found[0].row(row) + slot).store(index.astype(np.int32))


@kernel
def scatter(
    code: Code, table_gradient: Matrix, gradient: Matrix, found: list[Matrix], n_slots: Value, rows: Range
) -> None:
    """Add the gradient of each slot's columns to the table rows that it read."""
    with code.loop(rows.start, rows.stop) as row, code.loop(0, n_slots) as slot:
        shares = [(gradient.row(row) + slot * SLOT_WIDTH).load(SLOT_WIDTH)]
        if len(found) > 1:
            upper = shares[0] * (found[1].row(row) + slot).load()
            shares = [shares[0] - upper, upper]
        index = (found[0].row(row) + slot).load().astype(np.int64)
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
