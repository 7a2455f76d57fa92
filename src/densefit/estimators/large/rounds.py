"""Training in rounds. In each, every member learns from some rows, in one place or in several at once."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol, TypeVar

import numpy as np

from densefit.estimators.checkpoint import Slot
from densefit.estimators.crew import Allowance, Crew
from densefit.estimators.large.encoding import Rows, Tally, as_dataset
from densefit.estimators.members import Run
from densefit.estimators.objectives import with_objective
from densefit.network import Network
from densefit.network.dataset import Dataset
from densefit.network.settings import Settings

Result = TypeVar("Result")


@dataclass(frozen=True)
class Round:
    """One pass of each network over the rows that it is given, for a stretch of the schedule."""

    networks: list[Network]
    settings: Settings
    progress: tuple[float, float]
    seconds: float | None
    labels: bool
    mean_weight: float
    """The whole table's."""

    def train(self, rows: Rows, n_threads: int) -> np.ndarray:
        """Returns each network's mean loss."""
        data = as_dataset(rows, self.labels, self.mean_weight)
        data = with_objective(data, self.networks[0].likelihood)
        with Crew(n_threads, self.seconds, verbose=False).expect(len(self.networks)) as crew:
            return np.array(crew.run([partial(self._train, network, data) for network in self.networks]))

    def _train(self, network: Network, data: Dataset, allowance: Allowance) -> float:
        trainer, settings = network.trainer, self.settings
        with trainer.team(data, settings, allowance.n_threads) as team:
            (loss,) = trainer.epochs(
                data, settings, 1, team, self.progress, allowance.deadline, allowance.check
            )
        return loss


class Store(Protocol):
    """A table's encoded training rows, wherever they lie."""

    tally: Tally

    def rounds_per_epoch(self, settings: Settings, n_epochs: int) -> int: ...

    def train(self, work: Round, epoch: int, index: int, n_rounds: int) -> np.ndarray:
        """Advance the networks by one of an epoch's `n_rounds` rounds, and return their losses."""

    def map(self, function: Callable[[Rows], Result]) -> list[Result]:
        """Apply `function` to pieces that together hold each row once."""


def train_in_rounds(
    runs: Sequence[Run], store: Store, first: Round, crew: Crew, seconds: float | None, slot: Slot | None
) -> None:
    """Take the runs through their schedule together. `first` holds what all rounds share."""
    n_epochs = runs[0].n_epochs
    per_epoch = store.rounds_per_epoch(first.settings, n_epochs)
    n_done, progress, losses = 0, 0.0, np.zeros(len(runs))
    if slot and (saved := slot.load()):
        n_done, progress, losses = saved["n_done"], saved["progress"], saved["losses"]
        for run, state in zip(runs, saved["runs"], strict=True):
            run.resume(state)
        crew.advance(progress)

    def describe() -> dict:
        states = [run.to_state() for run in runs]
        return {"n_done": n_done, "progress": progress, "losses": losses, "runs": states}

    clock = _Clock(seconds)
    while active := [number for number, run in enumerate(runs) if not run.finished]:
        epoch, index = divmod(n_done, per_epoch)
        goal = clock.hurry(progress, n_epochs * per_epoch - n_done)
        networks = [runs[number].network for number in active]
        work = Round(networks, first.settings, (progress, goal), clock.left, first.labels, first.mean_weight)
        losses[active] += store.train(work, epoch, index, per_epoch)
        crew.advance(goal - progress)
        n_done, progress = n_done + 1, goal
        is_last = progress >= 1 or clock.left == 0
        if is_last or index + 1 == per_epoch:
            for number in active:
                runs[number].end_epoch(losses[number] / (index + 1), is_last, crew.n_threads)
            losses[:] = 0
        if slot:
            slot.save(describe, now=all(run.finished for run in runs))


class _Clock:
    """Spreads what is left of the schedule over the rounds that there is time for."""

    def __init__(self, seconds: float | None) -> None:
        self._asked: float | None = None
        self._stop = None if seconds is None else time.monotonic() + seconds

    @property
    def left(self) -> float | None:
        return None if self._stop is None else max(self._stop - time.monotonic(), 0)

    def hurry(self, progress: float, n_rounds: float) -> float:
        """Where the next round should end, with `n_rounds` to go if time allows. Ask once per round."""
        now, left = time.monotonic(), self.left
        if left is not None and self._asked is not None:
            n_rounds = min(n_rounds, left / (now - self._asked))
        self._asked = now
        return 1.0 if n_rounds <= 1 else progress + (1 - progress) / n_rounds
