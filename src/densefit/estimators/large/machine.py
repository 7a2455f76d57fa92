"""One machine: encoded rows wait in temporary files, and come back in windows that span the table."""

import errno
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import numpy as np

from densefit.estimators.crew import Crew
from densefit.estimators.large.encoding import Encoding, Rows, Tally, row_bytes
from densefit.estimators.large.parts import Batch, Part
from densefit.estimators.large.rounds import Result, Round
from densefit.estimators.large.survey import Survey
from densefit.network.settings import Settings

WINDOW_BYTES = 32 << 20
_BLOCKS_PER_WINDOW = 1024


class Machine:
    """Where a streamed fit reads and trains."""

    is_cluster = False

    def __init__(self, part: Part) -> None:
        self._part = part

    def survey(self, has_classes: bool, crew: Crew) -> Survey:
        with crew.bar("surveying: {n:,} rows in {elapsed}") as bar:
            return Survey(has_classes).read(_counted(self._part(0), bar))

    @contextmanager
    def store(self, encoding: Encoding, survey: Survey, crew: Crew) -> Iterator["Spill"]:
        with ExitStack() as stack:
            spill = Spill(stack, survey.n_rows, encoding.holdout.seed, crew.n_threads)
            with crew.bar("encoding {percentage:3.0f}%|{bar}| {elapsed}<{remaining}", survey.n_rows) as bar:
                for rows in encoding.training_rows(_counted(self._part(0), bar), spill.tally):
                    spill.append(rows)
            yield spill


def _counted(batches: Iterable[Batch], bar: Any) -> Iterator[Batch]:
    for batch in batches:
        yield batch
        bar.update(len(batch))


class Spill:
    """Rows on disk, in the table's order but shuffled within each batch.

    They are cut into blocks. With n windows to an epoch, each window takes one block at random from every
    n neighbouring ones, so it is a fair sample however the table is sorted.
    """

    def __init__(self, stack: ExitStack, most_rows: int, seed: int, n_threads: int) -> None:
        self.tally = Tally()
        self._stack, self._most_rows, self._seed, self._n_threads = stack, most_rows, seed, n_threads
        self._files: dict[str, Any] = {}
        self._coming: dict[tuple[int, int], Future[Rows]] = {}

    def append(self, rows: Rows) -> None:
        if not self._files:
            self._open(rows)
        try:
            for name, array in rows.items():
                self._files[name].write(array.data)
                self._files[name].flush()
        except OSError as error:
            raise self._no_room(error.errno, error.strerror) from None

    def _open(self, first: Rows) -> None:
        self._empty = {name: array[:0].copy() for name, array in first.items()}
        self._row_bytes = row_bytes(first)
        free = shutil.disk_usage(tempfile.gettempdir()).free
        if free < self._row_bytes * self._most_rows:
            raise self._no_room(errno.ENOSPC, f"Only {free / 1e9:,.2f} GB is free")
        for name in first:
            # The system removes such a file even if the process is killed.
            self._files[name] = tempfile.TemporaryFile(prefix="densefit-")  # noqa: SIM115
            self._stack.callback(_close, self._files[name])
        self._reader = self._stack.enter_context(ThreadPoolExecutor(1, "densefit"))

    def _no_room(self, number: int | None, cause: str | None) -> OSError:
        return OSError(
            number,
            f"{cause}: streaming needs {self._row_bytes * self._most_rows / 1e9:,.2f} GB for encoded rows in "
            f"{tempfile.gettempdir()!r}. Free some space, or set TMPDIR to a folder on a larger disk",
        )

    @property
    def _n_windows(self) -> int:
        return min(-(-self.tally.n_rows * self._row_bytes // WINDOW_BYTES), self.tally.n_rows)

    def rounds_per_epoch(self, settings: Settings, n_epochs: int) -> int:
        return self._n_windows

    def train(self, work: Round, epoch: int, index: int, n_rounds: int) -> np.ndarray:
        rows = (self._coming.get((epoch, index)) or self._reader.submit(self.window, epoch, index)).result()
        following = divmod(epoch * n_rounds + index + 1, n_rounds)
        self._coming = {following: self._reader.submit(self.window, *following)}
        return work.train(rows, self._n_threads)

    def map(self, function: Callable[[Rows], Result]) -> list[Result]:
        windows = (self._reader.submit(self.window, 0, index) for index in range(self._n_windows))
        return [function(window.result()) for window in windows]

    def window(self, epoch: int, index: int) -> Rows:
        """The windows of one epoch hold each row once."""
        n_rows, n_windows = self.tally.n_rows, self._n_windows
        n_stretches = min(_BLOCKS_PER_WINDOW, n_rows // n_windows)
        turns = np.random.default_rng([self._seed, epoch]).integers(n_windows, size=n_stretches)
        blocks = np.arange(n_stretches) * n_windows + (turns + index) % n_windows
        starts, stops = (
            [block * n_rows // (n_stretches * n_windows) for block in edges.tolist()]
            for edges in (blocks, blocks + 1)
        )
        window = {}
        for name, empty in self._empty.items():
            window[name] = array = np.empty((sum(stops) - sum(starts), empty.shape[1]), empty.dtype)
            file, filled = self._files[name], 0
            for start, stop in zip(starts, stops, strict=True):
                file.seek(start * array.shape[1] * array.itemsize)
                file.readinto(array[filled : filled + stop - start].data)
                filled += stop - start
        return window


def _close(file: Any) -> None:
    with suppress(OSError):  # On a full disk, closing tries the failed write again.
        file.close()
