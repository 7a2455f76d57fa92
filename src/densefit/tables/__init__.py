"""Table files in, as typed Arrow tables, and CSV out. DuckDB and Arrow are imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from densefit.tables.options import ReadOptions, TableError

if TYPE_CHECKING:
    from densefit.tables.reader import Piece, TableReader, read_batches, read_table
    from densefit.tables.writer import write_csv

__all__ = ["Piece", "ReadOptions", "TableError", "TableReader", "read_batches", "read_table", "write_csv"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{'writer' if name == 'write_csv' else 'reader'}"), name)
