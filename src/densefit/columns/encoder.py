"""The encoder: fitted on one table, it turns any table with those columns into features."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from densefit.columns.guess import fit_column
from densefit.columns.levels import UNSEEN
from densefit.columns.numbers import infinity_error
from densefit.columns.records import Column
from densefit.columns.scaling import InfiniteFeatureError, Scaler
from densefit.columns.state import column_from_state, column_to_state, field, require
from densefit.columns.tables import Table, in_column, open_table
from densefit.names import match_names

_BLOCK_CELLS = 16_384  # A block's float64 temporaries stay in the cache.
_BLOCK_ROWS = 2_048
_ALL = slice(None)


class Encoder:
    """Turns tables into the features of a network. Build one with `fit` or `from_state`.

    It does not change once built, so many threads can share it.

    Attributes:
        columns: How each source column is treated.
        features: What each column of the output holds.
        named: Whether the table at fit had column names. If not, they are x0, x1, ...
        plain: Whether numbers are standardised and not softened.
        sparse: Whether the table at fit was sparse, and so the output is.
    """

    def __init__(self, columns: Sequence[Column], *, named: bool, plain: bool, sparse: bool) -> None:
        self.columns = tuple(columns)
        self.n_columns = len(self.columns)
        self.named, self.plain, self.sparse = named, plain, sparse
        self._names = [column.name for column in self.columns]
        self._used = [position for position, column in enumerate(self.columns) if column.used]
        self._used_columns = [self.columns[position] for position in self._used]
        self.features = tuple(feature for i in self._used for feature in self.columns[i].features(i))
        self._scalings = [scaling for column in self._used_columns for scaling in column.scalings or [None]]
        self._scaler = Scaler(self._scalings, plain)
        self._only_numbers = all(column.kind == "number" for column in self._used_columns)
        self._selection = _ALL if len(self._used) == self.n_columns else np.array(self._used, np.intp)

    @classmethod
    def fit(
        cls,
        X: Any,
        *,
        categorical: Iterable[str | int] | None = None,
        exclude: Iterable[str | int] = (),
        plain: bool = False,
    ) -> "Encoder":
        """Learn how to treat each column of `X`.

        Args:
            X: A pandas, Polars or Arrow table, a NumPy array, a list of rows or a SciPy sparse matrix.
            categorical: Names or positions of columns that are categories. The others are guessed.
            exclude: Names or positions of columns that are not features.
            plain: Use mean and standard deviation, not median, interquartile range and softening.
        """
        table = open_table(X)
        _check_fit_table(table)
        excluded = {i: Column(table.name(i), "excluded", "not a feature") for i in table.locate(exclude)}
        forced = set() if categorical is None else set(table.locate(categorical)) - excluded.keys()
        if table.sparse:
            from densefit.columns.sparse import fit_sparse

            if forced:
                raise ValueError("A sparse X holds only numbers; pass a dense table to use categorical=.")
            columns = fit_sparse(table, excluded)
        else:
            columns = [
                excluded.get(position) or _fit_named(table, position, position in forced, plain)
                for position in range(table.shape[1])
            ]
        return cls(columns, named=table.named, plain=bool(plain), sparse=table.sparse)

    def transform(self, X: Any, dtype: Any = np.float32) -> Any:
        """Return the features of `X`, (n_rows, n_features): C-contiguous, or CSR if fitted on sparse."""
        table = open_table(X)
        positions = self._locate(table)
        try:
            if self.sparse:
                return self._transform_sparse(table, positions, dtype)
            features = np.empty((table.shape[0], len(self.features)), dtype)
            for rows, slots, raw in self._blocks(table, positions):
                features[rows, slots] = self._scaler.apply(raw, slots)
        except InfiniteFeatureError as error:
            raise in_column(self._names[self.features[error.args[0]].column], infinity_error()) from None
        return features

    def count_unseen(self, X: Any) -> dict[str, int]:
        """Count the rows with a level or gap not seen at fit, for each category column that has any."""
        table = open_table(X)
        counts = {
            column.name: int(np.count_nonzero(self._read(table, [column], [position])[0] == UNSEEN))
            for column, position in zip(self._used_columns, self._locate(table), strict=True)
            if column.levels is not None
        }
        return {name: count for name, count in counts.items() if count}

    def chain(self, X: Any, feature_gradient: np.ndarray) -> np.ndarray:
        """Turn a gradient (n, ..., n_features) into one (n, ..., n_columns) in the columns' own units.

        Columns are in their order at fit. Dates and durations are in seconds. Categories, gaps and
        unused columns get 0.
        """
        table = open_table(X)
        gradient = np.asarray(feature_gradient)
        shape = (table.shape[0], len(self.features))
        if gradient.ndim < 2 or (gradient.shape[0], gradient.shape[-1]) != shape:
            raise ValueError(
                f"Expected a gradient of shape ({shape[0]}, ..., {shape[1]}), got {gradient.shape}."
            )
        slopes = np.empty(shape)
        for rows, slots, raw in self._blocks(table, self._locate(table)):
            slopes[rows, slots] = self._scaler.slope(raw, slots)
        # Calendar parts are steps, so each column has at most one feature with a slope.
        smooth = [i for i, scaling in enumerate(self._scalings) if scaling and scaling.part == "value"]
        slopes = np.expand_dims(slopes[:, smooth], tuple(range(1, gradient.ndim - 1)))
        result = np.zeros((*gradient.shape[:-1], self.n_columns))
        result[..., [self.features[i].column for i in smooth]] = gradient[..., smooth] * slopes
        return result

    def to_state(self) -> dict[str, Any]:
        """Return the encoder as JSON values: summaries and level names, never rows."""
        columns = [column_to_state(column) for column in self.columns]
        return {"columns": columns, "named": self.named, "plain": self.plain, "sparse": self.sparse}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Encoder":
        """Rebuild an encoder from untrusted state, raising ValueError if any of it is invalid."""
        named, plain, sparse = (field(state, key, bool) for key in ("named", "plain", "sparse"))
        columns = [column_from_state(item, sparse) for item in field(state, "columns", list)]
        require(0 < len(columns) == len({column.name for column in columns}), "names are absent or repeated")
        return cls(columns, named=named, plain=plain, sparse=sparse)

    def _locate(self, table: Table) -> list[int]:
        """Return the position in `table` of each used column."""
        names = table.names
        if names == self._names:
            return self._used
        if names is not None and self.named and (table.named or all(map(str.isdecimal, self._names))):
            # An unused column keeps its own name, so it can't loosely stand in for a used one.
            unused = {column.name for column in self.columns if not column.used}
            free = [position for position, name in enumerate(names) if name not in unused]
            found = match_names([column.name for column in self._used_columns], [names[i] for i in free])
            return [free[i] for i in found]
        if table.shape[1] != self.n_columns:
            raise ValueError(
                f"X has {table.shape[1]} features, but densefit is expecting {self.n_columns} features "
                "as input: without names, columns are matched by position."
            )
        if names is not None and not self.named and set(names) == set(map(str, range(self.n_columns))):
            return match_names(list(map(str, self._used)), names)  # pandas' default labels, reordered.
        return self._used

    @staticmethod
    def _read(table: Table, columns: list[Column], positions: list[int]) -> list[np.ndarray]:
        arrays = []
        for column, position in zip(columns, positions, strict=True):
            try:
                arrays += column.read(table.column(position))
            except (ValueError, TypeError) as error:
                raise in_column(column.name, error) from None
        return arrays

    def _blocks(self, table: Table, positions: list[int]) -> Iterator[tuple[slice, slice, np.ndarray]]:
        """Cover the output with blocks: their rows, their features, and their values before scaling."""
        n_rows, n_features = table.shape[0], len(self.features)
        if n_rows == 0 or n_features == 0:
            return
        if table.matrix is not None and self._only_numbers:
            height = 1 + (64 * _BLOCK_CELLS if table.sparse else _BLOCK_CELLS) // self.n_columns
            for top in range(0, n_rows, height):
                rows = slice(top, top + height)
                block = table.matrix[rows].toarray() if table.sparse else table.matrix[rows]
                yield rows, _ALL, block[:, self._selection]
            return
        arrays = self._read(table, self._used_columns, positions)
        width = _BLOCK_CELLS // min(n_rows, _BLOCK_ROWS)
        for top in range(0, n_rows, _BLOCK_ROWS):
            rows = slice(top, top + _BLOCK_ROWS)
            pieces = arrays if n_rows <= _BLOCK_ROWS else [array[rows] for array in arrays]
            for left in range(0, n_features, width):
                slots = slice(left, left + width)
                yield rows, slots, np.array(pieces[slots], np.float64).T

    def _transform_sparse(self, table: Table, positions: list[int], dtype: Any) -> Any:
        from densefit.columns.sparse import select_columns, transform_sparse

        if table.matrix is not None:
            return transform_sparse(select_columns(table.matrix, self._selection), self._scaler, dtype)
        dense = np.empty((table.shape[0], len(self.features)))
        for rows, slots, raw in self._blocks(table, positions):
            dense[rows, slots] = raw
        return transform_sparse(select_columns(dense, _ALL), self._scaler, dtype)


def _check_fit_table(table: Table) -> None:
    for size, noun in zip(table.shape, ("sample", "feature"), strict=True):
        if size == 0:
            raise ValueError(f"X has 0 {noun}(s) (shape={table.shape}) while a minimum of 1 is required.")
    if table.names is not None:
        match_names(table.names, table.names)  # Refuses a name that is there twice.


def _fit_named(table: Table, position: int, categorical: bool, plain: bool) -> Column:
    name = table.name(position)
    try:
        return fit_column(name, table.column(position), categorical=categorical, plain=plain)
    except (ValueError, TypeError) as error:
        raise in_column(name, error) from None
