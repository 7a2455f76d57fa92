"""Read the formats that name their own columns: Parquet and JSON Lines."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from densefit.tables.database import connect, file_arguments, literal
from densefit.tables.files import is_utf8, open_text, plain_copy
from densefit.tables.options import ReadOptions, TableError
from densefit.tables.rows import Rows, chunk_rows, row_numbers

if TYPE_CHECKING:
    from pyarrow.parquet import ParquetFile


@contextmanager
def open_parquet(path: Path) -> Iterator["ParquetFile"]:
    from pyarrow.parquet import ParquetFile

    with path.open("rb"):  # A file that cannot be opened is an OSError, and so, to Arrow, is a damaged one.
        pass
    try:
        with ParquetFile(path, buffer_size=1 << 18, pre_buffer=False) as file:
            yield file
    except (pa.ArrowException, OSError) as error:
        raise TableError(f"{path.name} cannot be read as Parquet: {str(error).splitlines()[0]}") from None


def parquet_names(path: Path) -> list[str]:
    with open_parquet(path) as file:
        return [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]


def read_parquet(path: Path, names: Sequence[str], row_group: int | None = None) -> Iterator[Rows]:
    """Yield these columns, from one row group or from all."""
    with open_parquet(path) as file:
        schema = file.schema_arrow
        done = sum(file.metadata.row_group(group).num_rows for group in range(row_group or 0))
        empty = pa.Table.from_batches([], schema).select(names)
        yield Rows(empty, path, row_numbers(0, 0), is_typed=True)
        for group in range(file.num_row_groups) if row_group is None else [row_group]:
            for batch in file.iter_batches(chunk_rows(len(names)), [group], names):
                table = pa.Table.from_batches([batch]).select(names)
                yield Rows(table, path, row_numbers(done, len(table)), is_typed=True)
                done += len(table)


def read_json(path: Path, options: ReadOptions) -> Iterator[Rows]:
    """Yield every key of every record as a column of text; a nested value stays JSON."""
    import duckdb

    with ExitStack() as stack:
        with open_text(path, options.encoding) as text:
            has_mark = text.buffer.read(3) == b"\xef\xbb\xbf"
        readable = is_utf8(options.encoding) and not has_mark
        source = path if readable else stack.enter_context(plain_copy(path, options.encoding))
        connection = stack.enter_context(connect())
        records = f"read_json_objects({file_arguments(source)}, format = 'auto')"
        try:
            layouts = connection.sql(f"""
                SELECT kind, keys, min(position) AS first FROM (
                    SELECT json_type(json) kind, json_keys(json) keys, row_number() OVER () AS position
                    FROM {records}
                ) GROUP BY ALL ORDER BY first""").fetchall()
            for kind, _, position in layouts:
                if kind != "OBJECT":
                    raise TableError(f"{path.name}, data row {position}: expected a JSON object, got {kind}")
            names = list(dict.fromkeys(key for _, keys, _ in layouts for key in keys))
            if not names:
                raise TableError(f"{path.name} is empty")
            pointers = ", ".join(literal("/" + name.replace("~", "~0").replace("/", "~1")) for name in names)
            cells = ", ".join(f"cells[{position + 1}]" for position in range(len(names)))
            query = (
                f"SELECT {cells} FROM (SELECT json_extract_string(json, [{pointers}]) cells FROM {records})"
            )
            done = 0
            for batch in connection.sql(query).arrow(chunk_rows(len(names))):
                yield Rows(pa.table(batch.columns, names=names), path, row_numbers(done, len(batch)))
                done += len(batch)
        except (duckdb.Error, OSError, pa.ArrowException) as error:
            cause = re.sub(r'^.*? Error: | in file ".*"| Try .*', "", str(error).splitlines()[0]).rstrip(". ")
            raise TableError(f"{path.name} cannot be read as JSON Lines: {cause}") from None
