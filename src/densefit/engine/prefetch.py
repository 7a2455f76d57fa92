"""Fetching, a little before each tile of a product, what later work would otherwise wait for."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from densefit.engine.code import Code, Pointer, Value
from densefit.engine.kernel import Matrix, Range
from densefit.engine.memory import CACHE_LINE, address_of, strides_of
from densefit.engine.target import strip_of
from densefit.engine.tiles import TILE_ROWS

_FAR_BYTES = 2**20
"""This much data is unlikely to stay in a core's own caches from one step to the next."""
_LEAST_USES = 32
"""A fetch needs arithmetic to hide behind."""


def plan_lookahead(a: np.ndarray, b: np.ndarray, upcoming: Sequence[np.ndarray]) -> list[Any]:
    """The operands of a `Lookahead` for `a @ b`, whose consumer reads `upcoming`, all of one layout."""
    n_rows, depth = a.shape
    fetches_results = depth >= _LEAST_USES and sum(matrix.nbytes for matrix in upcoming) > _FAR_BYTES
    addresses = [address_of(matrix) for matrix in upcoming if fetches_results]
    stride = strides_of(upcoming[0])[0] if upcoming else 0
    fetches_b = n_rows >= _LEAST_USES and b.nbytes > _FAR_BYTES
    return [np.array(addresses, np.int64), len(addresses), stride, int(fetches_b)]


def _fetch_strip_row(start: Pointer) -> None:
    for offset in range(0, strip_of(start.dtype), CACHE_LINE // start.dtype.itemsize):
        (start + offset).prefetch()


class Lookahead(NamedTuple):
    """A product's view of its plan."""

    addresses: Matrix
    n_upcoming: Value
    stride: Value
    fetches_b: Value

    @property
    def is_wanted(self) -> Value:
        return self.n_upcoming + self.fetches_b > 0

    def fetch_results(self, code: Code, top: Value, left: Value, dtype: np.dtype) -> None:
        """What the consumer will read beside the tile at (top, left)."""
        with code.loop(0, self.n_upcoming) as which, code.loop(top, top + TILE_ROWS) as row:
            _fetch_strip_row(self.addresses.row(which).load_pointer(dtype) + (row * self.stride + left))

    def fetch_strip(
        self, code: Code, b: Matrix, transposed: bool, left: Value, top: Value, rows: Range, depth: Value
    ) -> None:
        """The share of the strip of `b` at `left` that falls to the tile at `top`, of all in `rows`."""
        per_row = self.fetches_b * (depth // (rows.stop - rows.start) + 1)
        first = (top - rows.start) * per_row
        with code.loop(first, (first + TILE_ROWS * per_row).minimum(depth)) as k:
            _fetch_strip_row(b.row(left) + k * strip_of(b.dtype) if transposed else b.row(k) + left)
