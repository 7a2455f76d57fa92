"""Training one member, and keeping its best epoch."""

from typing import NamedTuple

import numpy as np

from densefit.estimators.building import build_member
from densefit.estimators.crew import Allowance
from densefit.estimators.objectives import with_objective
from densefit.estimators.problem import Problem
from densefit.estimators.recipe import Recipe
from densefit.model import Model
from densefit.network import DivergenceError, History, Network
from densefit.network.dataset import Dataset
from densefit.network.history import BestWeights

_MOST_CHECKS = 32


class Member(NamedTuple):
    network: Network
    recipe: Recipe
    history: History
    """Losses at evenly spaced epochs."""
    kept_epochs: int
    held_outputs: np.ndarray
    """Raw outputs for the held-out rows, each from an epoch that was chosen without that row."""


def train_member(
    problem: Problem, recipe: Recipe, rows: np.ndarray, held: Dataset | int, seed: int, allowance: Allowance
) -> Member:
    """Train on `rows`. `held` is the rows that choose the best epoch, or the number of epochs to keep."""
    network = build_member(problem, recipe, rows, seed)
    data = with_objective(problem.data.subset(rows), network.likelihood)
    settings, n_epochs = recipe.settings(len(rows)), recipe.epochs
    assert n_epochs
    history, kept = History(), 0
    best, by_even, by_odd = (BestWeights(network.state) for _ in range(3))
    every = -(-n_epochs // _MOST_CHECKS)
    with network.trainer.team(data, settings, allowance.n_threads) as team:
        losses = network.trainer.epochs(
            data, settings, n_epochs, team, (0, 1), allowance.deadline, allowance.check
        )
        for epoch, loss in enumerate(losses, 1):
            allowance.advance(1 / n_epochs)
            if isinstance(held, int):
                if (kept := epoch) == held:
                    break
            elif (n_epochs - epoch) % every == 0 or (allowance.deadline and allowance.deadline.used >= 1):
                by_row = network.evaluator.rows(with_objective(held, network.likelihood), "loss", team)
                even, odd = (float(by_row[first::2].sum(dtype=np.float64)) for first in (0, 1))
                history.loss.append(loss)
                history.val_loss.append((even + odd) / (len(held) * held.mean_weight))
                for keeper, total in ((best, even + odd), (by_even, even), (by_odd, odd)):
                    keeper.observe(total)
                kept = kept if best.n_worse else epoch
    held_outputs = np.zeros(0)
    if not isinstance(held, int):
        by_odd.restore()
        held_outputs = network.evaluator.rows(held, "outputs", allowance.n_threads)
        by_even.restore()
        held_outputs[1::2] = network.evaluator.rows(held, "outputs", allowance.n_threads)[1::2]
        best.restore()
    if not np.isfinite(network.state.parameters.flat).all():
        raise DivergenceError.at(settings)
    network.forget_training()
    return Member(network, recipe, history, kept, held_outputs)


def continue_members(model: Model, recipes: list[Recipe], data: Dataset, n_jobs: int | None) -> None:
    """One more pass for each member. If one fails, all keep the weights they had."""
    data = with_objective(data, model.likelihood)
    before = [BestWeights(member.state) for member in model.members]
    try:
        for member, recipe in zip(model.members, recipes, strict=True):
            settings = recipe.settings(len(data), continuing=True)
            with member.trainer.team(data, settings, n_jobs) as team:
                list(member.trainer.epochs(data, settings, 1, team))
            if not np.isfinite(member.state.parameters.flat).all():
                raise DivergenceError.at(settings)
    except BaseException:
        for weights in before:
            weights.restore()
            weights.state.restart()
        raise
    if model.likelihood.has_dispersion and "scores" not in model.notes:
        model.members[0].fit_dispersion(data)
        model.dispersion = model.members[0].state.dispersion
