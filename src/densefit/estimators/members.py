"""Training one member, and keeping its best epoch."""

import math
from typing import Any, NamedTuple

import numpy as np

from densefit.engine.threads import Team
from densefit.estimators.building import build_member
from densefit.estimators.checkpoint import Slot, digest
from densefit.estimators.crew import Allowance
from densefit.estimators.judging import best_view, held_losses
from densefit.estimators.objectives import with_objective
from densefit.estimators.problem import Problem
from densefit.estimators.recipe import Recipe
from densefit.model import Model
from densefit.network import DivergenceError, History, Network
from densefit.network.dataset import Dataset
from densefit.network.history import BestWeights
from densefit.network.settings import Settings

_MOST_CHECKS = 32
_STRETCH_STEPS = 512
_SLACK = 0.3
"""In standard errors of the held-out loss. An ensemble gains more from a late member than an early one."""
_MOST_GAIN_GIVEN_UP = 0.1
"""Where the signal is weak, that slack could otherwise exceed all that a member has learned."""


class Member(NamedTuple):
    network: Network
    recipe: Recipe
    history: History
    """Losses at evenly spaced epochs."""
    kept_epochs: int
    held_outputs: np.ndarray
    """Raw outputs for the held-out rows, each from an epoch that was chosen without that row."""


class Run:
    """One member in training, with the record of its epochs and its best weights so far."""

    def __init__(self, network: Network, recipe: Recipe, held: Dataset | int, is_trial: bool = False) -> None:
        """`held` is the rows that choose the best epoch, or the number of epochs to keep.

        A trial only looks for the lowest loss, and ends once it is well past that.
        """
        assert recipe.epochs
        self.is_trial = is_trial
        self.network, self.recipe, self.held, self.n_epochs = network, recipe, held, recipe.epochs
        self.history, self.epoch, self.kept, self.finished = History(), 0, 0, False
        self._keepers = [BestWeights(network.state) for _ in ("all rows", "even rows", "odd rows")]
        if not (isinstance(held, int) or is_trial):
            self._untrained = [total for total, _ in _by_keeper(held_losses(network, held, 1))]

    def end_epoch(self, loss: float, out_of_time: bool, threads: Team | int) -> None:
        self.epoch += 1
        self.finished = out_of_time or self.epoch == self.n_epochs
        held, every = self.held, -(-self.n_epochs // _MOST_CHECKS)
        if isinstance(held, int):
            self.kept, self.finished = self.epoch, self.finished or self.epoch == held
        elif self.finished or (self.n_epochs - self.epoch) % every == 0:
            self.history.loss.append(loss)
            total = self._keep_best(held_losses(self.network, held, threads))
            self.history.val_loss.append(total / (len(held) * held.mean_weight))
            self.kept = self.kept if self._keepers[0].n_worse else self.epoch

    def _keep_best(self, views: np.ndarray) -> float:
        """Returns the total held-out loss."""
        if self.is_trial:
            (total, slack), keeper = _total_and_slack(views), self._keepers[0]
            keeper.observe(total)
            is_late = self.epoch >= 2 * self.kept + self.n_epochs / 4
            self.finished |= is_late and total > keeper.loss + slack
            return total
        judged = _by_keeper(views)
        for keeper, (total, slack), untrained in zip(self._keepers, judged, self._untrained, strict=True):
            keeper.observe(total, min(slack, _MOST_GAIN_GIVEN_UP * max(untrained - total, 0.0)))
        return judged[0][0]

    def member(self, settings: Settings, n_threads: int) -> Member:
        """End the run with its best weights."""
        network, held, held_outputs = self.network, self.held, np.zeros(0)
        best, by_even, by_odd = self._keepers
        if not (isinstance(held, int) or self.is_trial):
            by_odd.restore()
            held_outputs = network.evaluator.rows(held, "outputs", n_threads)
            by_even.restore()
            held_outputs[1::2] = network.evaluator.rows(held, "outputs", n_threads)[1::2]
        if not isinstance(held, int):
            best.restore()
        if not np.isfinite(network.state.parameters.flat).all():
            raise DivergenceError.at(settings)
        network.forget_training()
        return Member(network, self.recipe, self.history, self.kept, held_outputs)

    def to_state(self) -> dict[str, Any]:
        """All that training has changed. The rest is built again from the data and the seed."""
        state = self.network.state
        return {
            "counters": [state.step, state.epoch, self.epoch, self.kept, self.finished],
            "history": vars(self.history),
            "losses": [keeper.loss for keeper in self._keepers],
            "moments": list(state.moments),
            "arrays": self._arrays(),
        }

    def resume(self, saved: dict[str, Any]) -> None:
        state = self.network.state
        state.keep_moments(tuple(saved["moments"]))
        state.step, state.epoch, self.epoch, self.kept, self.finished = saved["counters"]
        self.history = History(**saved["history"])
        for keeper, loss in zip(self._keepers, saved["losses"], strict=True):
            keeper.loss = loss
        for own, array in zip(self._arrays(), saved["arrays"], strict=True):
            if (array.shape, array.dtype) != (own.shape, own.dtype):
                raise ValueError("the checkpoint is from a network of another shape; give another folder")
            own[:] = array

    def _arrays(self) -> list[np.ndarray]:
        return [*trained_arrays(self.network), *(keeper.weights for keeper in self._keepers)]


def _by_keeper(views: np.ndarray) -> list[tuple[float, float]]:
    return [_total_and_slack(rows) for rows in (views, views[:, 0::2], views[:, 1::2])]


def _total_and_slack(views: np.ndarray) -> tuple[float, float]:
    losses = best_view(views)
    total = float(losses.sum())
    deviations = losses - total / max(len(losses), 1)
    return total, _SLACK * math.sqrt(np.square(deviations).sum())


def trained_arrays(network: Network) -> list[np.ndarray]:
    """Flat views of the parameters and of the optimiser's moments."""
    state = network.state
    return [state.parameters.flat, *(state.moments[name].flat for name in sorted(state.moments))]


def train_member(
    problem: Problem,
    recipe: Recipe,
    rows: np.ndarray,
    held: Dataset | int,
    seed: int,
    allowance: Allowance,
    is_trial: bool = False,
) -> Member:
    """Train on `rows`. `held` and `is_trial` are as for `Run`."""
    run = Run(build_member(problem, recipe, rows, seed), recipe, held, is_trial)
    data = with_objective(problem.data.subset(rows), run.network.likelihood)
    settings, slot = recipe.settings(len(rows)), None
    if allowance.checkpoint:
        name = digest(recipe, rows, held if isinstance(held, int) else held.rows, seed, is_trial)
        slot = allowance.checkpoint.slot(name[:16])
        if saved := slot.load():
            run.resume(saved)
            allowance.advance(run.epoch / run.n_epochs)
    with run.network.trainer.team(data, settings, allowance.n_threads) as team:
        while not run.finished:
            _train_stretch(run, data, settings, team, allowance, slot)
    return run.member(settings, allowance.n_threads)


def _train_stretch(
    run: Run, data: Dataset, settings: Settings, team: Team, allowance: Allowance, slot: Slot | None
) -> None:
    """Train up to the next place from which a fit can resume.

    A fit without a checkpoint stops at the same places, so that its learning rates are rounded alike.
    """
    first, deadline = run.epoch, allowance.deadline
    # A deadline needs the whole schedule to hurry through, and then the bits are not repeatable anyway.
    length = run.n_epochs if deadline else -(-_STRETCH_STEPS * (settings.batch_size or 1) // len(data))
    last = min(first + length, run.n_epochs)
    progress = (first / run.n_epochs, last / run.n_epochs)
    trainer = run.network.trainer
    for loss in trainer.epochs(data, settings, last - first, team, progress, deadline, allowance.check):
        allowance.advance(1 / run.n_epochs)
        run.end_epoch(loss, bool(deadline and deadline.used >= 1), team)
        if slot and (deadline or run.finished or run.epoch == last):
            slot.save(run.to_state, now=run.finished)
        if run.finished:
            break


def continue_members(model: Model, recipes: list[Recipe], data: Dataset, n_jobs: int | None) -> None:
    """One more pass for each member. If one fails, all keep the weights they had."""
    data = with_objective(data, model.likelihood)
    before = [BestWeights(member.state) for member in model.members]
    try:
        for member, recipe in zip(model.members, recipes, strict=True):
            settings = recipe.settings(len(data), continuing=True)
            with member.trainer.team(data, settings, n_jobs, n_epochs=1) as team:
                list(member.trainer.epochs(data, settings, 1, team))
            # No loss has seen the last step, and on standardised columns no sound weight is this large.
            if not np.abs(member.state.parameters.flat).max() < 1e3:
                raise DivergenceError.at(settings)
    except BaseException:
        for weights in before:
            weights.restore()
            weights.state.restart()
        raise
    if model.likelihood.has_dispersion and "scores" not in model.notes:
        model.members[0].fit_dispersion(data)
        model.dispersion = model.members[0].state.dispersion
