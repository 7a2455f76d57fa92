"""Read a column as dates or as durations."""

import re
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from densefit.tables.arrays import Cells, count, first, matches, try_cast
from densefit.tables.column import Column, Parsed
from densefit.tables.database import connect, literal

DATE, DURATION = pa.timestamp("us"), pa.duration("us")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(st|nd|rd|th)?"
_DATE_SHAPE = (
    rf"([a-z]+,? )?(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/]\d\d?[-/]\d\d(\d\d)?|\d\d?\.\d\d?\.\d{{4}}"
    rf"|\d\d\.\d\d\.\d\d|{_DAY}[-/. ]+{_MONTH}[-/, ]+\d\d(\d\d)?|{_MONTH}[- ]{_DAY}[-, ]+\d{{4}})([t, ].*)?"
)
_DURATION_SHAPE = r"(-?\d+ days?,? \+?)?-?\d+:[0-5]\d(:[0-5]\d(\.\d+)?)?( ?[ap]m)?"
# A cell's shape, and the pattern for its time of day. Trying every pattern on every cell is slow.
_CLOCKS = {
    r"[^:]*": "",
    r"[^:]*:\d+": " %H:%M",
    r"[^:]*:\d+:\d+": " %H:%M:%S",
    r"[^:]*:\d+ [aApP][mM]": " %I:%M %p",
    r".* [aApP][mM]": " %I:%M:%S %p",
    r".*\.\d+": " %H:%M:%S.%f",
    r".* [-+][\d:]+": " %H:%M:%S %z",
}
# %y goes before %Y, which would take 24 for the year 24.
_CALENDARS = {
    "": ("%d %b %y", "%d %b %Y", "%b %d %Y", "%d %B %Y", "%B %d %Y"),
    "dmy": ("%d %m %y", "%d %m %Y"),
    "mdy": ("%m %d %y", "%m %d %Y"),
    "ymd": ("%y %m %d",),
}
# Drop a weekday, "UTC" and the ending of "1st", then leave one space between the parts of the date.
_TIDY = r"""regexp_replace(regexp_replace(regexp_replace(regexp_replace(cell,
    '^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? | (utc|gmt)$', '', 'gi'), '(\d)(st|nd|rd|th)', '\1'),
    'sept\b', 'sep', 'i'),
    '^(\w+)[-/., ]+(\w+)[-/., ]+(\d+)[T, ]*', '\1 \2 \3 ')"""
_YEAR_FIRST = r"""CASE WHEN regexp_full_match(cell, '(?i)\d{4}\D.*[ap]m')
        THEN try_strptime(tidy, ['%Y %m %d %I:%M:%S %p', '%Y %m %d %I:%M %p'])
    WHEN regexp_full_match(cell, '\d{4}[-/.]\d\d?[-/.]\d.*') THEN try_cast(
        regexp_replace(regexp_replace(cell, '^(\d+).(\d+).', '\1-\2-'),
            '^(\S+[ T]\d+:\d\d)(Z|[-+].*)$', '\1:00\2') AS TIMESTAMPTZ)::TIMESTAMP
    WHEN regexp_full_match(cell, '\d{8}') THEN try_strptime(cell, '%Y%m%d') END"""


def fits_date_format(column: Column) -> bool:
    """Whether the first values are written as the user's `date_format`, which may look like numbers."""
    pattern = column.options.date_format
    if pattern is None or pattern == "serial":
        return False
    try:
        return bool([datetime.strptime(cell, pattern) for cell in column.values.drop_null()[:5].to_pylist()])
    except (ValueError, re.error):
        return False


def parse_iso_dates(column: Column) -> Parsed | None:
    """The quick way, for ISO 8601 with or without time zones."""
    if column.options.date_format:
        return None
    if column.sample and (dates := try_cast(column.cleaned(), DATE)) is not None:
        return Parsed("date", {"": dates})
    for arrow_type in (DATE, pa.timestamp("us", "UTC")):
        if (dates := try_cast(column.values, arrow_type)) is not None:
            return Parsed("date", {"": column.expand(dates.cast(DATE))})
    return None


def parse_dates(column: Column) -> Parsed | None:
    """Dates in any usual spelling. None for a column of another kind."""
    pattern, order = column.options.date_format, column.options.date_order
    if column.kind is None and not _is_most(matches(column.values, _DATE_SHAPE)):
        return None
    orders = ["dmy", "mdy", *(["ymd"] if order == "ymd" else [])]
    given, plain, *by_order = _evaluate(
        column.values,
        _with_pattern(pattern),
        _YEAR_FIRST,
        *(_with_calendars(order, r"^\d\d? \d") for order in orders),
    )
    known = pc.coalesce(given, plain)
    if count(pc.and_(column.unread(known), pc.coalesce(*by_order).is_valid())):
        known = plain  # The pattern is not this column's, and might swap day and month in a part of it.
    if count(column.unread(pc.coalesce(known, *by_order))):
        known = pc.coalesce(known, *_evaluate(column.values, _with_calendars("", r"[A-Za-z]{3}")))
    if not count(column.unread(known)):
        return Parsed("date", {"": column.expand(known)})
    readings = {order: pc.coalesce(known, dates) for order, dates in zip(orders, by_order, strict=True)}
    whole = {order: dates for order, dates in readings.items() if not count(column.unread(dates))}
    if len(whole) > 1 and all(dates.equals(next(iter(whole.values()))) for dates in whole.values()):
        return Parsed("date", {"": column.expand(whole.popitem()[1])})
    if whole:
        return Parsed("date", {order: column.expand(dates) for order, dates in whole.items()})
    best = min(readings.values(), key=lambda dates: dates.null_count)
    odd = column.unread(best)
    either_way = column.unread(pc.coalesce(*readings.values()))
    if column.kind is None and 2 * count(either_way) > len(best) - column.values.null_count:
        return None  # Codes, versions or times that only look like dates.
    if not count(either_way):
        raise column.refuse_levels(odd, "has day and month in another order than the rest of its column")
    is_serial = pc.all(matches(column.values.filter(odd), r"\d{5}(\.\d+)?")).as_py()
    fixes = [("date_format", "serial" if is_serial else "<strptime pattern>")]
    needs_format = is_serial or best.null_count == len(best)
    raise column.refuse_levels(odd, "is not a date in a known format", *(fixes if needs_format else []))


def _with_pattern(pattern: str | None) -> str:
    if pattern == "serial":
        return r"""CASE WHEN regexp_full_match(cell, '\d{1,6}(\.\d+)?')
            THEN TIMESTAMP '1899-12-30' + to_seconds(round(try_cast(cell AS DOUBLE) * 86400)) END"""
    return f"try_strptime(cell, {literal(pattern)})::TIMESTAMP" if pattern else "NULL::TIMESTAMP"


def _with_calendars(order: str, shape: str) -> str:
    calendars = _CALENDARS[order]
    branches = (
        f"WHEN regexp_full_match(tidy, '{form}') "
        f"THEN try_strptime(tidy, {[day + clock for day in calendars]})::TIMESTAMP"
        for form, clock in _CLOCKS.items()
    )
    return f"CASE WHEN NOT regexp_matches(tidy, '{shape}') THEN NULL {' '.join(branches)} END"


def parse_durations(column: Column) -> Parsed | None:
    """Durations, and times of day as the time since midnight. None for a column of another kind."""
    if column.kind is None:
        if not _is_most(matches(column.values, _DURATION_SHAPE)):
            return None
        is_short = matches(column.values, r"\d+:\d\d")
        if count(is_short) and count(matches(column.values, r"\d+:\d\d:.*")):
            problem = "may be minutes and seconds here; as a duration it is hours and minutes"
            fixes = column.type_fix("duration"), column.type_fix("text")
            raise column.refuse(first(column.expand(is_short)), problem, *fixes)
    (microseconds,) = _evaluate(
        column.values,
        r"""CASE WHEN regexp_full_match(cell, '(?i).*[ap]m') THEN epoch_us(
                try_strptime(replace(cell, ' ', ''), ['%I:%M%p', '%I:%M:%S%p']) - TIMESTAMP '1900-01-01')
            WHEN regexp_matches(cell, '\d.*(:|[a-z]|\.\d\d\.)') THEN epoch_us(try_cast(regexp_replace(
                regexp_replace(cell, '^(\d+)\.(\d\d)\.(\d\d)$', '\1:\2:\3'),
                '[,+]', '', 'g') AS INTERVAL)) END""",
    )
    if count(odd := column.unread(microseconds)):
        raise column.refuse_levels(odd, "is not a duration such as 1:30:00")
    return Parsed("duration", {"": column.expand(microseconds.cast(DURATION))})


def _is_most(mask: Cells) -> bool:
    return 2 * count(mask) > len(mask) - mask.null_count


def _evaluate(cells: pa.Array, *expressions: str) -> list[pa.Array]:
    """Evaluate SQL expressions over `cell`, and over `tidy`, which is a date with plain separators."""
    import duckdb

    with connect() as connection:
        connection.execute("SET TimeZone = 'UTC'")
        connection.register("cells", pa.table([cells], names=["cell"]))
        query = f"SELECT {', '.join(expressions)} FROM (SELECT cell, trim({_TIDY}) AS tidy FROM cells)"
        try:
            return [result.combine_chunks() for result in connection.sql(query).arrow().read_all().columns]
        except duckdb.InvalidInputException as error:
            raise ValueError(
                f"date_format must be a strptime pattern: {str(error).splitlines()[0]}"
            ) from None
