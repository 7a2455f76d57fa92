"""Where a number's piecewise-linear curve may bend: at quantiles, and on both sides of a tree's splits."""

import numpy as np
from sklearn.tree import DecisionTreeRegressor

_MOST_CELLS = 512
_MOST_VALUES = 4_000_000
_TREE_DEPTH = 7


class Grid:
    """Number columns cut into fine cells of about equal counts, without the target. Members share it."""

    def __init__(self, values: np.ndarray) -> None:
        """`values` is (n_rows, n_columns), with NaN for gaps."""
        n_rows, n_columns = values.shape
        self.n_cells = min(_MOST_CELLS, n_rows, max(64, _MOST_VALUES // (64 * max(n_columns, 1))))
        self.lows = np.zeros((n_columns, self.n_cells), values.dtype)
        self.highs = np.zeros_like(self.lows)
        self.cells = np.empty((n_columns, n_rows), np.int32)
        """Each value's cell, numbered across all columns, with one more cell per column for its gaps."""
        for column, x in enumerate(np.ascontiguousarray(values.T)):
            present = np.sort(x[~np.isnan(x)])
            present = present if len(present) else np.zeros(1, x.dtype)
            lows = present[np.append(True, present[1:] != present[:-1])]
            if len(lows) > self.n_cells:
                lows = np.unique(present[np.linspace(0, len(present) - 1, self.n_cells).astype(int)])
            ends = np.append(np.searchsorted(present, lows[1:]), len(present))
            self.lows[column], self.highs[column] = present[-1], present[-1]
            self.lows[column, : len(lows)], self.highs[column, : len(lows)] = lows, present[ends - 1]
            cell = np.searchsorted(lows, x, side="right") - 1
            self.cells[column] = np.where(np.isnan(x), self.n_cells, cell) + column * (self.n_cells + 1)
        self.counts = self._histogram(self.cells, None)

    def _histogram(self, cells: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
        """Running totals by cell, starting at zero: (n_columns, n_cells + 1)."""
        n_columns = len(cells)
        repeated = None if weights is None else np.tile(weights, n_columns)
        totals = np.bincount(cells.ravel(), repeated, n_columns * (self.n_cells + 1))
        running = np.zeros((n_columns, self.n_cells + 1))
        running[:, 1:] = totals.reshape(n_columns, -1)[:, :-1].cumsum(axis=1)
        return running

    def quantiles(self, column: int, count: int) -> np.ndarray:
        running = self.counts[column]
        cells = np.searchsorted(running[1:], np.linspace(0, running[-1], count))
        return np.append(self.lows[column, cells[:-1]], self.highs[column, -1])

    def gains_alone(self, rows: np.ndarray, signal: np.ndarray) -> np.ndarray:
        """Grow a least-squares tree on each column alone, level by level, all columns at once.

        Returns the fall in squared error, in variances, from the split below each cell; zero where none is.
        """
        cells = self.cells[:, rows]
        centred = signal - signal.mean(axis=0)
        counts = self._histogram(cells, None).ravel()
        sums = np.column_stack([self._histogram(cells, target).ravel() for target in centred.T])
        edge = np.arange(len(counts))
        is_cut = np.isin(edge % (self.n_cells + 1), (0, self.n_cells))
        gains = np.zeros(len(counts))
        for _ in range(_TREE_DEPTH):
            cuts = np.flatnonzero(is_cut)
            leaf = np.cumsum(is_cut) - 1
            left, right = cuts[leaf], cuts[np.minimum(leaf + 1, len(cuts) - 1)]
            n_left, n_right = counts - counts[left], counts[right] - counts
            contrast = (sums - sums[left]) * n_right[:, None] - (sums[right] - sums) * n_left[:, None]
            gain = np.einsum("ij,ij->i", contrast, contrast) / np.maximum(
                n_left * n_right * (n_left + n_right), 1
            )
            gain[(n_left <= 0) | (n_right <= 0)] = 0
            best = np.flatnonzero((gain == np.maximum.reduceat(gain, cuts)[leaf]) & (gain > 0))
            best = best[np.unique(leaf[best], return_index=True)[1]]
            is_cut[best], gains[best] = True, gain[best]
        return gains.reshape(len(cells), -1) / max(centred.var(axis=0).sum(), 1e-30)

    def gains_together(
        self, rows: np.ndarray, signal: np.ndarray, others: np.ndarray, n_splits: int, seed: int
    ) -> np.ndarray:
        """As `gains_alone`, from one tree on all columns and on `others`. It finds rules such as a and b."""
        n_columns = len(self.cells)
        cells = (self.cells[:, rows] % (self.n_cells + 1)).T
        cells = np.where(cells < self.n_cells, cells, np.nan)
        grower = DecisionTreeRegressor(max_leaf_nodes=n_splits + 1, random_state=seed % 2**32)
        tree = grower.fit(np.hstack([cells, others], dtype=np.float32), signal).tree_
        error = tree.impurity * tree.n_node_samples
        gain = (error - error[tree.children_left] - error[tree.children_right]) / max(tree.impurity[0], 1e-30)
        edge = np.minimum(tree.threshold, self.n_cells).astype(int) + 1
        nodes = np.flatnonzero((tree.feature >= 0) & (tree.feature < n_columns) & (edge < self.n_cells))
        gains = np.zeros(self.counts.shape)
        np.add.at(gains, (tree.feature[nodes], edge[nodes]), gain[nodes])
        return gains

    def best_splits(
        self, column: int, gains: np.ndarray, count: int, least_gain: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """The values just below and just above each split, the best first."""
        best = np.argsort(-gains, kind="stable")[:count]
        best = best[gains[best] > least_gain]
        return self.highs[column, best - 1], self.lows[column, best]

    def ranks(self, column: int, values: np.ndarray) -> np.ndarray:
        """The share of the column below each value, counting ties as half."""
        running = self.counts[column]
        cells = np.searchsorted(self.highs[column], values)
        return (running[cells] + running[cells + 1]) / max(2 * running[-1], 1)
