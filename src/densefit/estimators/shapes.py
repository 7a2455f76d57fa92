"""Fitting a warp to held-out rows' normal scores: smoothed conformal quantiles that keep the mean."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy

from densefit.distributions import Distribution
from densefit.distributions.base import LARGEST_SCORE
from densefit.distributions.quantiles import Quantiles
from densefit.distributions.warped import CHANCES, SCORES, interpolate

_ANCHOR = 0.9
"""The coverage at which every candidate is made exactly conformal."""
_LEAST_ROWS, _TAIL_ROWS = 50, 8
_TYPICAL_ROWS, _TYPICAL_SCORES = 100, np.linspace(-6, 6, 25)
_REACH = 0.8 * LARGEST_SCORE + 0.2 * SCORES
"""The highest table for a base whose scores end at `LARGEST_SCORE`."""
_GOLDEN = (np.sqrt(5) - 1) / 2


class Frame(NamedTuple):
    """What a target's warp must respect."""

    drift: Callable[[np.ndarray], float]
    """How far a table moves what `predict` gives. It rises with the table."""
    exact_scores: bool

    @classmethod
    def for_targets(cls, base: Distribution) -> list["Frame"]:
        if isinstance(base, Quantiles):
            return [cls(lambda table: table[len(table) // 2], True)] * base.shape[-1]
        if base.has_exact_scores:
            return [cls(lambda table: table @ CHANCES, True)] * base.shape[-1]
        # Rows differ in shape, so the mean is kept for their average quantile function, in standard units.
        few = base.take(slice(None, None, 1 + base.shape[0] // _TYPICAL_ROWS))
        shape = (len(_TYPICAL_SCORES), *few.shape)
        quantiles = few._broadcast(shape)._at_score(np.broadcast_to(_TYPICAL_SCORES[:, None, None], shape))
        standard = (quantiles - few._mean()) / np.sqrt(few._variance())
        curves = np.where(np.isfinite(standard), standard, 0).mean(axis=1).T
        return [cls(_drift_along(curve), False) for curve in curves]

    def settle(self, table: np.ndarray) -> np.ndarray:
        """The table shifted so that it keeps the mean, and made strictly increasing and within reach."""
        if self.exact_scores:
            table = table - self.drift(table)
        else:
            if self.drift(table - 3) < 0 < self.drift(table + 3):
                table = table + scipy.optimize.brentq(lambda by: self.drift(table + by), -3, 3, xtol=1e-5)
            table = np.clip(table, -_REACH[::-1], _REACH)
        least = 1e-9 * np.maximum(np.abs(table[1:]), 1)
        return table + np.append(0, np.cumsum(np.maximum(least - np.diff(table), 0)))


def center_and_width(base: Distribution) -> tuple[np.ndarray, np.ndarray]:
    """A normal's mean and sigma. Quantiles give them, as moments follow far tails, unless there are atoms."""
    if np.any(base._is_atom(np.zeros(base.shape))):
        return base._mean(), np.sqrt(base._variance()) + 1e-30
    high, low = (base._at_score(np.full(base.shape, score)) for score in (0.5, -0.5))
    return 0.5 * (high + low), high - low + 1e-30


def _drift_along(curve: np.ndarray) -> Callable[[np.ndarray], float]:
    before = np.interp(SCORES, _TYPICAL_SCORES, curve) @ CHANCES
    return lambda table: np.interp(table, _TYPICAL_SCORES, curve) @ CHANCES - before


def fit_warp(low: np.ndarray, high: np.ndarray, weight: np.ndarray, frame: Frame) -> np.ndarray:
    """One target's table, from scores that are each known to lie between `low` and `high`.

    Those differ at an atom and for a censored row. Such a score is drawn from the last table, repeatedly.
    """
    vague, scores, table = low < high, low.copy(), SCORES
    # An evenly spread sequence has less noise than random draws.
    position = (0.5 + _GOLDEN * np.arange(np.count_nonzero(vague))) % 1
    for _ in range(4 if vague.any() else 1):
        start, end = (scipy.special.ndtr(interpolate(at[vague], table, SCORES)[0]) for at in (low, high))
        drawn = np.clip(scipy.special.ndtri(start + position * (end - start)), -LARGEST_SCORE, LARGEST_SCORE)
        scores[vague] = np.clip(interpolate(drawn, SCORES, table)[0], low[vague], high[vague])
        limit = 1e30 if frame.exact_scores else LARGEST_SCORE
        table = _best_table(np.clip(scores, -limit, limit), weight, frame)
    return table


def _best_table(scores: np.ndarray, weight: np.ndarray, frame: Frame) -> np.ndarray:
    """A change of scale, a symmetric shape or any shape, whichever Akaike's criterion prefers."""
    order = np.argsort(scores)
    n_rows = weight.sum() ** 2 / np.sum(weight**2)
    scores, weight = scores[order], weight[order] * n_rows / weight.sum()
    # Student's t is what an unknown scale adds to a normal, and it widens the tails where rows are few.
    upper = -scipy.special.stdtrit(n_rows, scipy.special.ndtr(-np.abs(SCORES)))
    candidates = [(np.sign(SCORES) * upper, 1.0)]
    if n_rows >= _LEAST_ROWS:
        last = -scipy.special.ndtri(_TAIL_ROWS / n_rows)
        knots = np.linspace(-last, last, 2 * int(np.ceil(last * n_rows**0.25 / 2.5)) + 1)
        mirrored = np.concatenate([scores, -scores])
        both = np.argsort(mirrored, kind="stable")
        even = _smooth_quantiles(mirrored[both], np.tile(weight / 2, 2)[both], knots, frame.exact_scores)
        free = _smooth_quantiles(scores, weight, knots, frame.exact_scores)
        candidates += [(even, len(knots) / 2 + 1), (free, len(knots) + 2)]
    tables = [_anchored(table, scores, weight, frame) for table, _ in candidates]
    losses = [
        _loss(table, scores, weight) + size for table, (_, size) in zip(tables, candidates, strict=True)
    ]
    return tables[np.argmin(losses)]


def _smooth_quantiles(scores: np.ndarray, weight: np.ndarray, knots: np.ndarray, heavy: bool) -> np.ndarray:
    """A monotone spline through sorted scores' quantiles at `knots`, and tails with the same mean excess.

    `heavy` tails are exponential. Otherwise they are normal, which keeps the base's own kind of tail.
    """
    levels = (np.cumsum(weight) - weight / 2 + 0.5) / (weight.sum() + 1)
    values = np.interp(scipy.special.ndtr(knots), levels, scores)
    table = scipy.interpolate.PchipInterpolator(knots, values)(np.clip(SCORES, knots[0], knots[-1]))
    last = knots[-1]
    chance, beyond = scipy.special.ndtr(-last), np.maximum(np.abs(SCORES), last)
    if heavy:
        growth = np.log(chance) - scipy.special.log_ndtr(-beyond)
    else:
        growth = (beyond - last) / (np.exp(-0.5 * last**2) / np.sqrt(2 * np.pi) / chance - last)
    for side, end in ((-1, values[0]), (1, values[-1])):
        excess = weight @ np.maximum(side * (scores - end), 0) / (chance * weight.sum())
        # Tied extremes would otherwise leave no tail at all.
        table += side * max(excess, 0.02 * np.ptp(values)) * growth * (side * SCORES > 0)
    return table


def _anchored(table: np.ndarray, scores: np.ndarray, weight: np.ndarray, frame: Frame) -> np.ndarray:
    """The table stretched until its central interval at `_ANCHOR` just holds the conformal share of rows."""
    n_rows = weight.sum()
    coverage = min(_ANCHOR, n_rows / (n_rows + 1))
    edge = scipy.special.ndtri((1 + coverage) / 2)
    share = min(coverage * (n_rows + 1) / n_rows, 1.0)
    for _ in range(1 if frame.exact_scores else 3):
        # Stretching about zero keeps a mean that was kept, exactly so where the base is normal.
        table = frame.settle(table) if frame.exact_scores else table
        low, middle, high = np.interp([-edge, 0, edge], SCORES, table)
        pivot = 0.0 if low < 0 < high else middle
        needed = np.maximum(
            (scores - pivot) / max(high - pivot, 1e-12), (pivot - scores) / max(pivot - low, 1e-12)
        )
        stretch = np.quantile(needed, share, method="inverted_cdf", weights=weight)
        table = frame.settle(pivot + (table - pivot) * max(stretch, 1e-6))
    return table


def _loss(table: np.ndarray, scores: np.ndarray, weight: np.ndarray) -> float:
    reshaped, slope = interpolate(scores, table, SCORES)
    return float(weight @ (0.5 * reshaped**2 - np.log(slope)))
