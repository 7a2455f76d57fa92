"""Embedding tables: finding a value's rows, reading them, and sending gradients back.

A slot turns one column into `SLOT_WIDTH` inputs: `(1 - f) * table[i] + f * table[i + 1]`. For a category, i
is the level and f is 0. For a number, i is the last knot at or below it, and f is the way to the next.
"""

import numpy as np
from llvmlite import ir

from densefit.engine.code import Code, Value
from densefit.engine.kernel import Matrix, Range, kernel
from densefit.engine.rows import table_row

SLOT_WIDTH = 4
KNOT_GROUP = 16
"""Knots are searched sixteen at a time, in two rounds."""
MAX_KNOTS = KNOT_GROUP**2 - 1


def _count_at_most(vector: Value, x: Value) -> Value:
    return (vector <= x).bitcast(ir.IntType(KNOT_GROUP)).intrinsic("ctpop").astype(np.int64)


@kernel
def look_up(
    code: Code,
    into: Matrix,
    found: list[Matrix],
    features: Matrix,
    order: Matrix,
    table: Matrix,
    layout: Matrix,
    search: list[Matrix],
    rows: Range,
    slots: Range,
) -> None:
    """Fill each slot's columns of `into`, and note (i, f) in `found[:][row, slot]` for the backward pass.

    `layout[slot]` is (column, first table row, count of levels or knots). For numbers, `search` holds every
    sixteenth knot by slot, then the knots and their inverse gaps by table row. The row after a slot's last
    knot stands for a missing value.
    """
    found_rows, fractions = found
    with code.loop(slots.start, slots.stop) as slot:
        column, first, count = (layout.at(slot, field).load() for field in range(3))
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
            else:
                index, fraction = first + x.astype(np.int64), x.like(0)
            below, above = ((table.base + (index + i) * SLOT_WIDTH).load(SLOT_WIDTH) for i in (0, 1))
            (into.row(row) + slot * SLOT_WIDTH).store(below + (above - below) * fraction if search else below)
            (found_rows.row(row) + slot).store(index.astype(np.int32))
            (fractions.row(row) + slot).store(fraction)


@kernel
def scatter(
    code: Code, table_gradient: Matrix, gradient: Matrix, found: list[Matrix], rows: Range, slots: Range
) -> None:
    """Add the gradient of each slot's columns to the two table rows that it read."""
    found_rows, fractions = found
    with code.loop(rows.start, rows.stop) as row, code.loop(slots.start, slots.stop) as slot:
        whole = (gradient.row(row) + slot * SLOT_WIDTH).load(SLOT_WIDTH)
        upper = whole * (fractions.row(row) + slot).load()
        below = table_gradient.base + (found_rows.row(row) + slot).load().astype(np.int64) * SLOT_WIDTH
        for place, share in ((below, whole - upper), (below + SLOT_WIDTH, upper)):
            place.store(place.load(SLOT_WIDTH) + share)
