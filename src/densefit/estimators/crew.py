"""Running members side by side on the cores, under one progress bar and one time limit."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from typing import NamedTuple, TypeVar

from tqdm.auto import tqdm

from densefit.engine.threads import usable_threads
from densefit.estimators.checkpoint import Checkpoint
from densefit.network.training import Deadline

Result = TypeVar("Result")


class Allowance(NamedTuple):
    """What one job may use, and how it reports."""

    n_threads: int
    deadline: Deadline | None
    check: Callable[[], None]
    """Raises once the fit has been abandoned."""
    advance: Callable[[float], None]
    """Takes the share of the job that has just been done."""
    checkpoint: Checkpoint | None = None


class Crew:
    """Runs the jobs that `expect` counts, of about equal cost, in one or more rounds."""

    def __init__(
        self,
        n_jobs: int | None,
        time_limit: float | None,
        verbose: bool | None,
        checkpoint: Checkpoint | None = None,
    ) -> None:
        self.n_threads, self.checkpoint = usable_threads(n_jobs), checkpoint
        self._stop = None if time_limit is None else time.monotonic() + time_limit
        self._verbose, self._abandoned, self._lock = verbose, threading.Event(), threading.Lock()

    def expect(self, n_runs: int) -> "Crew":
        self._n_left = n_runs
        self._bar = self.bar("fitting {percentage:3.0f}%|{bar}| {elapsed}<{remaining}", n_runs)
        return self

    def bar(self, layout: str, total: float | None = None) -> tqdm:
        hidden = None if self._verbose is None else not self._verbose
        return _Bar(
            total=total, disable=hidden, leave=False, delay=0.5 * (not self._verbose), bar_format=layout
        )

    @property
    def seconds_left(self) -> float | None:
        return None if self._stop is None else self._stop - time.monotonic()

    def __enter__(self) -> "Crew":
        return self

    def __exit__(self, *exception: object) -> None:
        self._bar.close()

    def run(self, jobs: Sequence[Callable[[Allowance], Result]]) -> list[Result]:
        n_workers = min(self.n_threads, len(jobs))

        def start(job: Callable[[Allowance], Result]) -> Result:
            self._check()
            n_threads, deadline = self.n_threads // n_workers, self._next_deadline(n_workers)
            share_left = 1.0

            def advance(share: float) -> None:
                nonlocal share_left
                share_left -= share
                self.advance(share)

            result = job(Allowance(n_threads, deadline, self._check, advance, self.checkpoint))
            self.advance(max(share_left, 0.0))  # A job may end early.
            return result

        if n_workers <= 1:
            return [start(job) for job in jobs]
        with ThreadPoolExecutor(n_workers, "densefit") as pool:
            try:
                futures = [pool.submit(start, job) for job in jobs]
                # An endless wait would sleep through a Ctrl-C that came just before it, or to another thread.
                pending = set(futures)
                while pending:
                    done, pending = wait(pending, 0.1, FIRST_EXCEPTION)
                    for future in done:
                        future.result()
            except BaseException:
                self._abandoned.set()
                raise
        return [future.result() for future in futures]

    def _next_deadline(self, n_workers: int) -> Deadline | None:
        with self._lock:
            n_turns, self._n_left = math.ceil(max(self._n_left, 1) / n_workers), self._n_left - 1
        now = time.monotonic()
        return None if self._stop is None else Deadline(now, now + (self._stop - now) / n_turns)

    def _check(self) -> None:
        if self._abandoned.is_set():
            raise CancelledError

    def advance(self, share: float) -> None:
        with self._lock:
            if not self._bar.disable:
                self._bar.update(min(share, self._bar.total - self._bar.n))


class _Bar(tqdm):
    monitor_interval = 0  # Otherwise tqdm leaves a thread running.
