"""A category's levels: named by value whatever their type, and numbered by frequency."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np

from densefit.columns.cells import GAP_SPELLINGS, Cells, is_gap, unsupported
from densefit.columns.dates import ISO_DATE, date_seconds, duration_seconds
from densefit.columns.numbers import is_number
from densefit.names import loosen

GAP = ""  # The name of the level that missing values form.
UNSEEN = -1
MANY_LEVELS = 50  # With more levels than this, the rare ones are pooled.
MAX_CODE = 2**24  # float32 holds every integer up to here.

NUMBER = re.compile(r"[-+]?(\d{1,40}\.?\d{0,40}|\.\d{1,40})([eE][-+]?\d{1,2})?")
_WHOLE = re.compile(r"-?\d+\.0")
TRUTH_NAMES = {"true": "1", "false": "0"}


@dataclass(frozen=True)
class Levels:
    """`names[i]` has code i + 1. Code 0 is for the `pooled` names and for anything unseen."""

    names: tuple[str, ...]
    pooled: tuple[str, ...] = ()

    @classmethod
    def fit(cls, values: list[Any], counts: np.ndarray) -> "Levels":
        """Number the levels, given distinct values and the rows that hold each."""
        rows: dict[str, int] = {}
        for name, count in zip(map(level_name, values), counts.tolist(), strict=True):
            rows[name] = rows.get(name, 0) + count
        least = _least_rows(np.array(list(rows.values())))
        kept = sorted(name for name, count in rows.items() if count >= least or name == GAP)
        kept.sort(key=_numeric_order)
        kept.sort(key=rows.__getitem__, reverse=True)  # Stable, so ties stay in order of value.
        del kept[MAX_CODE:]
        return cls(tuple(kept), tuple(sorted(rows.keys() - kept)))

    def look_up(self, cells: Cells) -> np.ndarray:
        """Return the code of each of `cells.values` as float32, with UNSEEN for new levels."""
        try:
            codes: list[Any] = list(map(self._exact.get, cells.values))
        except TypeError:  # An unhashable cell, which the slow path reports.
            codes = [None] * len(cells.values)
        if None in codes:
            pairs = zip(codes, cells.values, strict=True)
            codes = [self._search(value) if code is None else code for code, value in pairs]
        return np.array(codes, np.float32)

    def _search(self, value: Any) -> int:
        name = level_name(value)
        if name in self._exact:
            return self._exact[name]
        loose = _loose_name(name)
        if loose not in self._loose and loose in GAP_SPELLINGS:
            return self._exact.get(GAP, UNSEEN)
        return self._loose.get(loose, UNSEEN)

    @cached_property
    def _exact(self) -> dict[str, int]:
        return dict.fromkeys(self.pooled, 0) | {name: code for code, name in enumerate(self.names, 1)}

    @cached_property
    def _loose(self) -> dict[str, int]:
        loose = list(map(_loose_name, self._exact))
        uses = Counter(loose)
        pairs = zip(loose, self._exact.values(), strict=True)
        return {name: code if uses[name] == 1 else UNSEEN for name, code in pairs}


def level_name(value: Any) -> str:
    """Return the one spelling of a value: 1, 1.0, "1" and " 1.0" are all "1", and any gap is GAP."""
    if isinstance(value, str):
        text = value.strip()
        return text[:-2] if text.endswith(".0") and _WHOLE.fullmatch(text) else text
    if type(value) is int:
        return str(value)
    if isinstance(value, bytes):
        return level_name(value.decode(errors="backslashreplace"))
    if value.__hash__ is None or isinstance(value, complex | np.complexfloating):
        raise unsupported(value)
    if is_gap(value):
        return GAP
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if is_number(value):
        return _number_name(value)
    if isinstance(value, date | np.datetime64):
        instant = np.datetime64(round(date_seconds(value) * 1e6), "us")
        return str(np.datetime_as_string(instant, "auto"))
    if isinstance(value, time | timedelta | np.timedelta64):
        return _number_name(duration_seconds(value))
    return level_name(str(value))


def _number_name(value: Any) -> str:
    number = float(value)
    if number.is_integer():
        return str(int(value))
    narrow = np.float32(number)
    # A float32 0.1 is 0.10000000149 as a float64, and is still the level 0.1.
    return repr(float(str(narrow)) if float(narrow) == number else number)


def _loose_name(name: str) -> str:
    """The spelling shared by "Red" and "RED", by "007" and 7, or by "TRUE" and 1."""
    if NUMBER.fullmatch(name):
        return _number_name(Decimal(name))
    if ISO_DATE.fullmatch(name):
        try:
            return repr(date_seconds(name)) + " s"
        except ValueError:
            return loosen(name)
    loose = loosen(name)
    return TRUTH_NAMES.get(loose, loose)


def _numeric_order(name: str) -> float:
    return float(name) if NUMBER.fullmatch(name) else np.inf


def _least_rows(counts: np.ndarray) -> int:
    """How many rows a level needs for a code of its own."""
    if len(counts) <= MANY_LEVELS:
        return 1
    # Pairs say little, but where they are most of the table they are all there is to learn from.
    return 3 if 2 * counts[counts >= 3].sum() >= counts.sum() else 2
