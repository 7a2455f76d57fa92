"""Centre, scale and soften numbers."""

import math
import sys
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from densefit.columns.numbers import infinity_error

BOUND = 1e6
SAMPLE_ROWS = 65_536
_LARGEST, _SMALLEST = sys.float_info.max, sys.float_info.min


def bound(u: Any) -> Any:
    """Limit `u` to a range in which its square, and a network's sums, are finite. NaN stays NaN."""
    return np.minimum(np.maximum(u, -BOUND), BOUND)


def soften(u: Any) -> Any:
    """Squeeze `u` smoothly into (-3, 3), leaving values near 0 as they are."""
    u = bound(u)
    return u / np.sqrt(1.0 + u * u / 9.0)


def standardize(x: Any, center: Any, scale: Any) -> Any:
    with np.errstate(over="ignore"):  # An overflow is an infinity, which the bound removes.
        u = x - center
        u /= scale
    return u


class Scaling(NamedTuple):
    """How one number feature is made: u = (x - center) / scale."""

    part: str  # "value", or the name of a part of the calendar.
    center: float
    scale: float
    has_missing: bool
    n_distinct: int


def fit_scaling(numbers: np.ndarray, plain: bool, part: str = "value") -> Scaling | None:
    """Return the scaling of a column, or None if all its rows are alike."""
    ordered, has_missing = _ordered_sample(numbers)
    if len(ordered) == 0:
        return None
    low, high = ordered.item(0), ordered.item(-1)
    if math.isinf(low) or math.isinf(high):
        raise infinity_error()
    if low == high:
        # Only the gaps say anything, so a scale this large maps every value to 0.
        return Scaling(part, low, _LARGEST, True, 1) if has_missing else None
    if plain:
        center, scale = _mean_and_deviation(numbers, max(-low, high))
    else:
        center = _quantile(ordered, 0.5)
        scale = _quantile(ordered, 0.75) - _quantile(ordered, 0.25) or high / 2 - low / 2
    n_distinct = 1 + int(np.count_nonzero(ordered[1:] != ordered[:-1]))
    return Scaling(part, center, min(max(scale, _SMALLEST), _LARGEST), has_missing, n_distinct)


def _ordered_sample(numbers: np.ndarray) -> tuple[np.ndarray, bool]:
    """The column's values in order, or a sample that keeps both extremes; and whether it has gaps."""
    n_rows = len(numbers)
    if n_rows <= SAMPLE_ROWS:
        ordered = numbers.astype(np.float64)
        ordered.sort()
        if math.isnan(ordered[-1]):
            return ordered[: ordered.searchsorted(np.nan)], True
        return ordered, False
    numbers = np.ascontiguousarray(numbers)
    if math.isnan(low := numbers.min()):
        present = numbers[~np.isnan(numbers)]
        return _ordered_sample(present)[0] if len(present) else present, True
    ordered = np.sort(numbers[_sample_rows(n_rows)].astype(np.float64))
    ordered[0], ordered[-1] = low, numbers.max()
    return ordered, False


@lru_cache(maxsize=1)
def _sample_rows(n_rows: int) -> np.ndarray:
    """One random row from each of equal stretches, since a fixed step could fall in with a cycle."""
    edges = np.arange(SAMPLE_ROWS + 1) * n_rows // SAMPLE_ROWS
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


def _quantile(ordered: np.ndarray, level: float) -> float:
    index, share = divmod(level * (len(ordered) - 1), 1)
    below, above = ordered.item(int(index)), ordered.item(int(index) + 1)
    return below if below == above else (1 - share) * below + share * above


def _mean_and_deviation(numbers: np.ndarray, magnitude: float) -> tuple[float, float]:
    # In units of a power of two near the largest value: exact, and no square overflows.
    unit = math.ldexp(0.5, math.frexp(magnitude)[1])
    scaled = np.divide(numbers, unit, dtype=np.float64)
    scaled = scaled[~np.isnan(scaled)]
    return float(scaled.mean()) * unit, float(scaled.std()) * unit


class InfiniteFeatureError(Exception):
    """Carries the number of a feature that met an infinity, for the encoder to name its column."""


class Scaler:
    """Applies the scalings of all features to blocks of raw values."""

    def __init__(self, scalings: Sequence[Scaling | None], plain: bool) -> None:
        """Take one scaling per feature, with None for a category."""
        self.plain = plain
        self.center = np.array([scaling.center if scaling else 0.0 for scaling in scalings])
        self.scale = np.array([scaling.scale if scaling else 1.0 for scaling in scalings])
        self.gap = np.array([np.nan if scaling and scaling.has_missing else 0.0 for scaling in scalings])
        self.is_code = np.array([scaling is None for scaling in scalings], bool)
        self.has_codes = bool(self.is_code.any())

    def formula(self, x: Any, center: Any, scale: Any) -> Any:
        """The feature for a number that is present. It can be traced, for export."""
        u = standardize(x, center, scale)
        return bound(u) if self.plain else soften(u)

    def apply(self, raw: np.ndarray, features: slice | np.ndarray) -> np.ndarray:
        """Return float64 features. `features` says which of them lie along the last axis of `raw`."""
        result = self.formula(raw, self.center[features], self.scale[features])
        if np.count_nonzero(np.isfinite(raw)) < raw.size:
            if (infinite := np.isinf(raw)).any():
                numbers = np.arange(len(self.scale))[features]
                raise InfiniteFeatureError(numbers[infinite.nonzero()[-1][0]])
            np.copyto(result, self.gap[features], where=np.isnan(raw))
        if self.has_codes:
            np.copyto(result, np.maximum(raw, 0), where=self.is_code[features])
        return result

    def slope(self, raw: np.ndarray, features: slice | np.ndarray) -> np.ndarray:
        """Return the derivative of `apply` for number features; 0 at gaps and beyond the bound."""
        u = standardize(raw, self.center[features], self.scale[features])
        slope = 1.0 if self.plain else (1.0 + bound(u) ** 2 / 9.0) ** -1.5
        return np.where(np.abs(u) < BOUND, slope / self.scale[features], 0.0)
