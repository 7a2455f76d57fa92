"""The sizes past which input is refused, before anything is allocated for it. docs/limits.md lists them."""

from typing import NamedTuple


class Limit(NamedTuple):
    most: int
    what: str

    def check(self, count: int) -> None:
        if count > self.most:
            raise ValueError(f"densefit is limited to {self.most:,} {self.what}; this would take {count:,}")


ROWS = Limit(2**30, "rows in memory")
COLUMNS = Limit(10_000_000, "columns")
TARGETS = Limit(100_000, "targets or classes")
PREDICTED_VALUES = Limit(2**30, "rows times targets or classes in one fit")
UNITS = Limit(10_000_000, "units in a layer")
RAW_OUTPUTS = Limit(1_000_000, "raw outputs")
LAYERS = Limit(1_000, "layers")
PARAMETERS = Limit(500_000_000, "parameters in a network")
MEMBERS = Limit(1_000, "members")
