"""Calibrating class probabilities by one factor on all logits."""

from collections.abc import Callable

import numpy as np
import scipy

from densefit.estimators.held_out import HeldOut
from densefit.model import Model

_ENSEMBLE_GAIN = 2.5
"""An ensemble deserves more confidence than a member, and not only as much: this many times the sharpening
that undoes the blur of averaging. Test loss on public tables is flat between 2 and 3."""
_MOST_SHARPENING = 0.25


def temper(model: Model, sample: HeldOut, everyone: np.ndarray) -> float:
    """Scale the members' logits, and return the factor that suits the judges of held-out rows.

    `everyone` is all members' outputs for the sample's rows.
    """
    y = sample.y == np.arange(model.target.size) if model.likelihood.takes_labels else sample.y
    n_judges, n_members = len(sample.outputs), len(everyone)

    def each(outputs: np.ndarray, log_factor: float) -> np.ndarray:
        return model.likelihood.mean(outputs * np.exp(log_factor))

    def cross_entropy(truth: np.ndarray, chances: np.ndarray) -> float:
        terms = truth * np.log(chances + 1e-15)
        if not model.likelihood.takes_labels:
            terms += (1 - truth) * np.log(1 - chances + 1e-15)
        return -float(np.sum(sample.weight * terms))

    def entropy(chances: np.ndarray) -> float:
        return cross_entropy(chances, chances)

    # The last term is a weak prior, for few rows or classes that are perfectly separated.
    tempering = _least(lambda t: cross_entropy(y, each(sample.outputs, t).mean(axis=0)) + 4 * t**2, -2, 2)
    sharpening = 0.0
    if n_judges < n_members:
        tempered = each(everyone, tempering)
        panels = (np.roll(tempered, k, axis=0)[:n_judges].mean(axis=0) for k in range(n_members))
        wanted = float(np.mean([entropy(panel) for panel in panels]))
        sharpening = _least(
            lambda t: abs(entropy(each(everyone, tempering + t).mean(axis=0)) - wanted), 0, _MOST_SHARPENING
        )
    for member in model.members:
        member.state.parameters.layers[-1] *= np.exp(tempering + _ENSEMBLE_GAIN * sharpening)
    return float(np.exp(tempering))


def _least(function: Callable[[float], float], low: float, high: float) -> float:
    return scipy.optimize.minimize_scalar(function, bounds=(low, high), options={"xatol": 0.005}).x
