"""Aligned buffers, and the small cells through which kernels learn what changes between calls."""

import numpy as np
from numpy.typing import DTypeLike

CACHE_LINE = 64


def round_up(count: int, multiple: int) -> int:
    return -(-count // multiple) * multiple


def address_of(array: np.ndarray) -> int:
    return array.__array_interface__["data"][0]


def aligned_zeros(size: int, dtype: DTypeLike) -> np.ndarray:
    """A flat buffer with cache lines of its own, and one more that a vector load may run into."""
    n_bytes = size * np.dtype(dtype).itemsize
    raw = np.zeros(n_bytes + 3 * CACHE_LINE, np.uint8)
    start = -address_of(raw) % CACHE_LINE
    return raw[start : start + n_bytes].view(dtype)


def row_stride(n_columns: int, dtype: DTypeLike) -> int:
    """Whole cache lines, avoiding the strides at which a column's lines compete for a few cache sets."""
    per_line = CACHE_LINE // np.dtype(dtype).itemsize
    n_lines = round_up(max(n_columns, 1), per_line) // per_line
    return (n_lines + (n_lines % 8 == 0)) * per_line


def aligned_matrix(n_rows: int, n_columns: int, dtype: DTypeLike) -> np.ndarray:
    """Zeros whose rows are padded. Kernels keep the padding at zero wherever they sum along a row."""
    stride = row_stride(n_columns, dtype)
    return aligned_zeros(n_rows * stride, dtype).reshape(n_rows, stride)[:, :n_columns]


def strides_of(array: np.ndarray) -> tuple[int, int]:
    """Row and column strides in elements. A flat array counts as one column."""
    rows, columns = (*array.strides, 0)[:2]
    return rows // array.itemsize, columns // array.itemsize


class Span:
    """A range of indices that Python or a kernel may change between calls."""

    def __init__(self, start: int = 0, stop: int = 0) -> None:
        self.cell = aligned_zeros(2, np.int64)
        self.cell[0], self.cell[1] = start, stop


class Slot:
    """A place for an array that is chosen after the operations that use it have been built."""

    def __init__(self, dtype: DTypeLike) -> None:
        self.dtype = np.dtype(dtype)
        self.cell = aligned_zeros(3, np.int64)
        self.array: np.ndarray | None = None

    def bind(self, array: np.ndarray | None) -> None:
        if array is not None and array.dtype != self.dtype:
            raise TypeError(f"expected an array of {self.dtype}, got {array.dtype}")
        self.array = array
        self.cell[:] = 0 if array is None else (address_of(array), *strides_of(array))

    def reserve(self, size: int) -> None:
        """Hold a scratch buffer of at least this size."""
        if self.array is None or len(self.array) < size:
            self.bind(aligned_zeros(size, self.dtype))
