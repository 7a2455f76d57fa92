"""Turn a table into numbers, the same way at fit and at prediction."""

from densefit.columns.dates import CALENDAR
from densefit.columns.encoder import Encoder
from densefit.columns.levels import Levels
from densefit.columns.records import Column, Feature
from densefit.columns.scaling import Scaling, bound, soften
from densefit.columns.tables import count_rows, numeric_column, raw_column, take_rows

__all__ = [
    "CALENDAR",
    "Column",
    "Encoder",
    "Feature",
    "Levels",
    "Scaling",
    "bound",
    "count_rows",
    "numeric_column",
    "raw_column",
    "soften",
    "take_rows",
]
