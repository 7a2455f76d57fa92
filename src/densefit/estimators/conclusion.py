"""The last step of a fit: calibrate the members, score them, and summarise the training rows."""

from typing import Any

import numpy as np

from densefit.estimators.bagging import Bag
from densefit.estimators.calibration import calibrate
from densefit.estimators.held_out import HeldOut
from densefit.estimators.problem import Problem
from densefit.model import Model


def conclude(model: Model, problem: Problem, bag: Bag, source: str, n_jobs: int | None) -> dict[str, Any]:
    """Complete `model`, and return the estimator's fitted attributes by name."""
    held = calibrate(model, HeldOut.of(bag.parts), problem, n_jobs)
    means = held.means(model)
    model.notes["scores"] = held.scores(model, source, means, problem.constant)._asdict()
    model.notes["kept_epochs"] = [member.kept_epochs for member in bag.members]
    spread_out = np.full((bag.parts[0].data.X.shape[0], means.shape[1]), np.nan)
    spread_out[held.rows] = means
    return {
        "oof_prediction_": model.target.decode(spread_out),
        "histories_": [member.history for member in bag.members],
        "model_": model,
    }
