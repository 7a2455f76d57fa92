"""Epochs: running the compiled step over a dataset, in calls short enough for Python to interrupt."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from densefit.engine.product import FEW_ROWS
from densefit.engine.threads import Team
from densefit.network.dataset import Dataset
from densefit.network.evaluation import CALL_COST, step_cost, threads_for_steps
from densefit.network.programs import MAX_CHUNK, StepForm, TrainingProgram
from densefit.network.settings import Settings
from densefit.network.state import State

_TABLE_STEPS = 4096
_RACING_CALL_COST = 2**28
"""Short steps are run a millisecond or two at a time, so that one thread can be timed against all."""


class DivergenceError(ArithmeticError, ValueError):
    """Training left the range of finite numbers, or ended far worse than it began."""

    @classmethod
    def at(cls, settings: Settings) -> "DivergenceError":
        return cls(
            f"training diverged with learning rate {settings.optimizer.learning_rate:g}; "
            "use a smaller learning rate"
        )


@dataclass(frozen=True)
class Deadline:
    """A stretch of `time.monotonic()` that a fit must finish in. The schedule hurries to end with it."""

    start: float
    stop: float

    @property
    def used(self) -> float:
        return (time.monotonic() - self.start) / max(self.stop - self.start, 1e-9)


class Trainer:
    """Trains one state, and keeps the latest program so that further short fits start at once."""

    def __init__(self, state: State) -> None:
        self.state = state
        self._program: TrainingProgram | None = None

    def team(self, data: Dataset, settings: Settings, n_jobs: int | None, n_epochs: int = 2**31) -> Team:
        batch_size = min(settings.batch_size or len(data), len(data))
        return Team(threads_for_steps(self.state.architecture, batch_size, len(data) * n_epochs, n_jobs))

    def epochs(
        self,
        data: Dataset,
        settings: Settings,
        n_epochs: int,
        team: Team,
        progress: tuple[float, float] = (0.0, 1.0),
        deadline: Deadline | None = None,
        between_calls: Callable[[], None] = lambda: None,
    ) -> Iterator[float]:
        """Yield each epoch's mean loss, taken batch by batch before each update and without penalties.

        The epochs cover the part `progress` of the learning-rate schedule.
        """
        state, n_rows = self.state, len(data)
        state.keep_moments(settings.moments)
        schedule = _Schedule(settings, data, n_epochs, progress, state)
        batch_size = schedule.batch_size
        program = self._program_for(data, settings, batch_size, schedule.names, team.size)
        stages, totals = program.stages, program.backward.totals
        stages.epoch.cell[1], stages.shuffled.cell[1] = (
            n_rows,
            n_rows * (settings.shuffle and batch_size < n_rows),
        )
        racing = team.size > 1 and step_cost(state.architecture, stages.chunk_size) < _RACING_CALL_COST
        call_cost = _RACING_CALL_COST if racing else CALL_COST * team.size
        program.feed.bind(data)
        try:
            for _ in range(n_epochs):
                stages.key[0], totals[:] = state.epoch_key, 0
                state.epoch += 1
                for start, stop in self._calls(n_rows, batch_size, stages.chunk_size, call_cost):
                    n_ended = -(-stop // batch_size) - start // batch_size
                    stages.coefficient_table.bind(schedule.upcoming(n_ended, deadline))
                    stages.positions.cell[:] = start, stop
                    state.step += n_ended - bool(stop % batch_size and stop < n_rows)
                    if racing:
                        team.run_faster(program.ops, stages.alone, stop - start)
                    else:
                        team.run(program.ops)
                    total = float(totals.sum())
                    if not math.isfinite(total):
                        raise DivergenceError.at(settings)
                    between_calls()
                    if deadline and deadline.used >= 1 and (stop % batch_size == 0 or stop == n_rows):
                        yield total / (stop * data.mean_weight)
                        return
                yield total / (n_rows * data.mean_weight)
        except BaseException:
            # It may hold part of a batch's gradient.
            self._program = None
            raise
        finally:
            program.feed.release()

    def _program_for(
        self, data: Dataset, settings: Settings, batch_size: int, names: tuple[str, ...], n_threads: int
    ) -> TrainingProgram:
        if settings.batch_size and FEW_ROWS < batch_size < MAX_CHUNK:
            # Room for a whole batch, so that short tables of any length share a program.
            batch_size = min(settings.batch_size, MAX_CHUNK)
        optimizer = type(settings.optimizer)
        form = StepForm(data.form, batch_size, n_threads, names, optimizer, settings.moments)
        if not self._program or self._program.form != form or self._program.moments is not self.state.moments:
            self._program = None
            self._program = TrainingProgram(self.state, form)
        return self._program

    def _calls(
        self, n_rows: int, batch_size: int, chunk_size: int, call_cost: int
    ) -> Iterator[tuple[int, int]]:
        """Ranges of positions: several whole batches, or some chunks of a very large one."""
        architecture = self.state.architecture
        n_batches = min(call_cost // step_cost(architecture, batch_size), _TABLE_STEPS)
        stride = max(n_batches, 1) * batch_size
        piece = (
            stride
            if n_batches
            else max(call_cost // (3 * architecture.row_cost * chunk_size), 1) * chunk_size
        )
        for first in range(0, n_rows, stride):
            last = min(first + stride, n_rows)
            for start in range(first, last, piece):
                yield start, min(start + piece, last)


class _Schedule:
    """The coefficients of each step of a fit, computed thousands of steps at a time."""

    def __init__(
        self, settings: Settings, data: Dataset, n_epochs: int, progress: tuple[float, float], state: State
    ) -> None:
        self.settings, self.data, self.progress, self.state = settings, data, progress, state
        self.batch_size = min(settings.batch_size or len(data), len(data))
        self.per_epoch = -(-len(data) // self.batch_size)
        self.n_steps, self.steps_before = self.per_epoch * n_epochs, state.step
        self._fill(0, min(self.n_steps, _TABLE_STEPS), 0.0)

    def _fill(self, first: int, count: int, least_progress: float) -> None:
        index = np.arange(first, first + count)
        n_rows = np.minimum(self.batch_size, len(self.data) - index % self.per_epoch * self.batch_size)
        low, high = self.progress
        progress = low + (high - low) * np.maximum((index + 0.5) / max(self.n_steps, 1), least_progress)
        embedded = self.state.architecture.embedding is not None
        values = self.settings.coefficients(
            self.steps_before + 1.0 + index, progress, n_rows, self.data, embedded
        )
        self.first, self.names = first, tuple(values)
        self.table = np.empty((len(values), count), self.state.architecture.dtype).T
        for column, value in enumerate(values.values()):
            self.table[:, column] = value

    def upcoming(self, count: int, deadline: Deadline | None) -> np.ndarray:
        """A table that starts with the rows for the state's next `count` steps."""
        done = self.state.step - self.steps_before
        if deadline:
            self._fill(done, count, min(deadline.used, 1.0))
        elif done + count > self.first + len(self.table):
            self._fill(done, min(self.n_steps - done, _TABLE_STEPS), 0.0)
        return self.table[done - self.first :]
