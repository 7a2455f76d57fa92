"""Rows whose targets are known, for scoring a fitted model and for its report."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from densefit.cli.console import remark
from densefit.cli.new_table import NewTable
from densefit.cli.saved import Saved
from densefit.columns import take_rows
from densefit.model import Classes

_REPORT_ROWS, _REPORT_CELLS = 20_000, 4_000_000


class Known(NamedTuple):
    X: pa.Table
    y: np.ndarray
    """Numbers in the targets' own units, or class numbers; shaped (n_rows, n_targets)."""
    weight: np.ndarray
    censored: np.ndarray


class KnownRows:
    """Names that are not given are those of the fit."""

    def __init__(
        self,
        saved: Saved,
        table: NewTable,
        targets: list[str] | None = None,
        weight: str | None = None,
        censored: str | None = None,
    ) -> None:
        self._saved, self._table, header = saved, table, table.header
        own, features = saved.model.target.names, [column.name for column in saved.model.encoder.columns]
        try:
            self._targets = header.several(targets) or header.match(own, other_than=features)
        except ValueError as error:
            raise ValueError(f"{error} --target names the column of true values.") from None
        if len(self._targets) != len(own):
            raise ValueError(f"The model has {len(own)} target(s), and --target names {len(self._targets)}.")
        if weight is None and (weight := saved.column_for("weight")) and not header.has(weight):
            remark(f"{header.file_name} has no column {weight!r}, so every row has the same weight.")
            weight = None
        self._weight, self._censored = (
            header.one(weight),
            header.one(censored or saved.column_for("censored")),
        )
        self.n_without_target = 0

    def __iter__(self) -> Iterator[Known]:
        model, target, targets = self._saved.model, self._saved.model.target, self._targets
        kinds = dict.fromkeys(targets, "text" if isinstance(target, Classes) else "number")
        kinds |= {
            name: kind for name, kind in ((self._weight, "number"), (self._censored, "boolean")) if name
        }
        for batch in filter(len, self._table.batches(kinds)):
            if isinstance(target, Classes):
                y = np.column_stack([batch.class_numbers(name, target.classes) for name in targets])
                present = y.min(axis=1) >= 0
                rows, y = batch.take(present), y[present]
            else:
                rows = batch.take(batch.present(targets))
                y = rows.quantities(targets, model.likelihood, self._saved.exposure)
            self.n_without_target += len(batch) - len(rows)
            if len(rows):
                weight = rows.amounts(self._weight, "a weight") if self._weight else np.ones(len(rows))
                censored = rows.flags(self._censored) if self._censored else np.zeros(len(rows), bool)
                yield Known(self._table.features(rows), y, weight, censored)


class Sample:
    """A bounded number of uncensored rows, drawn evenly from all that are added and kept in their order."""

    def __init__(self) -> None:
        self._generator = np.random.default_rng(0)
        self._keys = np.empty(0)
        self.rows: Known | None = None

    def add(self, known: Known) -> None:
        new_keys = np.where(known.censored, np.inf, self._generator.random(len(known.y)))
        keys = np.concatenate([self._keys, new_keys])
        if self.rows is not None:
            arrays = map(np.concatenate, zip(self.rows[1:], known[1:], strict=True))
            known = Known(pa.concat_tables([self.rows.X, known.X]), *arrays)
        size = min(_REPORT_ROWS, max(1000, _REPORT_CELLS // known.X.num_columns), np.isfinite(keys).sum())
        chosen = np.sort(np.argsort(keys)[:size])
        self._keys = keys[chosen]
        self.rows = Known(take_rows(known.X, chosen), *(array[chosen] for array in known[1:]))

    def write_report(self, saved: Saved, path: Path, title: str) -> None:
        from densefit.report import write_report

        assert self.rows is not None
        target, (X, y, weight, _) = saved.model.target, self.rows
        y = target.classes[y] if isinstance(target, Classes) else y
        weights = None if (weight == 1).all() else weight
        write_report(
            saved.estimator(), X, y[:, 0] if y.shape[1] == 1 else y, path, title=title, sample_weight=weights
        )
        remark(f"Wrote {path}.")
