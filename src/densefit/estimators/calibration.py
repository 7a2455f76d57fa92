"""Adjustments after training. Those that move the mean are folded into the members' last layers."""

from dataclasses import replace

import numpy as np
import scipy

from densefit.distributions import Distribution, UnavailableError
from densefit.distributions.classes import Bernoulli
from densefit.estimators.held_out import HeldOut
from densefit.estimators.probabilities import temper
from densefit.estimators.shapes import Frame, center_and_width, fit_warp
from densefit.estimators.spreads import fit_spread
from densefit.model import Model
from densefit.model.calibration import Calibration
from densefit.network.dataset import Dataset

_MOST_ROWS, _MOST_OUTPUTS = 20_000, 200_000
_ENSEMBLE_ROWS, _MOST_PANELS = 2000, 4
_LARGEST_MISS, _MOST_CHANGE = 5.0, 2.0
_EDGES = (0.75, 0.8, 0.85, 0.9, 0.95)


def calibrate_classes(model: Model, held: HeldOut) -> HeldOut:
    """Adjust the model, and return the held-out outputs as their judges' calibration leaves them."""
    sample = held.sample(min(_MOST_ROWS, _MOST_OUTPUTS // held.outputs[:, 0].size))
    return held._replace(outputs=held.outputs * temper(model, sample))


def balance_totals(model: Model, held: HeldOut, data: Dataset, n_jobs: int | None) -> HeldOut:
    """Shift a log link's first head so that predicted and actual totals agree on the training rows."""
    if not model.likelihood.log_link or data.extras.get("censored", np.False_).any():
        return held
    assert data.y is not None
    weight = np.float64(1) if data.weight is None else data.weight.astype(np.float64)
    rates = sum(member.evaluator.rows(data, "mean", n_jobs) for member in model.members) / len(model.members)
    predicted = np.sum(rates * data.extras.get("exposure", 1.0) * weight, axis=0, dtype=np.float64)
    actual = np.sum(data.y * weight, axis=0, dtype=np.float64)
    shift = np.log(
        np.divide(actual, predicted, out=np.ones_like(actual), where=(actual > 0) & (predicted > 0))
    )
    for member in model.members:
        member.biases[-1][: len(shift)] += shift
    return held._replace(outputs=held.outputs + np.pad(shift, (0, held.outputs.shape[-1] - len(shift))))


@np.errstate(all="ignore")
def calibrate_distribution(
    model: Model, held: HeldOut, table: Dataset, n_jobs: int | None
) -> Distribution | None:
    """Give the model its calibration. Returns the held-out rows' distribution, if the likelihood has one."""
    heads = model.members[0].architecture.layout.blocks(held.outputs.mean(axis=0))
    model.dispersion = model.likelihood.fit_dispersion(held.y, heads, held.weight, held.exposure)
    sample = held.sample(min(_MOST_ROWS, max(_MOST_OUTPUTS // model.target.size, _ENSEMBLE_ROWS)))
    try:
        judges = model.member_distributions(sample.outputs, sample.exposure)
    except UnavailableError:
        return None
    if isinstance(judges, Bernoulli):
        # Its mean is all there is to it.
        return model.distribution_of(held.outputs, held.exposure)
    unwarped = fit_spread(judges, sample.y, sample.weight, bool(sample.censored.any()))
    base = unwarped.spread(judges)
    low, high = _score_ranges(base, sample)
    frames, weight = Frame.for_targets(base), sample.weight[:, 0]
    warp = np.stack([fit_warp(low[:, j], high[:, j], weight, frame) for j, frame in enumerate(frames)])
    narrowing = _narrowing(model, sample.sample(_ENSEMBLE_ROWS), unwarped, table, n_jobs)
    narrowed = warp * narrowing[:, None]
    settled = np.stack([frame.settle(row) for frame, row in zip(frames, narrowed, strict=True)])
    model.calibration = unwarped._replace(warp=settled)
    return replace(model, calibration=unwarped._replace(warp=warp)).distribution_of(
        held.outputs, held.exposure
    )


def _score_ranges(base: Distribution, sample: HeldOut) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest normal score that each target's value stands for."""
    low = high = base._score(sample.y)
    if np.any(atom := base._is_atom(sample.y)):
        below = np.maximum(scipy.special.ndtr(high) - np.exp(base._logpdf(sample.y)), 0.0)
        low = np.where(atom, np.minimum(scipy.special.ndtri(below), high), high)
    high = np.where(sample.censored, np.inf, high)
    # A user's distribution may be undefined for some rows, whose scores could then be anything.
    return np.where(np.isnan(low), -np.inf, low), np.where(np.isnan(high), np.inf, high)


def _narrowing(
    model: Model, sample: HeldOut, calibration: Calibration, table: Dataset, n_jobs: int | None
) -> np.ndarray:
    """The ensemble's scores as a multiple of those of a row's few judges.

    No row is new to the whole ensemble. But training on a row shrinks a member's error and the members'
    disagreement alike, so their ratio can be measured on rows that most of them saw.
    """
    n_judges, n_members = len(sample.outputs), len(model.members)
    if n_judges >= n_members:
        return np.ones(model.target.size)
    outputs, weight = model.outputs(table.X[sample.rows], n_jobs), sample.weight[:, 0]
    rows = np.arange(len(weight))

    def miss(panel: np.ndarray) -> np.ndarray:
        """How far from the centre, in widths, an interval must reach. A quantile is blind to rare events."""
        pooled = calibration.spread(model.member_distributions(panel, sample.exposure))
        center, width = center_and_width(pooled)
        misses = np.abs(sample.y - center) / width
        if np.any(pooled._is_atom(sample.y)):
            return weight @ np.minimum(misses, _LARGEST_MISS)
        edges = np.quantile(misses, _EDGES, axis=0, weights=weight, method="inverted_cdf")
        return np.exp(np.log(edges).mean(axis=0))

    # Each row gets other members, so that a few panels stand for them all.
    starts = range(min(n_members, _MOST_PANELS))
    panels = (outputs[(rows + start + np.arange(n_judges)[:, None]) % n_members, rows] for start in starts)
    ratios = miss(outputs) / np.mean([miss(panel) for panel in panels], axis=0)
    factor = np.nan_to_num(ratios, nan=1.0)
    # Few rows cannot measure it, and too narrow is the worse error.
    return np.clip(factor, 1 / _MOST_CHANGE, _MOST_CHANGE) ** (len(weight) / (len(weight) + 30))
