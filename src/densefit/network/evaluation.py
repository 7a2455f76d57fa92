"""Running a network over rows without changing it: outputs, means, losses and gradients."""

from collections import defaultdict
from contextlib import nullcontext

import numpy as np

from densefit.engine.memory import aligned_zeros, round_up
from densefit.engine.threads import Team, usable_threads
from densefit.network.architecture import Architecture, Parameters
from densefit.network.dataset import Dataset, Form, refuse_nonfinite
from densefit.network.forward import SHORT_CHUNK
from densefit.network.programs import MAX_CHUNK, Quantity, RowProgram, StepForm, TrainingProgram
from densefit.network.state import State

CALL_COST = 2**31
"""Multiply-adds per thread in one call to machine code, after which Python can notice Ctrl-C."""
_THREAD_COST = 2**24
_STEP_COST_PER_THREAD = 600_000
_BUFFER_ELEMENTS = 2**22


def step_cost(architecture: Architecture, batch_size: int) -> int:
    """Roughly, in multiply-adds."""
    return 3 * architecture.row_cost * batch_size + 32 * architecture.n_parameters


def threads_for_steps(architecture: Architecture, batch_size: int, n_rows: int, n_jobs: int | None) -> int:
    """As many threads as one chunk can keep busy between barriers, and as `n_rows` are worth starting."""
    per_chunk = step_cost(architecture, min(batch_size, MAX_CHUNK))
    in_all = step_cost(architecture, batch_size) * -(-n_rows // batch_size)
    return usable_threads(n_jobs, min(per_chunk // _STEP_COST_PER_THREAD, in_all // _THREAD_COST))


class _FewRows:
    """A program with its own input and output arrays: for a few rows, copying costs less than binding."""

    def __init__(self, state: State, quantity: Quantity) -> None:
        self.program = program = RowProgram(state, Form(), quantity, SHORT_CHUNK)
        dtype, n_features = state.architecture.dtype, state.architecture.sizes[0]
        self.features = aligned_zeros(SHORT_CHUNK * n_features, dtype).reshape(SHORT_CHUNK, -1)
        self.results = np.zeros((SHORT_CHUNK, program.width), dtype)
        program.feed.X.bind(self.features)
        program.results.bind(self.results)
        program.stages.epoch.cell[1] = SHORT_CHUNK
        self.positions, self.saw_nonfinite = program.stages.positions.cell.data, program.saw_nonfinite.data


class Evaluator:
    """Keeps idle programs for reuse. A caller takes one for itself, so many threads can evaluate at once."""

    def __init__(self, state: State) -> None:
        self.state = state
        self._idle: defaultdict[object, list] = defaultdict(list)

    def _take(self, key: object) -> object:
        try:
            return self._idle[key].pop()
        except IndexError:
            return None

    def features(self, X: np.ndarray, quantity: Quantity, n_jobs: int | None = None) -> np.ndarray:
        """A quantity for each row of checked features."""
        if not isinstance(X, np.ndarray) or len(X) > SHORT_CHUNK:
            if not isinstance(X, np.ndarray):
                refuse_nonfinite("X", X)
            return self.rows(Dataset(X), quantity, n_jobs)
        few = self._take(quantity) or _FewRows(self.state, quantity)
        assert isinstance(few, _FewRows)
        n_rows = few.positions[1] = len(X)
        few.features[:n_rows] = X
        few.program.op.run()
        if few.saw_nonfinite[0]:
            refuse_nonfinite("X", few.features[:n_rows])
        results = few.results[:n_rows].copy()
        self._idle[quantity].append(few)
        return results

    def rows(self, data: Dataset, quantity: Quantity, n_jobs: int | Team | None = None) -> np.ndarray:
        """A quantity for each row of a dataset, on a running team or on threads started for it."""
        architecture, n_rows = self.state.architecture, len(data)
        chunk_size = (
            96 if sum(architecture.widths) * 96 < _BUFFER_ELEMENTS or data.form.sparse else SHORT_CHUNK
        )
        if isinstance(n_jobs, Team):
            context: Team | nullcontext[Team] = nullcontext(n_jobs)
        else:
            context = Team(usable_threads(n_jobs, n_rows * architecture.row_cost // _THREAD_COST))
        key = (data.form if quantity == "loss" else Form(data.form.sparse), quantity)
        with context as team:
            programs = [self._take(key) or RowProgram(self.state, *key, chunk_size) for _ in range(team.size)]
            results = self._run(programs, data, team, chunk_size)
        self._idle[key] += programs
        return results

    def _run(self, programs: list, data: Dataset, team: Team, chunk_size: int) -> np.ndarray:
        n_rows = len(data)
        results = np.empty((n_rows, programs[0].width), self.state.architecture.dtype)
        share = min(CALL_COST // self.state.architecture.row_cost + 1, n_rows // team.size + 1)
        share = round_up(share, chunk_size)
        for program in programs:
            program.feed.bind(data)
            program.results.bind(results)
            program.stages.epoch.cell[1] = n_rows
        for start in range(0, n_rows, share * team.size):
            for thread, program in enumerate(programs):
                first = start + thread * share
                program.stages.positions.cell[:] = first, min(first + share, n_rows) if first < n_rows else 0
            team.run([program.op for program in programs])
        for program in programs:
            if program.saw_nonfinite[0]:
                refuse_nonfinite("X", data.X)
            program.feed.release()
            program.results.array = None
        return results

    def loss(self, data: Dataset, n_jobs: int | Team | None = None) -> float:
        """The weighted mean loss."""
        return float(self.rows(data, "loss", n_jobs).sum(dtype=np.float64)) / (len(data) * data.mean_weight)

    def loss_and_gradient(self, data: Dataset, n_jobs: int | None = None) -> tuple[float, Parameters]:
        """The weighted mean loss and its exact gradient, from the backward pass that training uses."""
        architecture, n_rows = self.state.architecture, len(data)
        n_threads = threads_for_steps(architecture, n_rows, n_rows, n_jobs)
        chunk_size = min(round_up(n_rows, 64), MAX_CHUNK)
        form = StepForm(data.form, chunk_size, n_threads)
        program = self._take(form) or TrainingProgram(self.state, form)
        assert isinstance(program, TrainingProgram)
        stages, backward = program.stages, program.backward
        scale = 1 / (n_rows * data.mean_weight)
        stages.coefficient_table.bind(np.broadcast_to(architecture.dtype.type(scale), (1, 1)))
        stages.epoch.cell[1] = n_rows
        program.feed.bind(data)
        backward.totals[:] = backward.gradient.flat[:] = 0
        share = round_up(CALL_COST // (3 * architecture.row_cost) + 1, chunk_size)
        with Team(n_threads) as team:
            for start in range(0, n_rows, share):
                stages.positions.cell[:] = start, min(start + share, n_rows)
                team.run(program.ops)
        loss, gradient = float(backward.totals.sum()) * scale, Parameters(architecture)
        gradient.flat[:] = backward.gradient.flat
        program.feed.release()
        self._idle[form].append(program)
        return loss, gradient
