"""DuckDB, set up to stay on this machine."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection


def connect() -> "DuckDBPyConnection":
    import duckdb

    connection = duckdb.connect(
        config={"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    )
    # Without an empty temp_directory, DuckDB spills into the user's working folder.
    connection.execute("SET enable_progress_bar = false; SET temp_directory = ''")
    return connection


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def file_arguments(path: Path) -> str:
    """The first arguments of a reading function, for exactly this file: DuckDB takes paths as patterns."""
    pattern = "".join(f"[{letter}]" if letter in "*?[" else letter for letter in str(path.absolute()))
    compression = "gzip" if path.suffix.lower() == ".gz" else "uncompressed"
    return f"{literal(pattern)}, compression = '{compression}', hive_partitioning = false"
