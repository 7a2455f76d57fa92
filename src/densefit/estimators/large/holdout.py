"""Which rows of a large table are held out: a rule that any batch can apply to its own rows."""

import math
import zlib
from dataclasses import dataclass, replace

import numpy as np

from densefit.estimators.large.parts import Batch, scramble
from densefit.estimators.large.survey import Survey, sample_rows

_ENOUGH_ROWS, _ENOUGH_GROUPS = 5000, 30
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Holdout:
    """By default, every row trains."""

    seed: int = 0
    share: float = 0.0
    """Of the table's rows; or of those that are reserved by time or group, none of which trains."""
    first_latest: int | None = None
    last_group: float | None = None

    @classmethod
    def plan(cls, survey: Survey, ordered: bool, seed: int) -> "Holdout":
        """A twentieth of the rows, more of a small table, and never more than half a sample's worth."""
        n_rows, most = survey.n_rows, sample_rows(survey.rows.X.shape[1]) // 2
        wanted = min(most, n_rows / 5 if ordered else max(n_rows / 20, min(n_rows / 5, _ENOUGH_ROWS)))
        holdout, rows = cls(seed, wanted / n_rows), survey.rows
        usable = survey.in_sample(rows) & (np.ravel(rows.per_row.get("sample_weight", 1)) != 0)
        sample = rows.take(usable) if usable.any() else rows
        count = math.ceil(holdout.share * len(sample))
        if ordered:
            holdout, n_reserved = replace(holdout, first_latest=int(sample.ids[-count])), count
        elif "groups" in sample.per_row:
            ranks, sizes = np.unique(holdout._group_ranks(sample), return_counts=True)
            if len(ranks) < 2:
                raise ValueError("cannot hold out rows from 1 group; give at least two, or validation rows")
            enough = max(int(sizes.cumsum().searchsorted(count)) + 1, min(len(ranks) // 5, _ENOUGH_GROUPS))
            n_groups = min(enough, len(ranks) - 1)
            holdout, n_reserved = replace(holdout, last_group=ranks[n_groups - 1]), sizes[:n_groups].sum()
        else:
            return replace(
                holdout, share=max(holdout.share, holdout._ranks(sample).min() * (survey.rate == 1))
            )
        return replace(holdout, share=most * survey.rate / n_reserved)

    def masks(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """The rows that train, and those that are held out."""
        chosen = self._ranks(batch) <= self.share if self.share else np.zeros(len(batch), bool)
        if self.first_latest is not None:
            reserved = batch.ids >= self.first_latest
        elif self.last_group is not None:
            reserved = self._group_ranks(batch) <= self.last_group
        else:
            reserved = chosen
        return ~reserved, reserved & chosen

    def _ranks(self, batch: Batch) -> np.ndarray:
        """Steps of the golden ratio give each stretch of the table, and so each class, its share."""
        return ((batch.ids.astype(np.uint64) + self._salt) * _GOLDEN >> np.uint64(11)) * 2.0**-53

    def _group_ranks(self, batch: Batch) -> np.ndarray:
        groups = batch.per_row["groups"]
        if groups.dtype.kind in "biufmM":
            bits = (groups.astype(np.float64) + 0.0).view(np.uint64)  # Adding zero makes -0.0 into 0.0.
        else:
            # Python's own hash of a string differs from one process to the next.
            bits = np.fromiter(map(zlib.crc32, map(str.encode, map(str, groups))), np.uint64, len(groups))
        return scramble(bits + self._salt)

    @property
    def _salt(self) -> np.uint64:
        return np.random.SeedSequence(self.seed).generate_state(1, np.uint64)[0]
