"""What a user's own likelihood leaves unsaid, found by evaluating its formulas."""

import itertools
from collections.abc import Callable

import numpy as np

from densefit.likelihoods.starts import average, rate, variance

Formula = Callable[..., np.ndarray]

_MOST_ROWS = 5000


@np.errstate(all="ignore")
def is_location_scale(loss: Formula, mean: Formula, n_heads: int) -> bool:
    """Whether new units for y only move the first head alike, and shift one logarithm of a spread."""
    draws = np.random.default_rng(0).normal(size=(1 + n_heads, 64, 1))
    y, heads = draws[0], draws[1:]
    before = np.ravel(loss(y, *heads))

    def is_same_model(scale: float, center: float, spread_head: int, power: int) -> bool:
        moved = heads.copy()
        moved[spread_head] += power * np.log(scale)
        moved[0] = scale * heads[0] + center
        after = np.ravel(loss(scale * y + center, *moved))
        return np.allclose(
            (after - after.mean()) / after.std(), (before - before.mean()) / before.std()
        ) and np.allclose(mean(*moved), scale * np.asarray(mean(*heads)) + center)

    return any(
        is_same_model(1e3, -7e3, *choice) and is_same_model(1e-2, 3.0, *choice)
        for choice in itertools.product(range(n_heads), (1, 2, -1, -2))
    )


@np.errstate(all="ignore")
def constant_heads(
    loss: Formula, n_heads: int, y: np.ndarray, weight: np.ndarray, exposure: np.ndarray | None
) -> np.ndarray:
    """The heads with the lowest loss, shaped (n_heads, n_targets), searched for from summaries of y."""
    from scipy.optimize import minimize

    spread = np.sqrt(variance(y, weight))
    log_spread = np.log(np.where(spread > 1e-6, spread, 1))
    guesses = [(0, average(y, weight)), (0, np.log(rate(y, weight, exposure)))]
    guesses += [(head, log_spread) for head in range(n_heads)]
    rows = np.flatnonzero(weight > 1e-9 * weight.max())
    rows = rows[:: 1 + len(rows) * y.shape[1] // _MOST_ROWS]
    y, weight, extras = y[rows], weight[rows], {} if exposure is None else {"exposure": exposure[rows]}

    def mean_loss(heads: np.ndarray) -> float:
        blocks = [np.broadcast_to(head, y.shape) for head in heads.reshape(n_heads, -1)]
        total = average(np.reshape(loss(y, *blocks, **extras), (len(y), -1)), weight).sum()
        return float(total) if np.isfinite(total) else np.inf

    heads = np.zeros((n_heads, y.shape[1]))
    for head, guess in guesses * 2:
        tried = heads.copy()
        tried[head] = guess
        heads = min(heads, tried, key=mean_loss)
    # The bounds keep a spread from collapsing onto tied targets.
    near = np.add.outer(heads.ravel(), [-3, 3])
    found = minimize(mean_loss, heads.ravel(), method="L-BFGS-B", bounds=near, options={"maxfun": 100})
    return min(heads, found.x.reshape(heads.shape), key=mean_loss)
