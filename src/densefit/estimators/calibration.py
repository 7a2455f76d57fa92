"""Adjustments after training. Those that move the mean are folded into the members' last layers."""

import numpy as np
import scipy

from densefit.estimators.held_out import HeldOut
from densefit.estimators.problem import Problem
from densefit.model import Classes, Model
from densefit.network.dataset import Dataset


def calibrate(model: Model, held: HeldOut, problem: Problem, n_jobs: int | None) -> HeldOut:
    """Adjust the model, and return the held-out outputs with the same adjustment."""
    if isinstance(model.target, Classes):
        return _temper(model, held)
    layout, data = model.members[0].architecture.layout, problem.data
    if model.likelihood.log_link and "censored" not in data.extras:
        _balance_totals(model, data, n_jobs)
    heads = layout.blocks(held.outputs.mean(axis=0))
    model.dispersion = model.likelihood.fit_dispersion(
        held.y, heads, held.weight, held.extras.get("exposure")
    )
    return held


def _temper(model: Model, held: HeldOut) -> HeldOut:
    """Scale all logits by the one factor that gives the least held-out loss."""
    sample = slice(None, None, 1 + held.outputs.size // 200_000)
    logits, y, weight = held.outputs[:, sample], held.y[sample], held.weight[sample]
    y = y == np.arange(model.target.size) if model.likelihood.takes_labels else y

    def loss(log_factor: float) -> float:
        # The last term is a weak prior, for few rows or classes that are perfectly separated.
        each = model.likelihood.loss(y, logits * np.exp(log_factor)).mean(axis=0)
        return float(np.sum(weight * each)) + 4 * log_factor**2

    factor = np.exp(scipy.optimize.minimize_scalar(loss, bounds=(-2, 2), options={"xatol": 0.01}).x)
    for member in model.members:
        member.state.parameters.layers[-1] *= factor
    return held._replace(outputs=held.outputs * factor)


def _balance_totals(model: Model, data: Dataset, n_jobs: int | None) -> None:
    """Shift a log link's first head so that predicted and actual totals agree on the training rows."""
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
