"""Threads that stay in machine code for a whole job, and meet at barriers."""

import functools
import math
import os
import threading
import time
from collections.abc import Sequence

import numpy as np

from densefit.engine.code import INT32, Code, Value, Variable
from densefit.engine.kernel import Callee, Matrix, Op, kernel
from densefit.engine.memory import aligned_matrix, aligned_zeros
from densefit.engine.target import host

# A waiter spins for a few microseconds, then yields its core, and sleeps only after many milliseconds.
_SPINS, _YIELDS, _SLEEP_MICROSECONDS = 100, 20_000, 100
_LAP_SECONDS = 0.001
_PATIENCE = 100
"""A race waits this many times what a retry lost before the next."""


def usable_threads(n_jobs: int | None, n_useful: int = 2**31) -> int:
    """What `n_jobs` asks for, within CPU affinity, container quotas and a joblib worker's share."""
    if n_jobs is not None and (not isinstance(n_jobs, int | np.integer) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or a whole number other than 0, got {n_jobs!r}")
    if n_jobs == 1 or n_useful <= 1:
        return 1
    cores = _count_cores(os.getpid(), len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0)
    if n_jobs is None:
        share = os.environ.get("OMP_NUM_THREADS", "")
        n_jobs = int(share) if share.isdigit() else -1
    return max(1, min(cores, n_useful, n_jobs if n_jobs > 0 else cores + 1 + n_jobs))


@functools.cache
def _count_cores(process: int, n_allowed: int) -> int:
    """Reading the container's quota is slow, so it is done again only when the arguments change."""
    import joblib

    return joblib.cpu_count()


def barriers(n_threads: int) -> list[Op]:
    """For each thread, an operation that returns once every thread has run its own as often."""
    arrivals = aligned_matrix(n_threads, 16, np.int64)
    return [_barrier(arrivals, thread, n_threads) for thread in range(n_threads)]


@kernel
def _barrier(code: Code, arrivals: Matrix, thread: Value, n_threads: Value) -> None:
    own = arrivals.row(thread)
    count = own.load() + 1
    own.store_release(count)
    waited = Variable(code.constant(0))
    with code.loop(0, n_threads) as other, code.repeat() as leave_if:
        leave_if(arrivals.row(other).load_acquire() >= count)
        waited.value = waited.value + 1
        if host().is_x86:
            code.call("llvm.x86.sse2.pause")
        with code.when(waited.value > _SPINS):
            code.call("sched_yield", returns=INT32)
        with code.when(waited.value > _YIELDS):
            code.call("usleep", code.constant(_SLEEP_MICROSECONDS, np.int32), returns=INT32)


@kernel
def _take_orders(code: Code, order: Matrix, meet: Callee, once: Value) -> None:
    with code.repeat() as leave_if:
        meet()
        leave_if(order.base.load() == 0)
        Callee(order.base.load_pointer(np.int64))()
        meet()
        leave_if(once != 0)


class Race:
    """Chooses between two ways of doing the same work by timing them, and retries the slower now and then."""

    def __init__(self) -> None:
        self.choice = 0
        self._paces = [math.inf, math.inf]
        self._seconds = self._work = 0.0
        self._until_retry = 2 * _LAP_SECONDS

    def record(self, seconds: float, work: float) -> None:
        """What the present choice took."""
        self._seconds, self._work = self._seconds + seconds, self._work + work
        if self._seconds < _LAP_SECONDS:
            return
        pace, other = self._seconds / self._work, self._paces[1 - self.choice]
        was_behind, self._paces[self.choice] = self._paces[self.choice] > other, pace
        self._until_retry -= self._seconds
        if pace > other:
            # One slow lap of the leader may be an interruption, so it is retried at once.
            lost = self._seconds - other * self._work
            self._until_retry = min(max(_PATIENCE * lost, 8 * _LAP_SECONDS), 1.0) if was_behind else 0.0
        if pace > other or self._until_retry <= 0:
            self.choice = 1 - self.choice
        self._seconds = self._work = 0.0


class Team:
    """The calling thread and its helpers, which live for the length of a `with` block."""

    def __init__(self, size: int) -> None:
        self.size = size
        self._race = Race()
        self._helpers: list[threading.Thread] = []

    def __enter__(self) -> "Team":
        if self.size > 1:
            self._orders = aligned_zeros(self.size, np.int64)
            self._lead, *others = (
                _take_orders(self._orders[thread:], meet, int(thread == 0))
                for thread, meet in enumerate(barriers(self.size))
            )
            # A helper in machine code waits for all the others, so none enters unless all have started.
            decided, started = threading.Event(), []

            def serve(op: Op) -> None:
                if decided.wait() and self._helpers:
                    op.run()

            try:
                for op in others:
                    started.append(threading.Thread(target=serve, args=[op], name="densefit", daemon=True))
                    started[-1].start()
                self._helpers = started
            finally:
                decided.set()
        return self

    def run(self, ops: Sequence[Op]) -> None:
        """Run one operation on each thread, or a single one on the calling thread."""
        if len(ops) == 1:
            ops[0].run()
        else:
            self._orders[:] = [op.address for op in ops]
            self._lead.run()

    def run_faster(self, ops: Sequence[Op], alone: Op, work: float) -> None:
        """Run either `ops` or their equivalent on one thread, whichever has lately been faster.

        Sharing short steps can lose: when cores are busy with other programs, or share no cache.
        """
        start = time.perf_counter()
        self.run([alone] if self._race.choice else ops)
        self._race.record(time.perf_counter() - start, work)

    def __exit__(self, *exception: object) -> None:
        if self._helpers:
            self._orders[:] = 0
            self._lead.run()
            for helper in self._helpers:
                helper.join()
