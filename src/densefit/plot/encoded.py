"""Rows as the networks take them. Pictures change them here, and so need not build raw tables."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse


class Encoded(NamedTuple):
    features: Any
    exposure: np.ndarray | None = None

    def mixed(self, slots: list[int], donors: np.ndarray) -> "Encoded":
        """These rows, with the features at `slots` taken from the rows `donors`."""
        if not sparse.issparse(self.features):
            features = self.features.copy()
            features[:, slots] = self.features[donors[:, None], slots]
            return self._replace(features=features)
        kept, given = self.features.copy(), self.features[donors]
        is_slot = np.zeros(kept.shape[1], bool)
        is_slot[slots] = True
        kept.data[is_slot[kept.indices]] = 0
        given.data[~is_slot[given.indices]] = 0
        return self._replace(features=kept + given)

    def fixed(self, slots: list[int], values: Any) -> "Encoded":
        """These rows, with the features at `slots` set to `values`: one each, or a row of them per row."""
        if not sparse.issparse(self.features):
            features = self.features.copy()
            features[:, slots] = values
            return self._replace(features=features)
        change = sparse.csr_array(values - self.features[:, slots].toarray())
        spread = (change.data, np.asarray(slots)[change.indices], change.indptr)
        return self._replace(features=self.features + sparse.csr_array(spread, self.features.shape))
