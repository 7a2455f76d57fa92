"""Read dates, durations and times of day as seconds, and take dates apart.

Dates count from 1970 in UTC, and one without a time zone is taken to be in UTC.
"""

import re
from collections.abc import Callable
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, NamedTuple

import numpy as np

from densefit.columns.cells import Cells, Values, reads_as_gap

HOUR = 3600.0
DAY = 24 * HOUR
CLOCK = re.compile(r"(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?")
ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.]*(Z|[-+][\d:]+)?)?")
_EPOCH = datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=UTC)
_MICROSECOND = timedelta(microseconds=1)


def read_dates(values: Values) -> np.ndarray:
    """Return float64 seconds since 1970, with NaN for gaps."""
    if isinstance(values, Cells):
        return values.spread(np.array(list(map(date_seconds, values.values)), np.float64))
    if values.dtype.kind != "M":
        return _only_gaps(values, "dates")
    # One unit for all, so that every source rounds alike.
    return read_durations(values.astype("M8[us]", copy=False).view("m8[us]"))


def read_durations(values: Values) -> np.ndarray:
    """Return float64 seconds, with NaN for gaps. A time of day is the duration since midnight."""
    if isinstance(values, Cells):
        return values.spread(np.array(list(map(duration_seconds, values.values)), np.float64))
    if values.dtype.kind != "m":
        return _only_gaps(values, "durations or times of day")
    return values / np.timedelta64(1, "s")


def date_seconds(value: Any) -> float:
    if isinstance(value, str):
        try:
            value = datetime.fromisoformat(value.strip())
        except ValueError:
            value = str(value)
    if reads_as_gap(value):
        return np.nan
    if isinstance(value, datetime):
        return (value - (_EPOCH if value.tzinfo is None else _UTC_EPOCH)) // _MICROSECOND / 1e6
    if isinstance(value, date):
        return (value - _EPOCH.date()).days * DAY
    if isinstance(value, np.datetime64):
        return float(read_dates(np.array([value]))[0])
    raise ValueError(f"expected dates, or text such as '2024-01-31 09:30', got {value!r:.60}.")


def duration_seconds(value: Any) -> float:
    if reads_as_gap(value):
        return np.nan
    if isinstance(value, timedelta):
        return value.total_seconds() + getattr(value, "nanoseconds", 0) / 1e9
    if isinstance(value, np.timedelta64):
        return float(value / np.timedelta64(1, "s"))
    if isinstance(value, time):
        return value.hour * HOUR + value.minute * 60 + value.second + value.microsecond / 1e6
    if isinstance(value, str) and (clock := CLOCK.fullmatch(value.strip())):
        hours, minutes, seconds = map(float, clock.groups("0"))
        return hours * HOUR + minutes * 60 + seconds
    raise ValueError(f"expected durations or times of day, such as '09:30:00', got {value!r:.60}.")


def _only_gaps(values: np.ndarray, expected: str) -> np.ndarray:
    """A column with nothing in it has whatever type its library picks. Other numbers have no unit."""
    if not np.isnan(values).all():
        raise ValueError(f"expected {expected}, got {values.dtype}.")
    return np.full(len(values), np.nan)


# The calendar is arithmetic and np.floor alone, so that it can be traced for export.


def _quotient(x: Any, period: float) -> Any:
    # The half keeps exact multiples safe where a traced division becomes a product with 1 / period.
    return np.floor((np.floor(x) + 0.5) / period)


def _remainder(x: Any, period: float) -> Any:
    return x - period * _quotient(x, period)


def _hour(seconds: Any) -> Any:
    return _remainder(_quotient(seconds, HOUR), 24)


def _weekday(seconds: Any) -> Any:
    """Monday is 0; 1970 began on a Thursday."""
    return _remainder(_quotient(seconds, DAY) + 3, 7)


def _month(seconds: Any) -> Any:
    """January is 1. Years are counted from 1 March of the year 0, which puts each leap day last."""
    quarter_days = 4 * (_quotient(seconds, DAY) + 719_468) + 3
    day_of_century = _quotient(_remainder(quarter_days, 146_097), 4)  # 400 years have 146,097 days.
    day_of_year = _quotient(_remainder(4 * day_of_century + 3, 1461), 4)  # 4 years have 1,461.
    months_since_march = _quotient(5 * day_of_year + 2, 153)  # From March, 5 months have 153.
    return _remainder(months_since_march + 2, 12) + 1


class CalendarPart(NamedTuple):
    formula: Callable[[Any], Any]  # Of seconds since 1970.
    span: float  # Dates must span this many seconds to have covered the cycle.


CALENDAR = {
    "month": CalendarPart(_month, 364 * DAY),
    "weekday": CalendarPart(_weekday, 6 * DAY),
    "hour": CalendarPart(_hour, 23 * HOUR),
}
