"""The last step of a fit: calibrate the members, score them, and summarise the training rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from densefit.distributions import Distribution
from densefit.engine.blas import one_blas_thread
from densefit.estimators.bagging import Bag
from densefit.estimators.calibration import balance_totals, calibrate_classes, calibrate_distribution
from densefit.estimators.held_out import HeldOut
from densefit.estimators.problem import Problem
from densefit.estimators.row_order import order_caution
from densefit.model import Classes, Model, Quantities
from densefit.model.novelty import Novelty
from densefit.model.scores import Scores, distribution_totals, finish_scores
from densefit.model.sets import SetBars

_MOST_SCORED_VALUES = 50_000


@one_blas_thread()
def conclude(model: Model, problem: Problem, bag: Bag, source: str, n_jobs: int | None) -> dict[str, Any]:
    """Complete `model`, and return the estimator's fitted attributes by name."""
    held, table, target = HeldOut.of(bag.parts), bag.parts[0].data, model.target
    fitted: dict[str, Any] = {"model_": model, "histories_": [member.history for member in bag.members]}
    if isinstance(target, Classes):
        held = calibrate_classes(model, held)
        means = held.means(model)
        model.set_bars = SetBars.fit(target, target.decode(means), held.y, held.weight)
    else:
        held = balance_totals(model, held, problem.data, n_jobs)
        means = held.means(model)
        fitted["oof_dist_"] = calibrate_distribution(model, held, table, n_jobs)
    scores = held.scores(model, source, means, problem.constant)
    if fitted.get("oof_dist_") is not None:
        _add_distribution_scores(scores, model, problem, held, fitted["oof_dist_"])
    caution = order_caution(held.y, means, held.part, isinstance(target, Classes))
    model.notes["scores"] = scores._replace(caution=caution)._asdict()
    model.notes["kept_epochs"] = [member.kept_epochs for member in bag.members]
    model.familiar = Novelty.fit(model.encoder, problem.data.X, problem.usable_rows)
    spread_out = np.full((table.X.shape[0], means.shape[1]), np.nan)
    spread_out[held.rows] = means
    return fitted | {"oof_prediction_": target.decode(spread_out)}


def _add_distribution_scores(
    scores: Scores, model: Model, problem: Problem, held: HeldOut, distribution: Distribution
) -> None:
    """The baseline is the likelihood with constant parameters. A long table is scored on a sample."""
    target = model.target
    assert isinstance(target, Quantities)
    most = max(_MOST_SCORED_VALUES // target.size, 2000)
    sample, rows = held.sample(most), problem.usable_rows
    start = problem.starting_heads(rows[:: 1 + len(rows) // most])
    outputs = np.broadcast_to(start, (1, len(sample.y), len(start)))
    heads = model.members[0].architecture.layout.blocks(outputs[0])
    dispersion = model.likelihood.fit_dispersion(sample.y, heads, sample.weight, sample.exposure)
    constant = replace(model, calibration=None, dispersion=dispersion).distribution_of(
        outputs, sample.exposure
    )
    y = sample.y * target.scale + target.center
    for named, each in ((scores.model, distribution.take(held.positions(most))), (scores.baseline, constant)):
        named |= finish_scores(distribution_totals(target, each, y, sample.weight, sample.censored), len(y))
