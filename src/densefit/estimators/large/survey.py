"""The first pass over a table: counts, a uniform sample, and the rare rows that a sample would miss."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from densefit.columns.cells import Values, as_cells, from_array
from densefit.columns.levels import MANY_LEVELS
from densefit.columns.tables import open_table
from densefit.estimators.large.parts import Batch, naming_rows, scramble
from densefit.limits import TARGETS
from densefit.network.dataset import per_row, require

SAMPLE_ROWS = 200_000
_SAMPLE_CELLS = 10_000_000


def sample_rows(n_columns: int) -> int:
    return min(SAMPLE_ROWS, max(_SAMPLE_CELLS // max(n_columns, 1), 2000))


class Survey:
    """What one pass has seen, in bounded memory.

    The sample is the rows whose scrambled ids lie below `rate`, so samples of parts can be merged.
    Witnesses are kept beside it: a row of every class, and for each column its extremes, a gap, and its
    first few levels. With them, a column or a class that only a few rows show is not lost.
    """

    def __init__(self, has_classes: bool, share: float = 1.0) -> None:
        """`share` is how much of a whole table's sample these rows may fill."""
        self.has_classes, self._share = has_classes, share
        self.n_rows = self.n_skipped = 0
        self.largest_weight, self.rate = 0.0, 1.0
        self.class_weights: Counter[Any] = Counter()
        self._kept: list[Batch] = []
        self._n_unpruned = 0
        self._witnesses: dict[int, dict[Any, tuple[Any, int]]] = {}

    def read(self, batches: Iterable[Batch]) -> "Survey":
        for batch in batches:
            self.n_skipped += batch.n_skipped
            if len(batch):
                self._count(batch)
                self._keep(batch)
        self._prune()
        return self

    @classmethod
    def merge(cls, surveys: list["Survey"]) -> "Survey":
        whole = cls(surveys[0].has_classes)
        whole.rate = min(survey.rate for survey in surveys)
        for survey in surveys:
            whole.n_rows += survey.n_rows
            whole.n_skipped += survey.n_skipped
            whole.largest_weight = max(whole.largest_weight, survey.largest_weight)
            whole.class_weights.update(survey.class_weights)
            for batch in survey._kept:
                whole._keep(batch)
        whole._prune()
        return whole

    @property
    def rows(self) -> Batch:
        """The sample and the witnesses, in the table's order."""
        return self._kept[0]

    def in_sample(self, batch: Batch) -> np.ndarray:
        return scramble(batch.ids + 1) < self.rate

    def _count(self, batch: Batch) -> None:
        self.n_rows += len(batch)
        weight = batch.per_row.get("sample_weight")
        if weight is not None:
            with naming_rows(batch.ids):
                weight = per_row("sample_weight", weight, len(batch), (1,), np.float64)
                require("sample_weight", weight, weight >= 0, "zero or more")
            self.largest_weight = max(self.largest_weight, float(weight.max()))
        if self.has_classes and batch.y.size == len(batch):
            labels, numbers = _numbered(from_array(batch.y.ravel()))
            totals = np.bincount(numbers, None if weight is None else weight[:, 0])
            for label, total in zip(labels, totals.tolist(), strict=True):
                self.class_weights[label] += total
            if len(self.class_weights) > TARGETS.most:
                raise ValueError(f"the target has over {TARGETS.most:,} classes; for numbers, use Regressor")

    def _keep(self, batch: Batch) -> None:
        wanted = self.in_sample(batch)
        table = open_table(batch.X)
        targets = batch.y.reshape(len(batch), -1).T
        for position in range(-len(targets), table.shape[1]):
            values = from_array(targets[position]) if position < 0 else table.column(position)
            is_classes = position < 0 and self.has_classes
            most = TARGETS.most if is_classes else MANY_LEVELS
            known = self._witnesses.setdefault(position, {})
            for key, score, row in _notable(values, is_classes, most):
                if score > known[key][0] if key in known else len(known) < most:
                    known[key], wanted[row] = (score, batch.ids[row]), True
        if wanted.any():
            self._kept.append(batch.take(wanted))
            self._n_unpruned += len(self._kept[-1])
            if 2 * self._n_unpruned > self._size:
                self._prune()

    @property
    def _size(self) -> int:
        return round(self._share * sample_rows(self._kept[0].X.shape[1])) + 64 * (self._share < 1)

    def _prune(self) -> None:
        if not self._kept:
            return
        rows = Batch.join(self._kept)
        if len(rows) > self._size:
            self.rate = min(self.rate, np.partition(scramble(rows.ids + 1), self._size)[self._size])
        witnesses = [row for known in self._witnesses.values() for _, row in known.values()]
        self._kept = [rows.take(self.in_sample(rows) | np.isin(rows.ids, witnesses))]
        self._n_unpruned = 0


def _numbered(values: Values) -> tuple[list[Any], np.ndarray]:
    cells = as_cells(values)
    return cells.values, cells.spread(np.arange(len(cells.values)))


def _notable(values: Values, as_levels: bool, most: int) -> Iterator[tuple[Any, Any, Any]]:
    """What some rows show, a score by which a later row may show it better, and the row."""
    if as_levels or not isinstance(values, np.ndarray):
        levels, numbers = _numbered(values)
        places = np.zeros(len(levels), np.intp)
        places[numbers] = np.arange(len(numbers))
        yield from ((str(level), 0, row) for level, row in zip(levels[:most], places, strict=False))
        return
    rows: Any = range(len(values))
    if (gaps := np.isnan(values)).any():
        yield "gap", 0, gaps.argmax()
        rows = np.flatnonzero(~gaps)
        values = values[rows]
    if len(values):
        low, high = values.argmin(), values.argmax()
        extremes = values[[low, high]].astype(np.float64)
        yield "lowest", -extremes[0], rows[low]
        yield "highest", extremes[1], rows[high]
