"""Arrow constants and searches.

`pyarrow.array`, `pyarrow.scalar` and `to_numpy` import pandas where it is installed, which takes longer
than reading a small file. So constants are built from buffers.
"""

from array import array
from collections.abc import Iterable
from itertools import accumulate
from typing import TypeAlias

import pyarrow as pa
import pyarrow.compute as pc

Cells: TypeAlias = pa.Array | pa.ChunkedArray


def strings(values: Iterable[str]) -> pa.Array:
    encoded = [value.encode() for value in values]
    offsets = array("i", accumulate(map(len, encoded), initial=0))
    return pa.StringArray.from_buffers(len(encoded), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded)))


def constant(value: str | float, arrow_type: pa.DataType | str = "string") -> pa.Scalar:
    return strings([str(value)]).cast(arrow_type)[0]


def count(mask: Cells) -> int:
    return pc.sum(mask).as_py() or 0


def first(mask: Cells) -> int | None:
    """The position of the first true value."""
    return pc.indices_nonzero(mask)[0].as_py() if pc.any(mask).as_py() else None


def matches(cells: Cells, pattern: str) -> Cells:
    """Which cells match `pattern` from end to end, in any letter case."""
    return pc.match_substring_regex(cells, f"^(?:{pattern})$", ignore_case=True)


def null_where(cells: Cells, mask: Cells) -> Cells:
    return pc.if_else(mask, pa.nulls(1, cells.type)[0], cells) if pc.any(mask).as_py() else cells


def is_filled(cells: Cells) -> Cells:
    """Which cells hold more than spaces. Never null."""
    length = pc.binary_length(pc.utf8_trim_whitespace(cells))
    return pc.and_kleene(pc.is_valid(length), length.cast(pa.bool_()))


def try_cast(cells: Cells, arrow_type: pa.DataType) -> Cells | None:
    """The cells as `arrow_type`, or None unless all convert."""
    try:
        if len(cells) > 256:  # A failing cast still visits every cell, slowly.
            cells.slice(0, 16).cast(arrow_type)
        return cells.cast(arrow_type)
    except pa.ArrowInvalid:
        return None
