"""What a fitted encoder knows about each column, as plain data."""

from dataclasses import dataclass

import numpy as np

from densefit.columns.cells import Values, as_cells
from densefit.columns.dates import CALENDAR, read_dates, read_durations
from densefit.columns.levels import Levels
from densefit.columns.numbers import read_numbers
from densefit.columns.scaling import Scaling

READERS = {"number": read_numbers, "date": read_dates, "duration": read_durations}
UNUSED_KINDS = ("constant", "empty", "identifier", "excluded")


@dataclass(frozen=True)
class Feature:
    """One column of the encoder's output."""

    name: str
    column: int  # The position of its source column.
    n_levels: int  # 0 for a number; for a category, how many codes there are, counting 0.
    has_missing: bool  # Whether it can be NaN, which a category never is.
    n_distinct: int  # At fit. An estimate for very long columns, and an upper limit for sparse ones.


@dataclass(frozen=True)
class Column:
    """How one source column is treated.

    `kind` is "number", "date" or "duration" (with one scaling per feature), "category" (with levels),
    or, for a column that gives no feature, "constant", "empty", "identifier" or "excluded".
    """

    name: str
    kind: str
    description: str
    scalings: tuple[Scaling, ...] = ()
    levels: Levels | None = None

    @property
    def used(self) -> bool:
        return self.kind not in UNUSED_KINDS

    def features(self, position: int) -> list[Feature]:
        if self.levels is not None:
            n_codes = len(self.levels.names)
            return [Feature(self.name, position, n_codes + 1, False, n_codes + len(self.levels.pooled))]
        return [
            Feature(self.name if part == "value" else f"{self.name}.{part}", position, 0, missing, distinct)
            for part, _, _, missing, distinct in self.scalings
        ]

    def read(self, values: Values) -> list[np.ndarray]:
        """Return each feature's values before scaling, with UNSEEN for a category's new levels."""
        if self.levels is not None:
            cells = as_cells(values)
            return [cells.spread(self.levels.look_up(cells))]
        numbers = READERS[self.kind](values)
        if len(self.scalings) == 1:
            return [numbers]
        return [numbers, *(CALENDAR[scaling.part].formula(numbers) for scaling in self.scalings[1:])]
