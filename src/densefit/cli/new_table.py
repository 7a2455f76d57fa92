"""Stream a table for a fitted model, whose own columns decide what is read and as which type."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from densefit.cli.console import remark
from densefit.cli.flags import ReadingFlags
from densefit.cli.header import Header
from densefit.cli.rows import Batch
from densefit.cli.saved import Saved
from densefit.columns import Column
from densefit.tables import ReadOptions, TableReader
from densefit.tables.arrays import constant
from densefit.wording import counted, listed

_BATCH_CELLS = 4_000_000


class NewTable:
    def __init__(self, saved: Saved, source: str, flags: ReadingFlags) -> None:
        self._saved, self._source, self._model = saved, source, saved.model
        self._learned = saved.reading
        self._options = flags.added_to(replace(self._learned or ReadOptions(), types={}))
        # A row that holds one of the model's column names is a header, whatever else it looks like.
        known = [column.name for column in self._model.encoder.columns if column.used][:1]
        probe = TableReader(source, self._options, columns=known or None)
        self.files, self.header = probe.files, Header(probe)
        outputs = len(self._model.members) * self._model.members[0].architecture.layout.n_outputs
        width = max(len(self.header.names), len(self._model.encoder.features), outputs)
        self._batch_rows = int(np.clip(_BATCH_CELLS // width, 256, 65_536))
        self._n_novel, self._unseen = 0, Counter[str]()

    def batches(self, extras: Mapping[str, str], rate: bool = False) -> Iterator[Batch]:
        """The model's columns under its own names, and the file's columns `extras` with the types given."""
        saved, encoder = self._saved, self._model.encoder
        exposure = None if rate else saved.exposure
        needed = [column for column in encoder.columns if column.used or column.name == exposure]
        found = dict(zip((column.name for column in needed), self._locate(needed, extras), strict=True))
        kinds = {found[column.name]: kind for column in needed if (kind := self._kind(column))}
        kinds = {**extras, **kinds, **self.header.respelled(self._options.types)}
        names = list(dict.fromkeys([*found.values(), *extras])) or self.header.names[:1]
        reader = TableReader(self._source, self._options, columns=names, types=kinds)
        start = 0
        for table in reader.batches(self._batch_rows):
            cells = dict(zip(table.column_names, table.columns, strict=True))
            gaps = pa.nulls(len(table), pa.float64())
            columns = {c.name: cells[found[c.name]] if c.name in found else gaps for c in encoder.columns}
            if rate:
                columns[saved.exposure or ""] = pa.repeat(constant(1, pa.float64()), len(table))
            columns |= {name: cells[name] for name in extras if name not in found}
            yield Batch.of(pa.table(list(columns.values()), names=list(columns)), reader, start)
            start += len(table)

    def features(self, rows: Batch) -> pa.Table:
        """X, for the model."""
        return rows.table.select(range(self._model.encoder.n_columns))

    def copies(self, names: Sequence[str]) -> Iterator[pa.Table]:
        """Columns as text with the file's spelling, in step with `batches`."""
        kinds = dict.fromkeys(names, "text")
        reader = TableReader(self._source, self._options, columns=names, types=kinds, missing=())
        return reader.batches(self._batch_rows)

    def _kind(self, column: Column) -> str | None:
        if column.kind != "number":
            return {"category": "text", "excluded": "number"}.get(column.kind, column.kind)
        if self._learned is None:  # Then two values may have been true and false.
            return "number" if column.scalings[0].n_distinct > 2 else None
        return self._learned.types.get(column.name, "number")

    def _locate(self, needed: list[Column], extras: Mapping[str, str]) -> list[str]:
        """The file's name for each of these columns of the model."""
        header, encoder, at_fit = self.header, self._model.encoder, self._saved.file_columns
        names, own = [column.name for column in needed], [column.name for column in encoder.columns]
        if not encoder.named and not set(names) <= set(header.names):
            return self._by_position(names, [own], [name for name in header.names if name not in extras])
        if header.is_made_up:
            layouts = [list(at_fit)] if at_fit else []
            if not extras:
                layouts.append([name for name, role in at_fit.items() if role != "target"] or own)
            return self._by_position(
                names, layouts or [own], [n for n in header.names if at_fit or n not in extras]
            )
        if (exposure := self._saved.exposure) in names and not header.has(exposure):
            raise ValueError(
                f"{header.file_name} lacks the exposure {exposure!r}. Add that column or, to predict for one "
                "unit of exposure, use `densefit predict --rate`."
            )
        return header.match(names, other_than=[*own, *at_fit])

    def _by_position(self, names: list[str], layouts: list[list[str]], available: list[str]) -> list[str]:
        for layout in layouts:
            if len(layout) == len(available) and set(names) <= set(layout):
                at = dict(zip(layout, available, strict=True))
                return [at[name] for name in names]
        expected = " or, without the target, ".join(str(len(layout)) for layout in layouts)
        raise ValueError(
            f"Without names, columns are matched by position: the model expects {expected}, "
            f"and {self.header.file_name} has {len(available)}."
        )

    def watch(self, X: pa.Table, is_wanted: bool = False) -> np.ndarray:
        """Count what the model has not met before, and return each row's novelty."""
        # A model from partial_fit has no summary of its training rows.
        novelty = self._model.novelty(X) if self._model.familiar or is_wanted else np.zeros(len(X))
        self._n_novel += int(np.count_nonzero(novelty > 1))
        self._unseen.update(self._model.encoder.count_unseen(X))
        return novelty

    def remark_on_strangers(self, n_rows: int, hint: str = "") -> None:
        if self._n_novel:
            remark(
                f"Novel: {self._n_novel:,} of {counted(n_rows, 'row')}, unlike the training rows and so "
                f"predicted less reliably.{hint}"
            )
        if self._unseen:
            columns = [f"{name!r} ({counted(n, 'row')})" for name, n in self._unseen.most_common()]
            remark(f"Unseen categories, treated as rare ones: {listed(columns, 10)}.")
