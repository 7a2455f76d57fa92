"""One view of every supported table: its shape, its column names, and one column at a time."""

import os
import sys
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import narwhals as nw
import numpy as np

from densefit import limits
from densefit.columns.cells import (
    FEW_ROWS,
    Cells,
    Values,
    from_array,
    from_codes,
    from_list,
    unsupported,
    with_gaps,
)
from densefit.columns.numbers import infinity_error, read_numbers
from densefit.names import match_names


class Table(NamedTuple):
    shape: tuple[int, int]
    column: Callable[[int], Values]
    take: Callable[[np.ndarray], Any]
    names: list[str] | None = None
    named: bool = False  # False with names, too, when they are pandas' default 0, 1, 2, ...
    matrix: Any = None  # The whole table, if it is one dense or CSR matrix of numbers.

    @property
    def sparse(self) -> bool:
        return self.matrix is not None and not isinstance(self.matrix, np.ndarray)

    def name(self, position: int) -> str:
        return self.names[position] if self.named and self.names else f"x{position}"

    def locate(self, wanted: Iterable[str | int] | str | int) -> list[int]:
        """Return the positions of columns given by name or by position."""
        keys = list(wanted) if isinstance(wanted, Iterable) and not isinstance(wanted, str) else [wanted]
        names = [key for key in keys if isinstance(key, str)]
        if names and self.names is None:
            raise ValueError(f"Column {names[0]!r} is given by name, but X has no names; give its position.")
        by_name = dict(zip(names, match_names(names, self.names or []), strict=True)) if names else {}
        return [by_name[key] if isinstance(key, str) else self._check_position(key) for key in keys]

    def _check_position(self, key: Any) -> int:
        width = self.shape[1]
        if isinstance(key, bool) or not isinstance(key, int | np.integer):
            raise TypeError(f"A column is given by its name or its position, got {key!r}.")
        if not -width <= key < width:
            raise ValueError(f"There is no column at position {key}: X has {width} columns.")
        return int(key) % width


def open_table(X: Any) -> Table:
    """View `X` as a table. No column is read until it is asked for."""
    if isinstance(X, np.ndarray | list | tuple):
        return _open_array(X)
    if _is_instance(X, "pandas", "DataFrame"):
        return _open_pandas(X)
    if _is_instance(X, "polars", "DataFrame"):
        return Table(X.shape, lambda i: _read_polars(X.to_series(i)), X.__getitem__, X.columns, True)
    if _is_instance(X, "pyarrow", "Table") or _is_instance(X, "pyarrow", "RecordBatch"):
        return _open_arrow(X)
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(X):
        return _open_sparse(X)
    frame = nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        return _open_arrow(frame.to_arrow())
    if isinstance(frame, nw.LazyFrame):
        raise TypeError(f"X must be a table in memory, got a lazy {type(X).__name__}; collect it first.")
    return _open_array(X)


def count_rows(X: Any) -> int:
    """Return the number of rows of any supported table."""
    return open_table(X).shape[0]


def take_rows(X: Any, indices: Any) -> Any:
    """Return the rows of `X` at `indices` (positions, a mask or a slice), with names and types kept."""
    table = open_table(X)
    rows = indices if isinstance(indices, slice) or len(indices) else slice(0)
    return table.take(np.arange(table.shape[0])[rows])


def raw_column(X: Any, column: str | int) -> np.ndarray:
    """Return a column as it is: numbers, dates (in UTC) or durations, or else Python objects."""
    table = open_table(X)
    values = table.column(table.locate(column)[0])
    if isinstance(values, Cells):
        return values.spread(np.fromiter(values.values, object, len(values.values)))
    return values


def numeric_column(X: Any, column: str | int) -> np.ndarray:
    """Return a column as a new float64 array with NaN for gaps. Text and infinities are refused."""
    table = open_table(X)
    (position,) = table.locate(column)
    try:
        numbers = np.array(read_numbers(table.column(position)), np.float64)
        if np.isinf(numbers).any():
            raise infinity_error()
    except (ValueError, TypeError) as error:
        raise in_column(table.name(position), error) from None
    return numbers


def in_column(name: str, error: Exception) -> Exception:
    """Return `error` with the name of the column that caused it."""
    return (TypeError if isinstance(error, TypeError) else ValueError)(f"Column {name!r}: {error}")


def _is_instance(X: Any, module: str, name: str) -> bool:
    """`isinstance`, without importing a library that the caller has not."""
    return isinstance(X, getattr(sys.modules.get(module), name, ()))


def _check_matrix(matrix: Any) -> None:
    if matrix.ndim != 2:
        raise ValueError(
            f"X must be a table of rows and columns, got shape {matrix.shape}. Reshape your data: "
            "X.reshape(-1, 1) for one column, or X.reshape(1, -1) for one row."
        )
    limits.ROWS.check(matrix.shape[0])
    limits.COLUMNS.check(matrix.shape[1])
    if matrix.dtype.kind == "c":
        raise unsupported(1j)


def _open_array(X: Any) -> Table:
    try:
        array = np.asarray(X)
    except ValueError:
        raise ValueError("X must be a table, but its rows differ in length or hold sequences.") from None
    if array.ndim == 0:
        hint = " densefit.read_table reads a file." if isinstance(X, str | os.PathLike) else ""
        raise TypeError(f"X must be a data frame, an array or a list of rows, got {type(X).__name__}.{hint}")
    if array.dtype.kind in "US" and isinstance(X, list | tuple):
        array = np.array(X, object)  # Or one text column would turn the numbers into text.
    _check_matrix(array)
    if _is_instance(X, "numpy.ma", "MaskedArray"):
        gaps = np.ma.getmaskarray(X)
        return Table(X.shape, lambda i: with_gaps(array[:, i], gaps[:, i]), X.__getitem__)
    matrix = array if array.dtype.kind in "biuf" else None
    shape = array.shape[0], array.shape[1]
    return Table(shape, lambda i: from_array(array[:, i]), array.__getitem__, None, False, matrix)


def _open_sparse(X: Any) -> Table:
    _check_matrix(X)
    rows = X.tocsr()
    return Table(X.shape, lambda i: rows[:, [i]].toarray()[:, 0], rows.__getitem__, matrix=rows)


def _open_arrow(X: Any) -> Table:
    from densefit.columns.arrow import read_arrow, take

    return Table(X.shape, lambda i: read_arrow(X.column(i)), lambda rows: take(X, rows), X.schema.names, True)


def _read_polars(series: Any) -> Values:
    kind = type(series.dtype).__name__
    if len(series) <= FEW_ROWS and kind not in ("Datetime", "Duration"):  # Lists drop nanoseconds.
        return Cells(series.to_list(), declared=kind in ("Categorical", "Enum"))
    if kind in ("Object", "Int128", "UInt128"):  # Arrow has no such types.
        return from_list(series.to_list())
    from densefit.columns.arrow import read_arrow

    return read_arrow(series.to_arrow())


def _open_pandas(X: Any) -> Table:
    labels = X.columns.tolist()
    # The public ways to a column build a Series, which takes 20 times as long as this private one.
    array_at = getattr(X, "_get_column_array", None) or (lambda i: X.iloc[:, i].array)
    named = labels != list(range(len(labels)))
    return Table(X.shape, lambda i: _read_pandas(array_at(i)), X.take, list(map(str, labels)), named)


def _read_pandas(array: Any) -> Values:
    if isinstance(array, np.ndarray):
        return from_array(array)
    dtype = array.dtype
    if hasattr(dtype, "categories"):
        levels = dtype.categories
        if len(codes := array.codes) <= FEW_ROWS:
            return Cells([levels[code] if code >= 0 else None for code in codes.tolist()], None, True)
        return from_codes(codes, lambda used: levels[used].tolist(), declared=True)
    if getattr(dtype, "storage", "").startswith("pyarrow"):
        from densefit.columns.arrow import read_arrow

        return read_arrow(array.__arrow_array__())
    if hasattr(dtype, "numpy_dtype") and dtype.kind in "biuf":
        return with_gaps(array.to_numpy(dtype.numpy_dtype, na_value=dtype.type(0)), array.isna())
    if hasattr(array, "to_timestamp"):
        return np.asarray(array.to_timestamp())
    if dtype.kind == "M":
        return np.asarray(array, "M8[us]")  # Asking for NumPy's type gives UTC.
    return from_array(np.asarray(array))
