"""Fetching, before each tile of a product, what its consumer would otherwise wait for."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from densefit.engine.code import Code, Value
from densefit.engine.kernel import Matrix
from densefit.engine.memory import CACHE_LINE, address_of, strides_of
from densefit.engine.target import strip_of
from densefit.engine.tiles import TILE_ROWS

_FAR_BYTES = 2**20
"""This much data is unlikely to stay in a core's own caches from one step to the next."""
LONG_DEPTH = 32
"""From here a tile has enough arithmetic to hide fetches and stores behind."""


def plan_lookahead(upcoming: Sequence[np.ndarray], depth: int) -> list[Any]:
    """The operands of a `Lookahead` for a product whose consumer changes `upcoming`, all of one layout."""
    is_wanted = depth >= LONG_DEPTH and sum(matrix.nbytes for matrix in upcoming) > _FAR_BYTES
    addresses = [address_of(matrix) for matrix in upcoming if is_wanted]
    return [np.array(addresses, np.int64), len(addresses), strides_of(upcoming[0])[0] if is_wanted else 0]


class Lookahead(NamedTuple):
    """A product's view of its plan."""

    addresses: Matrix
    n_matrices: Value
    stride: Value

    def fetch(self, code: Code, top: Value, left: Value, dtype: np.dtype) -> None:
        """What the consumer will change beside the tile at (top, left)."""
        with code.loop(0, self.n_matrices) as which, code.loop(top, top + TILE_ROWS) as row:
            start = self.addresses.row(which).load_pointer(dtype) + (row * self.stride + left)
            for offset in range(0, strip_of(dtype), CACHE_LINE // dtype.itemsize):
                (start + offset).prefetch(to_write=True)
