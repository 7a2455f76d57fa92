"""Quantiles from a distribution function, by a vectorised search that always keeps a bracket."""

from typing import Any

import numpy as np
import scipy

_BLOCK = 8192
_NEWTON_STEPS = 10
_MAGNITUDE_BITS = np.int64(2**63 - 1)


def invert(distribution: Any, q: np.ndarray) -> np.ndarray:
    """The least values whose cdf reaches `q`, which has the distribution's shape and lies inside (0, 1)."""
    search = _whole_numbers if distribution.is_discrete else _real_numbers
    result = np.empty(q.size)
    for start in range(0, q.size, _BLOCK):
        block = np.unravel_index(np.arange(start, min(start + _BLOCK, q.size)), q.shape)
        result[start : start + _BLOCK] = search(_select(distribution, *block), q[block])
    return result.reshape(q.shape)


def _select(distribution: Any, *index: np.ndarray) -> Any:
    # Indexing leaves the chosen axis outermost in memory, which makes sums over components slow.
    return distribution._map(lambda array: np.ascontiguousarray(array[(..., *index)]))


def _whole_numbers(distribution: Any, q: np.ndarray) -> np.ndarray:
    """Strides away from a guess, ever longer, until the answer is passed; then bisection."""
    low, high = distribution._bracket(q)
    short, enough = np.floor(low) - 1, np.ceil(high)
    guess, stride = np.round(_guess(distribution, q)), 1.0
    while True:
        middle = np.floor(0.5 * (short + enough))
        (open_,) = np.nonzero((short < middle) & (middle < enough))
        if not open_.size:
            return enough
        tried = np.where((short < guess) & (guess < enough), guess, middle)[open_]
        reached = _select(distribution, open_)._cdf(tried) >= q[open_]
        enough[open_[reached]], short[open_[~reached]] = tried[reached], tried[~reached]
        guess[open_] = tried + np.where(reached, -stride, stride)
        stride *= 2


def _guess(distribution: Any, q: np.ndarray) -> np.ndarray:
    """The quantile of a normal with the same mean and variance, or from zero up, of such a gamma."""
    mean, sigma, score = distribution._mean(), np.sqrt(distribution._variance()), scipy.special.ndtri(q)
    if np.any(distribution.support[0]):
        return mean + sigma * score
    # Wilson and Hilferty's approximation.
    spread = sigma / (3 * mean)
    return mean * np.maximum(1 - spread**2 + spread * score, 0.1) ** 3


def _in_float_order(bits: np.ndarray) -> np.ndarray:
    """Maps a float's bits to an integer that sorts as the float does, and back."""
    return bits ^ ((bits >> 63) & _MAGNITUDE_BITS)


def _median_float(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Halves the count of floats in a bracket, so that 64 steps close one of any width."""
    a, b = _in_float_order(low.view(np.int64)), _in_float_order(high.view(np.int64))
    return _in_float_order((a >> 1) + (b >> 1) + (a & b & 1)).view(np.float64)


def _real_numbers(distribution: Any, q: np.ndarray) -> np.ndarray:
    low, high = distribution._bracket(q)
    # The lowest possible value may have a probability of its own.
    if np.any(lowest := low <= distribution.support[0]):
        high = np.where(lowest & (distribution._cdf(np.where(lowest, low, -np.inf)) >= q), low, high)
    x = _inside(_guess(distribution, q), low, high)
    result, places = np.empty_like(q), np.arange(len(q))
    for step in range(_NEWTON_STEPS + 2 * 66):
        excess = distribution._cdf(x) - q
        low, high = np.where(excess < 0, x, low), np.where(excess < 0, high, x)
        matched = np.abs(excess) <= 1e-10 * np.minimum(q, 1 - q) + 4e-16 * q
        result[places] = np.where(matched, x, high)
        (open_,) = np.nonzero(~matched & (np.nextafter(low, high) < high))
        if not open_.size:
            break
        if open_.size < len(q):
            distribution = _select(distribution, open_)
            places, q, x, excess, low, high = (a[open_] for a in (places, q, x, excess, low, high))
        if step > _NEWTON_STEPS and step % 2:
            x = _median_float(low, high)
        else:
            # Newton's step on normal scores, along which a cdf is nearly straight even in its tails.
            score = scipy.special.ndtri(q + excess)
            slope = distribution._pdf(x) * np.exp(0.5 * score**2) * np.sqrt(2 * np.pi)
            x = _inside(x - (score - scipy.special.ndtri(q)) / slope, low, high)
    return result


def _inside(x: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return np.where((low < x) & (x < high), x, 0.5 * (low + high))
