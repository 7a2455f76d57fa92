"""Open the table that a model is fitted to, and settle what each of its columns is for."""

from collections import Counter
from dataclasses import asdict, dataclass, replace
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densefit.cli.console import remark
from densefit.cli.flags import ColumnFlags
from densefit.cli.header import Header
from densefit.cli.memory import check_fits_in_memory
from densefit.cli.rows import Batch, class_levels
from densefit.cli.task import Task, infer_task, survey_targets
from densefit.columns import raw_column
from densefit.columns.cells import Cells
from densefit.tables import ReadOptions, TableReader
from densefit.tables.arrays import count, matches
from densefit.tables.kinds import ARROW_TYPES
from densefit.wording import counted

_KIND_OF_TYPE = {arrow_type: kind for kind, arrow_type in ARROW_TYPES.items()}
_ROLE_KINDS = {"weight": "number", "exposure": "number", "groups": "text", "censored": "boolean"}


@dataclass(frozen=True)
class Roles:
    """Columns that are not features, as the file spells them."""

    targets: list[str]
    dropped: list[str]
    weight: str | None
    exposure: str | None
    groups: str | None
    censored: str | None
    order_by: str | None

    @classmethod
    def of(cls, flags: ColumnFlags, header: Header) -> "Roles":
        targets, dropped = header.several(flags.targets), header.several(flags.drop)
        named = {role: header.one(getattr(flags, role)) for role in _ROLE_KINDS}
        # One column can weigh rows and be their exposure, and a dropped one can still play a role.
        for name, uses in Counter([*targets, *{*dropped, *named.values()}]).items():
            if uses > 1:
                raise ValueError(
                    f"Column {name!r} is the target, so it cannot be dropped or play another role."
                )
        return cls(targets, dropped, order_by=header.one(flags.order_by), **named)

    @property
    def kinds(self) -> dict[str, str]:
        return {name: kind for role, kind in reversed(_ROLE_KINDS.items()) if (name := getattr(self, role))}


class TrainingTable:
    """`table` holds every row or, when streaming, the first batch."""

    def __init__(
        self, source: str, options: ReadOptions, flags: ColumnFlags, task: Task, streams: bool
    ) -> None:
        self._source, self._streams, self._task = source, streams, task
        probe = TableReader(source, options)
        self.header = Header(probe)
        self.roles = roles = Roles.of(flags, self.header)
        self._declared = self.header.respelled(options.types)
        needed = [*roles.targets, *roles.kinds, *filter(None, [roles.order_by])]
        # A column with no name is most often a row number, which gives away a sorted target.
        offered = [*self.header.names, *(name for name in self.header.unnamed if name in self._declared)]
        names = list(dict.fromkeys([*(name for name in offered if name not in roles.dropped), *needed]))
        if len(names) == len(roles.targets):
            raise ValueError(f"{self.header.file_name} has no column to predict from, besides the target.")
        if not streams:
            check_fits_in_memory(probe.estimate_bytes() * len(names) / len(offered))
        numeric = dict.fromkeys(roles.targets, "number") if task.name == "regression" else {}
        self._open(replace(options, columns=names, types=roles.kinds | numeric | self._declared))
        self.task = self._settle_targets()

    def _open(self, options: ReadOptions) -> None:
        self.reader = TableReader(self._source, options)
        self.table = next(self.reader.batches()) if self._streams else self.reader.read()
        if not len(self.table):
            raise ValueError(f"{self.header.file_name} has no rows below its header.")

    def _settle_targets(self) -> str:
        """Infer the task, and read classes again if some of their cells need it."""
        targets, options = self.roles.targets, self.reader.options
        rest = self._only_targets({name: self._kind(name) for name in targets}) if self._streams else ()
        tables = chain([self.table], islice(rest, 1, None))
        surveys = survey_targets(tables, targets, self._task.name)
        task = infer_task(surveys, self._task.name)
        if task == "classification":
            # A classifier refuses numbers with fractions, taking them for a quantity.
            as_text = {survey.name: "text" for survey in surveys if survey.has_fractions}
            marks = [m for s in surveys if s.name not in self._declared for m in s.marks_for_missing()]
            if as_text or marks:
                self._open(
                    replace(options, types={**options.types, **as_text}, missing=[*options.missing, *marks])
                )
            if as_text:
                return self._settle_targets()
        return task

    def _only_targets(self, kinds: dict[str, str]) -> Any:
        return TableReader(self._source, self.reader.options, columns=list(kinds), types=kinds).batches()

    def _kind(self, name: str) -> str:
        return _KIND_OF_TYPE[self.table[name].type]

    def reader_for(self, source: str) -> TableReader:
        """For a validation table: the same columns, with the same types."""
        kinds = {name: self._kind(name) for name in self.table.column_names}
        order = self.reader.options_for_new_files().date_order
        return TableReader(source, self.reader.options, types=kinds, drop_rows=(), date_order=order)

    def usable_rows(self, table: pa.Table, reader: TableReader) -> Batch:
        """The rows that have a target, checked, and in time order if that is asked for."""
        roles, file_name = self.roles, reader.files[0].name
        rows = Batch.of(table.rename_columns(self.table.column_names), reader)
        if len(rows):
            rows = rows.take(rows.present(roles.targets))
        if not len(rows):
            raise ValueError(f"No row of {file_name} has a value for every target.")
        if self.task == "regression":
            rows.quantities(roles.targets, self._task.likelihood, roles.exposure)
        if roles.weight:
            rows.amounts(roles.weight, "a weight")
        if roles.censored:
            rows.flags(roles.censored)
        if name := roles.order_by:
            if self._kind(name) == "text":
                raise ValueError(f"--order-by needs dates or numbers, and column {name!r} holds text.")
            rows.require(name, rows.present([name]), "a time to order the row by")
            rows = rows.take(np.argsort(raw_column(rows.table, name), kind="stable"))
        if len(rows) < len(table):
            remark(f"Left out {counted(len(table) - len(rows), 'row')} of {file_name} with no target.")
        return rows

    @property
    def feature_names(self) -> list[str]:
        """With the columns that the estimator is told about by name."""
        roles = self.roles
        left_out = {*roles.targets, *roles.dropped} - roles.kinds.keys()
        return [name for name in self.table.column_names if name not in left_out]

    def split(self, rows: Batch) -> tuple[pa.Table, Any]:
        """X, and y with its names."""
        y = rows.table.select(self.roles.targets)
        if self.task == "classification" and all(kind == pa.float64() for kind in y.schema.types):
            y = y.cast(pa.schema(dict.fromkeys(y.column_names, pa.int64())))
        return rows.table.select(self.feature_names), y

    @property
    def categorical(self) -> list[str]:
        """Text that the estimator could take for numbers: what the user says is text, and codes like 007."""

        def is_code(cells: pa.ChunkedArray) -> bool:
            return 2 * count(matches(cells, r"-?\d+")) > len(cells) - cells.null_count

        names = [name for name in self.feature_names if self._kind(name) == "text"]
        return [name for name in names if name in self._declared or is_code(self.table[name][:10_000])]

    def spellings(self, classes: np.ndarray) -> list[str | None]:
        """How the file writes each class, such as TRUE or 1.0, where its first rows show that."""
        name = self.roles.targets[0]
        if self._kind(name) == "text":
            return [None] * len(classes)
        written = pc.unique(next(self._only_targets({name: "text"}))[name]).to_pylist()[::-1]
        by_code = dict(zip(class_levels(classes).look_up(Cells(written)).tolist(), written, strict=True))
        return [by_code.get(code) for code in range(1, len(classes) + 1)]

    def reading_notes(self) -> dict[str, Any]:
        """A model knows its columns' types, except that it takes booleans for numbers."""
        booleans = {name: "boolean" for name in self.feature_names if self._kind(name) == "boolean"}
        return asdict(replace(self.reader.options_for_new_files(), types=booleans))
