"""Fit and transform a sparse matrix without filling in its zeros."""

from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from densefit.columns.guess import unused_constant
from densefit.columns.numbers import infinity_error
from densefit.columns.records import Column
from densefit.columns.scaling import Scaler, Scaling
from densefit.columns.tables import Table, in_column

_BLOCK = 16_384


def fit_sparse(table: Table, excluded: dict[int, Column]) -> list[Column]:
    """Scale each column by its largest magnitude. Nothing is centred, and a gap counts as 0."""
    matrix = _canonical(table.matrix)
    n_rows, width = table.shape
    values = np.asarray(matrix.data, np.float64)
    stored = (values != 0) & ~np.isnan(values)
    values, owners = values[stored], matrix.indices[stored]
    counts = np.bincount(owners, minlength=width)
    low, high = np.full(width, np.inf), np.full(width, -np.inf)
    np.minimum.at(low, owners, values)
    np.maximum.at(high, owners, values)
    n_distinct = np.where(low == high, 1, counts) + (counts < n_rows)
    scales = np.maximum(np.maximum(-low, high), np.finfo(np.float64).tiny)
    columns = []
    for position, (scale, distinct) in enumerate(zip(scales.tolist(), n_distinct.tolist(), strict=True)):
        name = table.name(position)
        if position in excluded:
            columns.append(excluded[position])
        elif scale == np.inf:
            raise in_column(name, infinity_error())
        elif distinct == 1:
            columns.append(unused_constant(name))
        else:
            scaling = Scaling("value", 0.0, scale, False, distinct)
            columns.append(Column(name, "number", f"sparse number, scaled by {scale:.4g}", (scaling,)))
    return columns


def select_columns(matrix: Any, columns: slice | np.ndarray) -> Any:
    """Return those columns of a dense or sparse matrix as CSR, possibly sharing its memory."""
    if isinstance(matrix, np.ndarray):
        matrix = csr_matrix(matrix.astype(np.result_type(matrix.dtype, np.float32), copy=False))
    rows = _canonical(matrix)
    return rows if isinstance(columns, slice) else rows[:, columns]


def transform_sparse(raw: Any, scaler: Scaler, dtype: Any) -> Any:
    """Return a new CSR matrix of features with int32 indices."""
    if raw.nnz > np.iinfo(np.int32).max:
        raise ValueError(f"A sparse X can hold up to 2**31 - 1 values, got {raw.nnz:,}.")
    data = np.empty(raw.nnz, dtype)
    for start in range(0, raw.nnz, _BLOCK):
        block = slice(start, min(start + _BLOCK, raw.nnz))
        data[block] = scaler.apply(raw.data[block], raw.indices[block].astype(np.intp))
    indices, row_starts = raw.indices[: raw.nnz].astype(np.int32), raw.indptr.astype(np.int32)
    return csr_matrix((data, indices, row_starts), shape=raw.shape)


def _canonical(matrix: Any) -> Any:
    """The matrix with its indices checked, sorted and unique. The caller's own is never changed."""
    rows = csr_matrix(matrix)
    rows.check_format(full_check=True)  # SciPy builds matrices with indices out of range unasked.
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows
