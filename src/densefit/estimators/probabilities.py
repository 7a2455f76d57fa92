"""Calibrating class probabilities by one factor on all logits."""

import numpy as np
import scipy

from densefit.estimators.held_out import HeldOut
from densefit.model import Model


def temper(model: Model, sample: HeldOut) -> float:
    """Scale the members' logits, and return the factor that suits the judges of held-out rows."""
    likelihood = model.likelihood
    y = sample.y == np.arange(model.target.size) if likelihood.takes_labels else sample.y

    def cost(log_factor: float) -> float:
        chances = likelihood.mean(sample.outputs * np.exp(log_factor)).mean(axis=0)
        terms = y * np.log(chances + 1e-15)
        if not likelihood.takes_labels:
            terms += (1 - y) * np.log(1 - chances + 1e-15)
        # The last term is a weak prior, for few rows or classes that are perfectly separated.
        return -float(np.sum(sample.weight * terms)) + 4 * log_factor**2

    best = scipy.optimize.minimize_scalar(cost, bounds=(-2, 2), options={"xatol": 0.005}).x
    # Averaging many members cancels about half of one's overconfidence, as measured on public tables.
    left_after_averaging = (1 + len(sample.outputs) / len(model.members)) / 2
    for member in model.members:
        member.state.parameters.layers[-1] *= np.exp(max(best, best * left_after_averaging))
    return float(np.exp(best))
