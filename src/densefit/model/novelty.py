"""How far rows lie from the training rows, judged from ranges, means and covariances."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from densefit.columns import Encoder
from densefit.engine.blas import one_blas_thread
from densefit.model.checks import checked_array, require

_RARE = 0.003
"""The share of ordinary rows that one test may flag."""
_SAMPLE_ROWS, _SAMPLE_CELLS, _BLOCK_CELLS = 20_000, 4_000_000, 250_000
_MOST_TERMS, _MOST_CLOUDS, _MOST_CURVED = 128, 16, 12
_ROWS_PER_TERM = 4
_COMMON_LEVEL = 0.05
_LEAST_MARGIN = 0.05
_UNSEEN_SCORE = 2.0
_NUMBER = -1


class Cloud(NamedTuple):
    """A Mahalanobis distance over some terms: numbers, or indicators of a category's common levels."""

    features: np.ndarray
    levels: np.ndarray
    """For each term, the code that it indicates, or -1 for a number."""
    curved: bool
    """Whether it takes products of the terms too, and so follows curved relations."""
    complete: bool
    """Whether it judges only rows without gaps. Otherwise a gap stands at the centre, and blurs relations."""
    center: np.ndarray
    whitening: np.ndarray
    """Scaled so that a distance of 1 is the edge of ordinary rows."""

    @classmethod
    def fit(
        cls, sample: Any, features: np.ndarray, levels: np.ndarray, curved: bool, plain: bool
    ) -> list["Cloud"]:
        """One for all rows and, if only some have gaps, one for the others."""
        terms = _terms(sample, features, levels, curved, plain)
        whole, rows = ~np.isnan(terms).any(axis=1), {False: terms}
        if _ROWS_PER_TERM * terms.shape[1] <= np.count_nonzero(whole) < len(terms):
            rows[True] = terms[whole]
        return [cls(features, levels, curved, key, *_whiten(own, curved)) for key, own in rows.items()]

    def distance(self, features: Any, plain: bool) -> np.ndarray:
        terms = _terms(features, self.features, self.levels, self.curved, plain)
        whitened = (terms - self.center if self.complete else _centered(terms, self.center)) @ self.whitening
        return np.fmax(np.sqrt(np.einsum("ij,ij->i", whitened, whitened)), 0.0)

    @classmethod
    def from_state(cls, state: dict[str, Any], n_features: int) -> "Cloud":
        features, curved = (
            checked_array("novelty's features", state["features"], (None,), "i"),
            state["curved"],
        )
        size = len(features)
        require(0 < size <= (_MOST_CURVED if curved else _MOST_TERMS), "novelty has too many terms")
        require((features >= 0) & (features < n_features), "novelty names a feature that does not exist")
        width = size * (size + 3) // 2 if curved else size
        return cls(
            features,
            checked_array("novelty's levels", state["levels"], (size,), "i"),
            bool(curved),
            bool(state["complete"]),
            checked_array("novelty's centre", state["center"], (width,)),
            checked_array("novelty's whitening", state["whitening"], (width, width)),
        )


@dataclass(frozen=True, eq=False)
class Novelty:
    """The largest of three kinds of score, each 1 at the edge of ordinary rows.

    They are for values outside a column's range, for levels that training never or hardly saw, and for
    combinations of values that break the relations among columns.
    """

    low: np.ndarray
    high: np.ndarray
    margin: float
    """How far outside a range an ordinary row may be, as a share of its width."""
    closed: np.ndarray
    """The categories for which an unseen level is not ordinary."""
    clouds: list[Cloud]

    @classmethod
    def fit(cls, encoder: Encoder, features: Any, rows: np.ndarray) -> "Novelty":
        """Summarise those `rows` of encoded `features`."""
        dense, width = isinstance(features, np.ndarray), features.shape[1]
        size = min(len(rows), _SAMPLE_ROWS, max(2000, _SAMPLE_CELLS // width) if dense else _SAMPLE_ROWS)
        sample = features[np.random.default_rng(0).choice(rows, size, replace=False)]
        is_code = np.array([feature.n_levels > 0 for feature in encoder.features] or [False])
        halves = _excess(sample[1::2], *_ranges(sample[::2], is_code))
        margin = max(1.5 * _rare_height(halves), _LEAST_MARGIN)
        codes = np.flatnonzero(is_code)
        closed = codes[(sample[:, codes] == 0).mean(axis=0) <= _RARE] if dense else codes
        clouds = [
            cloud
            for terms in _cloud_terms(sample, is_code)
            for cloud in Cloud.fit(sample, *terms, encoder.plain)
        ]
        ranges = _ranges(features if len(rows) == features.shape[0] else features[rows], is_code)
        return cls(*ranges, margin, closed, clouds)

    @one_blas_thread()
    def score(self, encoder: Encoder, features: Any) -> np.ndarray:
        scores = np.empty(features.shape[0])
        height = max(_BLOCK_CELLS // min(max(features.shape[1], _MOST_TERMS), 1000), 1)
        for top in range(0, len(scores), height):
            block = features[top : top + height]
            each = [cloud.distance(block, encoder.plain) for cloud in self.clouds]
            each.append(_excess(block, self.low, self.high) / self.margin)
            each.append(_UNSEEN_SCORE * (_dense(block[:, self.closed]) == 0).any(axis=1))
            scores[top : top + height] = np.max(each, axis=0)
        return scores

    def to_state(self) -> dict[str, Any]:
        return vars(self) | {"clouds": [cloud._asdict() for cloud in self.clouds]}

    @classmethod
    def from_state(cls, state: dict[str, Any], n_features: int) -> "Novelty":
        low, high = (checked_array("novelty's range", state[end], (n_features,)) for end in ("low", "high"))
        closed, margin = checked_array("novelty's categories", state["closed"], (None,), "i"), state["margin"]
        require(len(np.intersect1d(closed, np.arange(n_features))) == len(closed), "a category is unknown")
        require(
            type(margin) is float and _LEAST_MARGIN <= margin < np.inf, "novelty's margin is out of range"
        )
        require(len(state["clouds"]) <= 2 * (_MOST_CLOUDS + 1), "novelty has too many parts")
        return cls(low, high, margin, closed, [Cloud.from_state(c, n_features) for c in state["clouds"]])


def _dense(values: Any) -> np.ndarray:
    return values if isinstance(values, np.ndarray) else values.toarray()


def _rare_height(scores: np.ndarray) -> float:
    return float(np.quantile(scores, 1 - _RARE, method="higher")) if len(scores) else 0.0


def _ranges(features: Any, is_code: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each feature's ends. Codes have no order, so they get an empty range, which is never tested."""
    if isinstance(features, np.ndarray):
        ends = np.fmin.reduce(features), np.fmax.reduce(features)
    else:
        ends = features.min(axis=0).toarray().ravel(), features.max(axis=0).toarray().ravel()
    low, high = (np.where(is_code | np.isnan(end), 0.0, end.astype(np.float64)) for end in ends)
    return low, high


def _excess(features: Any, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """How far each row's worst value is outside its range, in widths of that range."""
    per_width = np.divide(1, high - low, out=np.zeros_like(low), where=high - low > 1e-30)
    if isinstance(features, np.ndarray):
        return np.fmax.reduce(np.maximum(low - features, features - high) * per_width, axis=1, initial=0.0)
    values, columns = features.data, features.indices
    excess, rows = (
        np.zeros(features.shape[0]),
        np.repeat(np.arange(features.shape[0]), np.diff(features.indptr)),
    )
    np.maximum.at(
        excess, rows, np.maximum(low[columns] - values, values - high[columns]) * per_width[columns]
    )
    return excess


def _cloud_terms(sample: Any, is_code: np.ndarray) -> list[tuple[np.ndarray, np.ndarray, bool]]:
    """Features, levels and curvature of each cloud. A wide table is cut into runs of neighbouring columns."""
    n_rows = sample.shape[0]
    most = min(max(n_rows // _ROWS_PER_TERM, 1), _MOST_TERMS)
    if isinstance(sample, np.ndarray):
        pairs = [(j, _NUMBER) for j in np.flatnonzero(~is_code)]
        for j in np.flatnonzero(is_code):
            common = np.bincount(sample[:, j].astype(np.intp)) >= _COMMON_LEVEL * n_rows
            pairs += [(j, int(level)) for level in np.flatnonzero(common)]
    else:
        fullest = np.argsort(-np.bincount(sample.indices, minlength=len(is_code)), kind="stable")
        pairs = [(j, _NUMBER) for j in fullest[:most]]
    features, levels = np.array(pairs[: most * _MOST_CLOUDS], np.int64).reshape(-1, 2).T
    clouds = [
        (features[at : at + most], levels[at : at + most], False) for at in range(0, len(features), most)
    ]
    curved = slice(None) if len(features) <= _MOST_CURVED else levels == _NUMBER
    size = len(features[curved])
    if 0 < size <= _MOST_CURVED and size * (size + 3) // 2 <= most:
        clouds.append((features[curved], levels[curved], True))
    return clouds


def _terms(table: Any, features: np.ndarray, levels: np.ndarray, curved: bool, plain: bool) -> np.ndarray:
    values = _dense(table[:, features]).astype(np.float64)
    # Softening bends linear relations, so it is undone. Products stay soft, or outliers would rule them.
    numbers = values if plain or curved else values / np.sqrt(np.maximum(1 - values**2 / 9, 1e-6))
    terms = np.where(levels == _NUMBER, numbers, values == levels)
    if not curved:
        return terms
    return np.hstack([terms, *(terms[:, j:] * terms[:, j, None] for j in range(len(features)))])


def _whiten(terms: np.ndarray, curved: bool) -> tuple[np.ndarray, np.ndarray]:
    """A cloud's centre and whitening."""
    center = np.where(np.isnan(terms), 0, terms).sum(0) / np.maximum((~np.isnan(terms)).sum(0), 1)
    terms, n_rows = _centered(terms, center), len(terms)
    spread = terms.std(axis=0)
    precision = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-9)
    terms *= precision
    variances, axes = np.linalg.eigh(terms.T @ terms / n_rows)
    # The floor is how closely an exact relation must be kept.
    whitening = axes / np.sqrt(np.maximum(variances, 1e-3 if curved else 1e-6))
    squares = np.square(terms @ whitening).sum(axis=1)
    # Each row's distance had it been left out, by the Sherman-Morrison formula.
    left_out = squares / np.maximum(1 - (squares + 1) / n_rows, 1e-4)
    edge = (1.1 + 3 / np.sqrt(n_rows)) * np.sqrt(max(_rare_height(left_out), 1.0))
    return center, precision[:, None] * whitening / edge


def _centered(terms: np.ndarray, center: np.ndarray) -> np.ndarray:
    terms -= center
    terms[np.isnan(terms)] = 0
    return terms
