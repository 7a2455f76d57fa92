"""Decide what a column is from its values, and fit it."""

import re
from collections import Counter
from datetime import date, time, timedelta
from typing import Any

import numpy as np

from densefit.columns.cells import Cells, Values, as_cells, reads_as_gap, tally
from densefit.columns.dates import CALENDAR, CLOCK, ISO_DATE
from densefit.columns.levels import GAP, Levels
from densefit.columns.numbers import is_number
from densefit.columns.records import READERS, Column
from densefit.columns.scaling import Scaling, fit_scaling

NEARLY_ALL = 0.9
MANY_VALUES = 10  # With more distinct numbers than this, a text column is not a set of codes.
IDENTIFIER_ROWS = 20  # In fewer rows than this, values can all differ by chance.
_INSPECTED_VALUES = 500

_PLAIN_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?")
# A number as people write one: with a currency, separators, a decimal comma or a unit.
_WRITTEN_NUMBER = re.compile(
    r"[-+(<>\u2212]?[$€£¥]? ?-?(\d+|\d{1,3}([,.'\s]\d{3})+)([.,]\d+)?\)?"
    r"\s?(?P<unit>[%$€£¥]|[a-zA-Z°µ/²]{1,6})?"
)
_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\W_])?id|id[\W_].*|index|idx|key|no\.?|#|row([\W_]?(id|names?|no|num|number|index))?"
    r"|unnamed: \d+|__index_level_\d+__|)|.*[a-z](Id|ID)"
)


def fit_column(name: str, values: Values, *, categorical: bool, plain: bool) -> Column:
    """Return the record of one column. `categorical` forces it to be a category."""
    if isinstance(values, np.ndarray) and not categorical:
        kind = {"M": "date", "m": "duration"}.get(values.dtype.kind, "number")
        return _fit_quantity(name, kind, READERS[kind](values), plain)
    cells = as_cells(values)
    distinct, counts = tally(cells)
    if categorical:
        return _fit_category(name, distinct, counts)
    kind = _guess_kind(cells, distinct, counts)
    if kind != "category":
        return _fit_quantity(name, kind, _read_guessed(kind, cells), plain)
    n_rows = int(counts.sum())
    if _nearly_all_distinct(len(distinct), n_rows) and _nearly_all_distinct(_count_values(distinct), n_rows):
        return Column(name, "identifier", "not used: an identifier (nearly every row has its own value)")
    return _fit_category(name, distinct, counts)


def describe_numbers(scaling: Scaling) -> str:
    if scaling.n_distinct == 1:
        return "one value or missing; only the gaps are used"
    return f"centred on {scaling.center:.4g}, scaled by {scaling.scale:.4g}" + _gap_note(scaling.has_missing)


def unused_constant(name: str) -> Column:
    return Column(name, "constant", "not used: the same in every row")


def _unused_empty(name: str) -> Column:
    return Column(name, "empty", "not used: missing in every row")


def _gap_note(has_missing: bool) -> str:
    return "; has gaps" if has_missing else ""


def _nearly_all_distinct(n_distinct: int, n_rows: int) -> bool:
    return n_rows >= IDENTIFIER_ROWS and n_distinct >= NEARLY_ALL * n_rows


def _count_values(distinct: list[Any]) -> int:
    """How many are not NaN, each of which counts as distinct."""
    types = Counter(map(type, distinct))
    return len(distinct) - types[float] - types[np.float64]


def _guess_kind(cells: Cells, distinct: list[Any], counts: np.ndarray) -> str:
    """Say whether text or objects are numbers, dates, durations or a category."""
    present = _inspect(distinct)
    values = [distinct[i] for i in present]
    texts = [value.strip() for value in values if isinstance(value, str)]
    if not values:  # "None" beside "n/a" may still be two answers, but NaNs are all the same.
        return "category" if any(isinstance(value, str) for value in distinct) else "number"
    looks = _looks(values)
    kind = max(READERS, key=looks.count)
    alike = np.array(looks) == kind
    if kind == "number" and cells.declared and not any("." in text or "," in text for text in texts):
        return "category"  # Numbers used as codes.
    if alike.all() and (not texts or kind == "date" or _are_measurements(texts)):
        return kind
    share = max(alike.mean(), np.average(alike, weights=counts[present]))
    return kind if alike.sum() > MANY_VALUES and share >= NEARLY_ALL else "category"


def _inspect(distinct: list[Any]) -> list[int]:
    """The positions of some values that are not gaps, from all over the list."""
    step = 1 + len(distinct) // _INSPECTED_VALUES
    present = [i for i in range(0, len(distinct), step) if not reads_as_gap(distinct[i])]
    if step > 1 and len(present) < _INSPECTED_VALUES // 4:  # Each NaN counts as a distinct value.
        present = [i for i, value in enumerate(distinct) if not reads_as_gap(value)]
        return present[:: 1 + len(present) // _INSPECTED_VALUES]
    return present


def _are_measurements(texts: list[str]) -> bool:
    """Whether these are plain numbers, some with fractions, which codes seldom have."""
    return all(map(_PLAIN_NUMBER.fullmatch, texts)) and any(float(text) % 1 for text in texts)


def _looks(values: list[Any]) -> list[str]:
    """The kind that each value resembles. Only the commonest unit counts: 12A and 14C are codes."""
    looks = list(map(_look, values))
    units = Counter(unit for _, unit in looks if unit)
    accepted = {"", *(unit for unit, _ in units.most_common(1))}
    return [kind if unit in accepted else "category" for kind, unit in looks]


def _look(value: Any) -> tuple[str, str]:
    if isinstance(value, bytes):
        value = value.decode(errors="replace")
    if isinstance(value, str):
        text = value.strip()
        if _PLAIN_NUMBER.fullmatch(text):
            return "number", ""
        if written := _WRITTEN_NUMBER.fullmatch(text):
            return "number", written["unit"] or ""
        return "date" if ISO_DATE.fullmatch(text) else "duration" if CLOCK.fullmatch(text) else "category", ""
    if isinstance(value, date | np.datetime64):
        return "date", ""
    if isinstance(value, time | timedelta | np.timedelta64):
        return "duration", ""
    return "number" if is_number(value) else "category", ""


def _read_guessed(kind: str, cells: Cells) -> np.ndarray:
    try:
        return READERS[kind](cells)
    except ValueError as error:
        raise ValueError(
            f"{error} Its values look like {kind}s: correct them, or name the column in categorical= "
            "if they are codes."
        ) from None


def _fit_quantity(name: str, kind: str, numbers: np.ndarray, plain: bool) -> Column:
    scaling = fit_scaling(numbers, plain)
    if scaling is None:
        return _unused_empty(name) if np.isnan(numbers[0]) else unused_constant(name)
    if kind == "date":
        return _fit_date(name, numbers, scaling, plain)
    if kind == "duration":
        return Column(
            name, kind, f"duration or time of day in seconds, {describe_numbers(scaling)}", (scaling,)
        )
    if _IDENTIFIER_NAME.fullmatch(name.strip()) and _is_counter(numbers):
        return Column(name, "identifier", "not used: an identifier (it numbers the rows)")
    return Column(name, kind, f"number, {describe_numbers(scaling)}", (scaling,))


def _is_counter(numbers: np.ndarray) -> bool:
    ordered = np.sort(numbers)
    n_distinct = 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
    return _nearly_all_distinct(n_distinct, len(numbers)) and bool((np.floor(ordered) == ordered).all())


def _fit_date(name: str, seconds: np.ndarray, instant: Scaling, plain: bool) -> Column:
    span = np.nanmax(seconds) - np.nanmin(seconds)
    fitted = (
        fit_scaling(part.formula(seconds), plain, part_name)
        for part_name, part in CALENDAR.items()
        if span >= part.span
    )
    parts = [scaling for scaling in fitted if scaling and scaling.n_distinct > 1]
    listed = ", ".join(["the instant", *(scaling.part for scaling in parts)])
    return Column(name, "date", f"date, as {listed}{_gap_note(instant.has_missing)}", (instant, *parts))


def _fit_category(name: str, distinct: list[Any], counts: np.ndarray) -> Column:
    levels = Levels.fit(distinct, counts)
    if not levels.names:
        return Column(name, "identifier", "not used: an identifier (every row has its own value)")
    if len(levels.names) == 1 and not levels.pooled:
        return _unused_empty(name) if levels.names == (GAP,) else unused_constant(name)
    description = f"category with {len(levels.names):,} levels"
    if GAP in levels.names:
        description += ", one of them for gaps"
    if levels.pooled:
        description += f"; {len(levels.pooled):,} rare levels pooled"
    return Column(name, "category", description, levels=levels)
