import shutil
import threading
from contextlib import ExitStack, contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

from densefit.estimators.large.machine import Spill


@contextmanager
def spilled(n_rows):
    """Each row holds its own number."""
    numbers = np.arange(n_rows, dtype=np.float32)[:, None]
    with ExitStack() as stack:
        spill = Spill(stack, n_rows, seed=0, n_threads=1)
        for part in np.array_split(numbers, 7):
            spill.append({"X": np.tile(part, 2), "y": -part})
        spill.tally.n_rows = n_rows
        yield spill


@pytest.mark.parametrize("n_rows", [1, 2001, 30_011])
def test_an_epochs_windows_hold_every_row_once(n_rows):
    with spilled(n_rows) as spill:
        windows = [spill.window(3, index) for index in range(spill.rounds_per_epoch(None, 1))]
    X, y = (np.concatenate([window[name] for window in windows]) for name in ("X", "y"))
    np.testing.assert_array_equal(np.sort(X[:, 0]), np.arange(n_rows))
    np.testing.assert_array_equal(y, -X[:, 1:])
    assert max(window["X"].nbytes + window["y"].nbytes for window in windows) < 1.1 * 24_000


def test_each_window_spans_the_table_and_changes_with_the_epoch():
    with spilled(30_000) as spill:
        first, second = (spill.window(epoch, 0)["X"][:, 0] for epoch in (0, 1))
    np.testing.assert_allclose(np.histogram(first, 10, (0, 30_000))[0], len(first) / 10, rtol=0.1)
    assert np.isin(first, second).mean() < 0.2


def test_the_next_window_is_read_while_this_one_trains():
    with spilled(30_000) as spill:
        read, second_is_read = spill.window, threading.Event()

        def window(epoch, index):
            if index == 1:
                second_is_read.set()
            return read(epoch, index)

        spill.window = window
        assert spill.train(SimpleNamespace(train=lambda *_: second_is_read.wait(30)), 0, 0, 15)


def test_a_disk_that_is_too_small_is_refused_at_once(monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    with pytest.raises(OSError, match="set TMPDIR"), spilled(30_000):
        pass
