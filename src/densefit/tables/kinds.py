"""Give each column its type, the same way for every format and for every chunk of a stream."""

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from densefit.tables import numbers, times
from densefit.tables.arrays import Cells, count, first, matches, strings
from densefit.tables.column import Column, Parsed
from densefit.tables.options import ReadOptions, TableError
from densefit.tables.rows import Rows

ARROW_TYPES = {
    "number": pa.float64(),
    "text": pa.string(),
    "date": times.DATE,
    "duration": times.DURATION,
    "boolean": pa.bool_(),
}
_CONVENTIONS = {"number": ("decimal", {".", ","}), "date": ("date_order", {"dmy", "mdy", "ymd"})}


class ColumnTyper:
    """Types a table chunk by chunk, and holds later chunks to what the earlier ones showed."""

    def __init__(self, options: ReadOptions, declared: Mapping[str, str]) -> None:
        self._options = options
        self._declared = declared
        self.kinds = dict(declared)
        self.conventions: dict[str, str] = {}  # For each column that has needed one.
        self._proven: set[str] = set()  # Conventions that some column's own cells demand.

    def survey(self, group: Sequence[Rows]) -> bool:
        """Learn from these rows. Return whether every column's reading is settled."""
        return all(
            kind and self._choose(column, kind, readings, group[0]) is not None
            for column, (kind, readings) in self._parse(group)
        )

    def convert(self, group: Sequence[Rows]) -> pa.Table:
        """The rows as one typed table. A column without any value is numbers, or left out if unnamed."""
        columns = {}
        for column, (kind, readings) in self._parse(group):
            if kind is None:
                if column.name not in group[0].unnamed:
                    columns[column.name] = pa.nulls(len(column.cells), pa.float64())
                continue
            convention = self._choose(column, kind, readings, group[0])
            if convention is None:
                raise self._refuse_reading(column, kind, readings)
            if convention:
                self.conventions[column.name] = convention
            columns[column.name] = readings[convention]
        if not columns:
            raise TableError(f"{group[0].path.name} is empty")
        return pa.table(list(columns.values()), names=list(columns))

    def _parse(self, group: Sequence[Rows]) -> list[tuple[Column, Parsed]]:
        def locate(index: int) -> tuple[Rows, int]:
            for rows in group:
                if index < len(rows.table):
                    break
                index -= len(rows.table)
            return rows, index

        names = group[0].table.column_names
        columns = [
            Column(name, _join(parts), self._options, locate, self.kinds.get(name), name in self._declared)
            for name, *parts in zip(names, *(rows.table.columns for rows in group), strict=True)
        ]
        is_parquet = all(rows.is_typed for rows in group)
        if len(columns[0].cells) < 20_000:
            results = [_parse_column(column, is_parquet) for column in columns]
        else:
            with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
                results = list(pool.map(lambda column: _parse_column(column, is_parquet), columns))
        for column, (kind, readings) in zip(columns, results, strict=True):
            if kind:
                self.kinds[column.name] = kind
            if "." in readings and any(column.name in rows.stored_numbers for rows in group):
                readings.pop(",", None)
            if len(readings) == 1 and (convention := next(iter(readings))):
                self._proven.add(convention)
                self.conventions.setdefault(column.name, convention)
        return list(zip(columns, results, strict=True))

    def _choose(self, column: Column, kind: str, readings: dict[str, Cells], rows: Rows) -> str | None:
        """The convention to read a column by, or None if that would be a guess."""
        if "" in readings:
            return ""
        if earlier := self.conventions.get(column.name):
            return earlier if earlier in readings else None
        option, conventions = _CONVENTIONS[kind]
        proven, given = self._proven & conventions, getattr(self._options, option)
        shown = next(iter(proven)) if len(proven) == 1 and proven <= readings.keys() else None
        if kind == "date":  # The order may be a model's, from another file, so this file's own comes first.
            return shown or (given if given in readings else None)
        if given:
            return given
        if not rows.semicolons and not count(pc.match_substring(column.cells, ",")):
            return None if "," in proven else "."  # Here 1.234 is no puzzle, unless commas show up.
        return shown

    def _refuse_reading(self, column: Column, kind: str, readings: dict[str, Cells]) -> TableError:
        option = _CONVENTIONS[kind][0]
        if earlier := self.conventions.get(column.name):
            clue = r".*[.,].*" if kind == "number" else r"\d\d?\D\d.*"
            problem = f"or a cell below it is not written with {option} {earlier!r}, as earlier rows are"
            return column.refuse(first(column.expand(matches(column.levels, clue))), problem)
        one, other, *_ = readings.values()
        index = first(pc.not_equal(one, other)) or 0
        problem = f"could be {one[index].as_py()} or {other[index].as_py()}".replace(" 00:00:00", "")
        return column.refuse(index, problem, *((option, convention) for convention in readings))


def _join(parts: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    """One column from its parts, as text if their files store it in different types."""
    if len(parts) == 1:
        return parts[0]
    if any(part.type != parts[0].type for part in parts):
        parts = [part.cast(pa.string()) for part in parts]
    return pa.chunked_array([chunk for part in parts for chunk in part.chunks], parts[0].type)


def _parse_column(column: Column, is_parquet: bool) -> Parsed:
    was_inferred = column.kind is None
    if column.cells.type != pa.string() or is_parquet:
        parsed, column = _parse_stored(column)
    else:
        parsed = None
    kind, readings = parsed or _parse_text(column)
    if kind == "number":
        readings = {key: numbers.remove_missing(v, column.options.missing) for key, v in readings.items()}
        values = next(iter(readings.values()))
        numbers.check_finite(column, values)
        if was_inferred:
            numbers.check_placeholder(column, values)
    return Parsed(kind, readings)


def _parse_stored(column: Column) -> tuple[Parsed | None, Column]:
    """Take the type that a Parquet file gives, or else return the column as text to be parsed."""
    cells, wanted, is_type = column.cells, column.kind, pa.types
    is_category = is_type.is_dictionary(cells.type)
    if is_category:
        cells = cells.cast(cells.type.value_type)
    stored = cells.type
    if is_type.is_time(stored):
        cells = cells.cast(pa.time64("us"), safe=False).cast(pa.int64()).cast(times.DURATION)
    if is_category:
        kind = "text"
    elif is_type.is_integer(stored):
        kind = "text" if not column.is_declared and numbers.is_too_long(cells) else "number"
    elif is_type.is_floating(stored) or is_type.is_decimal(stored):
        kind = "number"
    elif is_type.is_timestamp(stored) or is_type.is_date(stored):
        kind = "date"
    else:
        kind = "duration" if is_type.is_duration(cells.type) else "boolean" if stored == pa.bool_() else ""
    if kind not in ("", "text") and wanted in (None, kind):
        return Parsed(kind, {"": cells.cast(ARROW_TYPES[kind], safe=False)}), column
    try:
        cells = cells.cast(pa.string())
    except pa.ArrowException:
        problem = f"Column {column.name!r} holds {stored}; expected numbers, text, dates or booleans"
        raise TableError(f"{problem}. Leave it out by naming the columns to read") from None
    # Whoever stored plain digits as strings meant them as codes.
    if wanted is None and (
        kind == "text"
        or all(pc.all(matches(part, r"\d+")).as_py() for part in (cells.drop_null()[:16], cells))
    ):
        wanted = "text"
    return None, replace(column, cells=cells, kind=wanted)


def _parse_text(column: Column) -> Parsed:
    if column.kind is None and times.fits_date_format(column):
        column.kind = "date"
    kind = column.kind
    if kind == "text":
        return column.as_text()
    if kind in (None, "number") and (parsed := numbers.parse_plain_numbers(column)):
        return parsed
    if column.sample and kind in (None, "date"):
        with suppress(TableError):  # The whole column names the right row.
            if _parse_text(column.sample).kind == "text":
                return column.as_text()
        if parsed := times.parse_iso_dates(column):
            return parsed
    if column.values.null_count == len(column.values):
        if kind:
            return Parsed(kind, {"": pa.nulls(len(column.cells), ARROW_TYPES[kind])})
        return column.as_text() if pc.count_distinct(column.levels).as_py() > 1 else Parsed(None, {})
    if kind is None and not count(pc.match_substring_regex(column.values, r"\d")):
        return _parse_booleans(column) or column.as_text()
    for parser_kind, parser in _PARSERS:
        if kind in (None, parser_kind) and (parsed := parser(column)):
            return parsed
    return column.as_text()


def _parse_booleans(column: Column) -> Parsed | None:
    true, false = ["true"], ["false"]
    if column.is_declared:
        true, false = [*true, "t", "yes", "y", "1", "1.0"], [*false, "f", "no", "n", "0", "0.0"]
    positions = pc.index_in(pc.ascii_lower(column.values), strings(true + false))
    if count(odd := column.unread(positions)):
        if column.kind is None:
            return None
        raise column.refuse_levels(odd, "is neither true nor false")
    meanings = strings(["true"] * len(true) + ["false"] * len(false)).cast(pa.bool_())
    return Parsed("boolean", {"": column.expand(meanings.take(positions))})


_PARSERS = (
    ("boolean", _parse_booleans),
    ("date", times.parse_iso_dates),
    ("date", times.parse_dates),
    ("duration", times.parse_durations),
    ("number", numbers.parse_numbers),
)
