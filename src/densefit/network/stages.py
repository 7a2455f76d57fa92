"""A step as lists of operations, one list per thread, with the barriers that its stages need."""

from collections.abc import Callable, Iterable

import numpy as np

from densefit.engine.kernel import Op
from densefit.engine.memory import Slot, Span, aligned_zeros, round_up
from densefit.engine.product import Window
from densefit.engine.steps import Cursor, steps
from densefit.engine.threads import barriers


class Worker(Cursor):
    """One thread's cursor and scratch block."""

    def __init__(self, thread: int, n_threads: int, coefficients: tuple[str, ...], dtype: np.dtype) -> None:
        super().__init__(thread, n_threads, len(coefficients), dtype)
        self.window = Window(dtype)
        self._names = coefficients

    def coefficient(self, name: str) -> np.ndarray:
        """The current step's value, as a matrix that is the same everywhere."""
        position = self._names.index(name)
        return everywhere(self.coefficients[position : position + 1])

    def share(self, start: int, stop: int, unit: int = 1) -> Span:
        """This thread's part of a range, cut at multiples of `unit`."""
        n_units = round_up(stop - start, unit) // unit
        low, high = (n_units * t // self.n_threads * unit for t in (self.thread, self.thread + 1))
        return Span(min(start + low, stop), min(start + high, stop))


def everywhere(value: np.ndarray) -> np.ndarray:
    return np.ndarray((1, 1), value.dtype, value, strides=(0, 0))


def by_column(values: np.ndarray) -> np.ndarray:
    """A padded vector as a matrix whose rows are all the same."""
    return np.ndarray((1, len(values)), values.dtype, values, strides=(0, values.itemsize))


def by_row(values: np.ndarray) -> np.ndarray:
    return np.ndarray((len(values), 1), values.dtype, values, strides=(values.itemsize, 0))


Stage = Callable[[Worker], Iterable[Op]]


class Stages:
    """Collects stages. No sum is ever split between threads, so results do not depend on their number."""

    def __init__(
        self, n_threads: int, chunk_size: int, coefficients: tuple[str, ...], dtype: np.dtype
    ) -> None:
        self.chunk_size, self.n_threads = chunk_size, n_threads
        self.workers = [Worker(thread, n_threads, coefficients, dtype) for thread in range(n_threads)]
        self.positions, self.epoch, self.shuffled = Span(), Span(), Span()
        self.key = aligned_zeros(1, np.int64)
        self.coefficient_table = Slot(dtype)
        self._per_chunk: list[list[Op]] = [[] for _ in self.workers]
        self._per_batch: list[list[Op]] = [[] for _ in self.workers]
        self._barriers = barriers(n_threads) if n_threads > 1 else []
        self._at_barrier, self._on_own_rows = True, True

    def _meet(self, lists: list[list[Op]]) -> None:
        if not self._at_barrier:
            for ops, barrier in zip(lists, self._barriers, strict=False):
                ops.append(barrier)
        self._at_barrier = True

    def _append(self, lists: list[list[Op]], stage: Stage) -> None:
        for ops, worker in zip(lists, self.workers, strict=True):
            ops.extend(stage(worker))
        self._at_barrier = False

    def add(self, stage: Stage, on_own_rows: bool = True) -> None:
        """A stage of each chunk. One that touches other threads' rows is fenced by barriers."""
        if not (on_own_rows and self._on_own_rows):
            self._meet(self._per_chunk)
        self._on_own_rows = on_own_rows
        self._append(self._per_chunk, stage)

    def finish(self, batch_size: int, after_batch: Stage | None = None) -> list[Op]:
        """Each thread's whole loop."""
        self._meet(self._per_chunk)
        if after_batch:
            self._append(self._per_batch, after_batch)
            self._meet(self._per_batch)
        shared = (self.positions, self.epoch, batch_size, self.chunk_size, self.coefficient_table)
        lists = zip(self.workers, self._per_chunk, self._per_batch, strict=True)
        ops = [steps([worker], *shared, per_chunk, per_batch) for worker, per_chunk, per_batch in lists]
        self.alone = ops[0]
        """The same work for one thread."""
        if self.n_threads > 1:
            self.alone = steps(self.workers, *shared, *map(self._in_turn, (self._per_chunk, self._per_batch)))
        return ops

    def _in_turn(self, lists: list[list[Op]]) -> list[Op]:
        """Every thread's operations up to its next barrier, thread after thread, and so on."""
        pending, n_barriers = [iter(ops) for ops in lists], lists[0].count(self._barriers[0])
        return [
            op
            for _ in range(n_barriers)
            for ops, barrier in zip(pending, self._barriers, strict=True)
            for op in iter(ops.__next__, barrier)
        ]
