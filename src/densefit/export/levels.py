"""From the text of categories to their codes. The encoder's own `Levels` decide every code."""

from collections.abc import Iterator, Sequence

import numpy as np

from densefit.columns import Levels
from densefit.columns.cells import GAP_SPELLINGS, Cells
from densefit.columns.dates import ISO_DATE
from densefit.columns.levels import NUMBER, TRUTH_NAMES
from densefit.onnx_graph import Builder


def print_codes(builder: Builder, text: str, all_levels: Sequence[Levels]) -> str:
    """From text shaped (n_columns, n_rows) to int64 codes of that shape.

    All columns share their tables, in which a key is the column's number and then a spelling.
    """
    op, n_columns = builder.op, len(all_levels)
    flat, by_column = np.array([-1], np.int64), np.array([n_columns, -1], np.int64)
    prefixes = np.array([[f"{number}:"] for number in range(n_columns)], object)
    any_case, exact = _tables(prefixes[:, 0], all_levels)

    # Splitting into one piece trims spaces. An extra row keeps that piece there when every cell is blank.
    pieces = op("StringSplit", op("Concat", text, prefixes, axis=1), n_outputs=2, maxsplit=0)
    keys = op("Reshape", op("StringConcat", prefixes, op("Reshape", pieces, by_column)), flat)
    # The default locale is absent from most containers.
    codes = builder.look_up(op("StringNormalizer", keys, case_change_action="LOWER", locale="C"), any_case, 0)
    if exact:
        codes = op("Max", codes, builder.look_up(keys, exact, 0))
    start, axis = np.array([0], np.int64), np.array([1], np.int64)
    return op("Slice", op("Reshape", codes, by_column), start, flat, axis)


def _tables(prefixes: np.ndarray, all_levels: Sequence[Levels]) -> tuple[dict[str, int], dict[str, int]]:
    """Codes by lower-case key, and by exact key where letter case matters. Code 0 needs no entry."""
    codes: dict[str, int] = {}
    for prefix, levels in zip(prefixes, all_levels, strict=True):
        spellings = list(_spellings(levels))
        found = np.maximum(levels.look_up(Cells(spellings)), 0).astype(int).tolist()
        codes.update(zip((prefix + spelling for spelling in spellings), found, strict=True))
    lowered = [key.encode().lower().decode() for key in codes]  # As the C locale does: ASCII alone.
    any_case: dict[str, int] = {}
    for key, code in zip(lowered, codes.values(), strict=True):
        if any_case.setdefault(key, code) != code:
            any_case[key] = 0
    # Some systems lower other letters too, so those get an exact entry as well.
    exact = {
        key: code
        for (key, code), lower in zip(codes.items(), lowered, strict=True)
        if code and not (any_case[lower] and key.isascii())
    }
    return {key: code for key, code in any_case.items() if code} or {"": 0}, exact


def _spellings(levels: Levels) -> Iterator[str]:
    """Each level's name, and what `str` makes of the values that it may have come from."""
    # A gap's spelling is left to a level that has it in any letter case.
    yield from sorted((GAP_SPELLINGS | TRUTH_NAMES.keys()) - {name.lower() for name in levels.names})
    yield from levels.pooled
    for name in levels.names:
        yield name
        if NUMBER.fullmatch(name):
            number = float(name)
            yield repr(number)
            yield str(int(number)) if number.is_integer() else repr(float(np.float32(number)))
        elif ISO_DATE.fullmatch(name):
            yield name.replace("T", " ") + " 00:00:00"[len(name) - len("2024-01-31") :]
