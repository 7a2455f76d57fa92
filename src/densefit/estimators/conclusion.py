"""The last step of a fit: calibrate the members, score them, and summarise the training rows."""

from typing import Any

import numpy as np

from densefit.estimators.bagging import Bag
from densefit.estimators.calibration import calibrate
from densefit.estimators.held_out import HeldOut
from densefit.estimators.problem import Problem
from densefit.estimators.row_order import order_caution
from densefit.model import Classes, Model
from densefit.model.novelty import Novelty
from densefit.model.sets import SetBars


def conclude(model: Model, problem: Problem, bag: Bag, source: str, n_jobs: int | None) -> dict[str, Any]:
    """Complete `model`, and return the estimator's fitted attributes by name."""
    held = calibrate(model, HeldOut.of(bag.parts), problem, n_jobs)
    means = held.means(model)
    scores = held.scores(model, source, means, problem.constant)
    caution = order_caution(held.y, means, held.part, isinstance(model.target, Classes))
    model.notes["scores"] = scores._replace(caution=caution)._asdict()
    model.familiar = Novelty.fit(model.encoder, problem.data.X, problem.usable_rows)
    model.notes["kept_epochs"] = [member.kept_epochs for member in bag.members]
    spread_out = np.full((bag.parts[0].data.X.shape[0], means.shape[1]), np.nan)
    spread_out[held.rows] = means
    fitted: dict[str, Any] = {
        "oof_prediction_": model.target.decode(spread_out),
        "histories_": [member.history for member in bag.members],
        "model_": model,
    }
    if isinstance(model.target, Classes):
        model.set_bars = SetBars.fit(model.target, model.target.decode(means), held.y, held.weight)
    else:
        fitted["oof_dist_"] = model.distribution_of(held.outputs, held.extras.get("exposure"))
    return fitted
