"""Read a table whole, as a stream, or piece by piece."""

import os
from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from densefit.names import match_names
from densefit.tables import rows as chunking
from densefit.tables.arrays import constant, count, is_filled
from densefit.tables.delimited import read_delimited
from densefit.tables.files import find_parts, format_of
from densefit.tables.kinds import ColumnTyper
from densefit.tables.layout import drop_rows
from densefit.tables.options import ReadOptions, TableError
from densefit.tables.records import open_parquet, parquet_names, read_json, read_parquet
from densefit.tables.rows import Rows
from densefit.tables.size import estimate_bytes
from densefit.tables.totals import SumChecker

Source = str | os.PathLike[str]


def read_table(path: Source, options: ReadOptions | None = None, **changes: Any) -> pa.Table:
    """Read a CSV, TSV, Parquet, JSON Lines or xlsx file, or a folder or a glob of parts.

    Keyword arguments are the fields of `ReadOptions`. Columns come back as float64, string, boolean,
    timestamp[us] or duration[us]. A file that is ambiguous raises a `TableError` naming what settles it.
    """
    return TableReader(path, options, **changes).read()


def read_batches(
    path: Source, options: ReadOptions | None = None, *, batch_rows: int = 65_536, **changes: Any
) -> Iterator[pa.Table]:
    """Yield the rows of `read_table` in bounded memory, as tables of `batch_rows` rows with one schema."""
    return TableReader(path, options, **changes).batches(batch_rows)


@dataclass(frozen=True)
class Piece:
    """Rows that can be read on their own: a Parquet row group, or a whole file of another format."""

    path: Path
    row_group: int | None
    n_rows: int


class TableReader:
    """A table on disk. It holds no open file, so it can be pickled and sent to a worker."""

    def __init__(self, path: Source, options: ReadOptions | None = None, **changes: Any) -> None:
        self.options = replace(options or ReadOptions(), **changes)
        self._parts = find_parts(path)
        self.files = list(self._parts)
        self._names: list[str] | None = None  # Those to read, as the first file spells them.
        self._declared: dict[str, str] = {}
        self._typer: ColumnTyper | None = None

    @property
    def names(self) -> list[str]:
        """The first file's own column names, whatever `columns` and `types` say. Nothing is typed."""
        return self._header[0]

    @property
    def unnamed(self) -> list[str]:
        """The names made up for columns that hold values under a blank header cell, as a row index does."""
        return self._header[1]

    @cached_property
    def _header(self) -> tuple[list[str], list[str]]:
        unnamed = []
        if format_of(self.files[0]) == "parquet":
            names = parquet_names(self.files[0])
        else:
            rows = next(self._open(self.files[0]))
            blank = frozenset() if self.options.header is False else rows.unnamed
            names = [name for name in rows.table.column_names if name not in blank]
            unnamed = [n for n in rows.table.column_names if n in blank and count(is_filled(rows.table[n]))]
        return names + [name for name in self._parts[self.files[0]] if name not in names], unnamed

    def read(self) -> pa.Table:
        """The whole table, with each column's type inferred from all of its cells."""
        group = list(chain.from_iterable(map(self._read_file, self.files)))
        typer = ColumnTyper(self.options, self._declared)
        table = pa.concat_tables(_convert([group], typer, self.options))
        self._typer = typer
        return table

    def batches(self, batch_rows: int = 65_536) -> Iterator[pa.Table]:
        """The table in order, `batch_rows` rows at a time; one empty table if it has no rows."""
        return _rebatch(self._stream(), batch_rows)

    def pieces(self) -> list[Piece]:
        """The table's pieces, in order. Counting rows takes a pass over any file that is not Parquet."""
        pieces = []
        for path in self.files:
            if format_of(path) == "parquet" and not self.options.drop_rows:
                with open_parquet(path) as file:
                    sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
                pieces += [Piece(path, group, size) for group, size in enumerate(sizes)]
            else:
                # Only typing finds a row of sums that has no label.
                is_typed = self.options.totals == "drop"
                tables = (
                    self._type_piece(path) if is_typed else (rows.table for rows in self._read_file(path))
                )
                pieces.append(Piece(path, None, sum(map(len, tables))))
        return [piece for piece in pieces if piece.n_rows]

    def piece_batches(self, piece: Piece, batch_rows: int = 65_536) -> Iterator[pa.Table]:
        """One piece in bounded memory, with the schema that every piece has."""
        return _rebatch(self._type_piece(piece.path, piece.row_group), batch_rows)

    def estimate_bytes(self) -> int:
        """Roughly the whole table's size once read, from the files' sizes and first rows."""
        return sum(estimate_bytes(path, self.options) for path in self.files)

    def options_for_new_files(self) -> ReadOptions:
        """What a model should keep for reading the files that it predicts.

        That is what cells mean, with the order of day and month that this table showed, and nothing about
        this file's layout. A new file's own dates still overrule the order.
        """
        orders = set((self._typer or self._survey()).conventions.values()) - {".", ","}
        given = self.options
        return ReadOptions(
            header=False if given.header is False else None,
            missing=given.missing,
            units=given.units,
            date_format=given.date_format,
            date_order=orders.pop() if len(orders) == 1 else given.date_order,
            totals="keep" if given.totals == "keep" else None,
        )

    def _stream(self) -> Iterator[pa.Table]:
        with closing(self._groups()) as groups:
            first = next(groups)
            yield from _convert(chain([first], groups), self._typer or self._survey(first), self.options)

    def _type_piece(self, path: Path, row_group: int | None = None) -> Iterator[pa.Table]:
        typer = self._typer or self._survey()
        return _convert(_gather(self._read_file(path, row_group)), typer, self.options)

    def _survey(self, first: list[Rows] | None = None) -> ColumnTyper:
        """Infer types from the first rows, reading on while a column is still empty or ambiguous."""
        with closing(self._groups()) as groups:
            group = first or next(groups)
            typer = ColumnTyper(self.options, self._declared)
            if not typer.survey(group):
                any(map(typer.survey, groups))
        self._typer = typer
        return typer

    def _groups(self) -> Generator[list[Rows], None, None]:
        return _read_ahead(_gather(chain.from_iterable(map(self._read_file, self.files))))

    def _open(self, path: Path, names: Sequence[str] = (), row_group: int | None = None) -> Iterator[Rows]:
        match format_of(path):
            case "parquet":
                return (drop_rows(rows, self.options) for rows in read_parquet(path, names, row_group))
            case "json":
                return (drop_rows(rows, self.options) for rows in read_json(path, self.options))
            case "workbook":
                from densefit.tables.workbook import read_workbook

                return read_workbook(path, self.options)
        return read_delimited(path, self.options)

    def _read_file(self, path: Path, row_group: int | None = None) -> Iterator[Rows]:
        """The wanted columns of one file, named and ordered as in the first."""
        from_folders = self._parts[path]
        chosen: list[str] = []
        stored_names: list[str] = []
        if format_of(path) == "parquet":  # It can leave the other columns on disk.
            available = parquet_names(path)
            chosen = self._choose_columns(available, frozenset(), path)
            stored_names = [name for name in chosen if name not in from_folders] or available[:1]
        for rows in self._open(path, stored_names, row_group):
            table = rows.table
            chosen = chosen or self._choose_columns(table.column_names, rows.unnamed, path)
            held = dict(zip(table.column_names, table.columns, strict=True))
            columns = [
                held[name] if name in held else pa.repeat(constant(from_folders[name]), len(table))
                for name in chosen
            ]
            names = self._names or []
            stored = {new for old, new in zip(chosen, names, strict=True) if old in rows.stored_numbers}
            unnamed = frozenset() if self.options.columns else rows.unnamed
            table = pa.table(columns, names=names)
            yield replace(rows, table=table, stored_numbers=frozenset(stored), unnamed=unnamed)

    def _choose_columns(self, names: list[str], unnamed: frozenset[str], path: Path) -> list[str]:
        options = self.options
        names = names + [name for name in self._parts[path] if name not in names]
        try:
            if self._names is None:
                positions = match_names(options.columns, names) if options.columns else range(len(names))
                wanted = [names[position] for position in positions]
                typed = [names[position] for position in match_names(list(options.types), names)]
                self._declared = dict(zip(typed, options.types.values(), strict=True))
            else:
                wanted = [names[position] for position in match_names(self._names, names)]
        except ValueError as error:
            raise TableError(f"{path.name}: {str(error).rstrip('.')}") from None
        if repeated := [name for name, uses in Counter(wanted).items() if uses > 1]:
            raise TableError(f"{path.name} has several columns named {repeated[0]!r}; rename all but one")
        if self._names is None:
            self._names = wanted
        elif not options.columns and (extra := set(names) - set(wanted) - unnamed):
            raise TableError(f"{path.name} has a column, {min(extra)!r}, that {self.files[0].name} lacks")
        return wanted


def _convert(groups: Iterable[list[Rows]], typer: ColumnTyper, options: ReadOptions) -> Iterator[pa.Table]:
    sums = SumChecker(options)
    for group in groups:
        table, start = typer.convert(group), 0
        for rows in group:
            typed = table.slice(start, len(rows.table))
            yield sums.check(typed, rows) if format_of(rows.path) in ("csv", "workbook") else typed
            start += len(rows.table)


def _gather(chunks: Iterable[Rows]) -> Iterator[list[Rows]]:
    """Join small chunks, so that many small files cost and show as much as one large one."""
    group: list[Rows] = []
    n_cells = 0
    for rows in chunks:
        group.append(rows)
        n_cells += rows.table.num_rows * rows.table.num_columns
        if 2 * n_cells >= chunking.CHUNK_CELLS:
            yield group
            group, n_cells = [], 0
    if group:
        yield group


def _read_ahead(groups: Iterator[list[Rows]]) -> Generator[list[Rows], None, None]:
    """Split the next chunk while the caller works on this one."""
    pool = ThreadPoolExecutor(1)
    try:
        coming = pool.submit(next, groups, None)
        while group := coming.result():
            coming = pool.submit(next, groups, None)
            yield group
    finally:
        pool.shutdown(wait=False)  # The collector may close this generator from the pool's own thread.


def _rebatch(tables: Iterator[pa.Table], batch_rows: int) -> Iterator[pa.Table]:
    if batch_rows < 1:
        raise ValueError(f"batch_rows must be at least 1, got {batch_rows}.")
    held: list[pa.Table] = []
    n_held, has_yielded = 0, False
    for table in tables:
        held.append(table)
        n_held += len(table)
        if n_held >= batch_rows:
            joined, n_full = pa.concat_tables(held), n_held - n_held % batch_rows
            yield from (joined.slice(start, batch_rows) for start in range(0, n_full, batch_rows))
            held, n_held, has_yielded = [joined.slice(n_full)], n_held - n_full, True
    if n_held or not has_yielded:
        yield pa.concat_tables(held)
