"""Table files as the parts of a large table."""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain, groupby
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from sklearn.base import is_classifier

from densefit.columns import raw_column
from densefit.estimators.large.driver import Site, fit_parts
from densefit.estimators.large.machine import Machine
from densefit.estimators.large.parts import Batch, Roles, batch_rows
from densefit.estimators.large.survey import Survey
from densefit.names import match_names
from densefit.tables import Piece, ReadOptions, TableReader
from densefit.tables.files import format_of

if TYPE_CHECKING:
    from densefit.estimators.base import Estimator

_PART_CELLS = 4_000_000


def fit_files(
    estimator: "Estimator",
    source: Any,
    target: str | Sequence[str],
    per_row: dict[str, Any],
    drop: str | Sequence[str],
    validation: Any,
    checkpoint: Any,
    client: Any,
) -> None:
    """See `Estimator.fit_files`."""
    named = {argument: name for argument, name in per_row.items() if name is not None}
    for argument, name in named.items():
        if not isinstance(name, str):
            raise TypeError(f"with files, {argument} must be the name of a column, got {type(name).__name__}")
    if "censored" in named and is_classifier(estimator):
        raise ValueError("censored is for a Regressor; a class cannot be censored")
    reader = _open(source)
    targets, dropped = _spelled(target, reader.names), _spelled(drop, reader.names)
    named = {argument: _spelled(name, reader.names)[0] for argument, name in named.items()}
    if not targets:
        raise ValueError("target must name at least one column")
    for name in [*targets, *named.values()]:
        if name in dropped or targets.count(name) + (name in named.values()) > 1:
            raise ValueError(f"the column {name!r} is given two roles among target, drop and per-row columns")
    if dropped and reader is not source:
        reader = _open(source, ReadOptions(columns=[name for name in reader.names if name not in dropped]))
    roles = Roles(targets, named)
    table = FilePart(reader, roles, dropped, is_classifier(estimator))
    X_val, y_val = (None, None) if validation is None else _validation_rows(validation, table)
    fit_parts(
        estimator,
        Machine(table) if client is None else _spread(table, client),
        roles,
        X_val,
        y_val,
        checkpoint,
    )


@dataclass(frozen=True)
class FilePart:
    """Some pieces of a table on disk, or by default all of it."""

    reader: TableReader
    roles: Roles
    dropped: list[str]
    has_classes: bool
    pieces: list[Piece] | None = None

    def __call__(self, first_id: int) -> Iterator[Batch]:
        reader = self.reader
        size = batch_rows(len(reader.names))
        if self.pieces is None:
            tables = reader.batches(size)
        else:
            tables = chain.from_iterable(reader.piece_batches(piece, size) for piece in self.pieces)
        for table in tables:
            yield self._batch(table, first_id)
            first_id += len(table)

    def _batch(self, table: pa.Table, first_id: int) -> Batch:
        ids, n_read = first_id + np.arange(len(table)), len(table)
        targets = _spelled(self.roles.targets, table.column_names)
        gaps = pa.table([table[name].is_null(nan_is_null=True) for name in targets], names=targets)
        known = ~np.any([raw_column(gaps, name) for name in targets], axis=0) if n_read else ids > 0
        if not known.all():
            table, ids = table.filter(known), ids[known]
        y = [raw_column(table, name) for name in targets]
        y = list(map(_as_classes, y)) if self.has_classes else y
        left_out = {*targets, *self.dropped}
        X = table.select([name for name in table.column_names if name not in left_out])
        per_row = {argument: raw_column(X, name) for argument, name in self.roles.named.items()}
        return Batch(X, y[0] if len(y) == 1 else np.column_stack(y), ids, per_row, n_read - len(ids))


def _as_classes(values: np.ndarray) -> np.ndarray:
    """The reader gives every number as a float, and class 1 should not be called 1.0."""
    is_whole = values.dtype.kind == "f" and np.all((values == np.floor(values)) & (np.abs(values) < 2**53))
    return values.astype(np.int64) if is_whole else values


def _open(source: Any, options: ReadOptions | None = None) -> TableReader:
    return source if isinstance(source, TableReader) else TableReader(source, options)


def _spelled(names: str | Sequence[str], available: list[str]) -> list[str]:
    return [available[i] for i in match_names([names] if isinstance(names, str) else list(names), available)]


def _validation_rows(source: Any, table: FilePart) -> tuple[pa.Table, Any]:
    """All the rows, or a uniform sample of more than a sample holds."""
    reader = source
    if not isinstance(source, TableReader):
        fields = next(table.reader.batches(1)).schema
        named = table.roles.named
        unused = {*table.dropped, named.get("groups")} - {named.get("sample_weight")}
        wanted = [field for field in fields if field.name not in unused]
        types = {field.name: "text" for field in wanted if field.type == pa.string()}
        options = table.reader.options_for_new_files()
        reader = TableReader(source, options, columns=[field.name for field in wanted], types=types)
    part = replace(table, reader=reader, roles=Roles(table.roles.targets, {}))
    survey = Survey(has_classes=False).read(part(0))
    if not survey.n_rows:
        raise ValueError("the validation table has no rows with a target")
    rows = survey.rows.take(survey.in_sample(survey.rows))
    return rows.X, table.roles.target(rows.y)


def _spread(table: FilePart, client: Any) -> Site:
    """Runs of Parquet row groups, or else whole files, which are not read here to count their rows."""
    from densefit.estimators.large.cluster import Cluster

    table.reader.options_for_new_files()  # This settles the columns' types, so that all workers read alike.
    reader = copy(table.reader)
    # A worker has another working folder.
    reader._parts = {path.absolute(): columns for path, columns in reader._parts.items()}
    reader.files = list(reader._parts)
    if all(format_of(path) == "parquet" for path in reader.files) and (pieces := reader.pieces()):
        runs = groupby(
            zip(np.cumsum([piece.n_rows for piece in pieces]) - 1, pieces, strict=True),
            lambda pair: (pair[1].path, pair[0] * len(reader.names) // _PART_CELLS),
        )
        groups = [[piece for _, piece in run] for _, run in runs]
        sizes = [sum(piece.n_rows for piece in group) for group in groups]
    else:
        groups = [[Piece(path, None, 0)] for path in reader.files]
        sizes = [path.stat().st_size for path in reader.files]
    return Cluster(client, [replace(table, reader=reader, pieces=group) for group in groups], sizes)
