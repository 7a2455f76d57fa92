"""Run as a script, this file starts a fit and is killed in the middle of it."""

import itertools
import os
import signal
import subprocess
import sys
from functools import cache

import numpy as np
import pandas as pd
import pytest

from densefit import Regressor
from densefit.archive import ModelFileError
from densefit.estimators import checkpoint
from densefit.estimators.large import machine, survey
from densefit.estimators.members import Run

SETTINGS = {"recipe": {"batch_size": 16}, "hidden": 8, "epochs": 6, "n_members": 2, "random_state": 0}


@cache
def table():
    generator = np.random.default_rng(0)
    a, b, noise = generator.normal(size=(3, 6000))
    return pd.DataFrame({"a": a, "b": b, "y": a * b + noise})


def save_often(patch):
    patch.setattr(checkpoint, "_LEAST_SECONDS", 0)
    patch.setattr(checkpoint, "_WORK_PER_SAVE", 0)
    patch.setattr(survey, "SAMPLE_ROWS", 2000)
    patch.setattr(machine, "WINDOW_BYTES", 24_000)


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_often(monkeypatch)


def fit(way, folder=None, rows=None, **changes):
    """Returns the predictions' and intervals' bytes, and the held-out scores."""
    model, rows = Regressor(**SETTINGS | changes), table() if rows is None else rows
    if way == "streamed":
        rows.to_parquet("table.parquet")
        model.fit_files("table.parquet", "y", checkpoint=folder)
    else:
        model.fit(rows[["a", "b"]], rows["y"], checkpoint=folder)
    return model.predict(rows[:99]).tobytes(), model.predict_interval(rows[:99]).tobytes(), model.scores_


def watch_epochs(patch, stop=None, after=None):
    """Returns a counter of the epochs that members end. `stop` is called in place of epoch `after`."""
    counter, end_epoch = itertools.count(), Run.end_epoch

    def watched(*arguments):
        if next(counter) == after:
            stop()
        end_epoch(*arguments)

    patch.setattr(Run, "end_epoch", watched)
    return counter


def count_epochs(*arguments, **changes):
    with pytest.MonkeyPatch.context() as patch:
        counter = watch_epochs(patch)
        return fit(*arguments, **changes), next(counter)


def interrupt(way, after, **changes):
    def stop():
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        watch_epochs(patch, stop, after)
        with pytest.raises(KeyboardInterrupt):
            fit(way, "progress", **changes)


both_ways = pytest.mark.parametrize("way", ["in memory", "streamed"])


@both_ways
@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="there is no SIGKILL")
def test_a_killed_fit_resumes_to_the_same_bits(way):
    unbroken, n_epochs = count_epochs(way)
    killed = subprocess.run([sys.executable, __file__, way, str(n_epochs * 3 // 4)], check=False)
    assert killed.returncode == -signal.SIGKILL
    resumed, n_left = count_epochs(way, "progress", n_jobs=1)
    assert resumed == unbroken
    assert 0 < n_left < n_epochs


@both_ways
def test_an_ordered_fit_resumes_in_its_second_training(way):
    unbroken, n_epochs = count_epochs(way, ordered=True)
    interrupt(way, n_epochs - 1, ordered=True)
    assert fit(way, "progress", ordered=True) == unbroken


@both_ways
def test_a_finished_fit_without_a_seed_is_repeated_without_training(way):
    first = fit(way, "progress", random_state=None)
    assert count_epochs(way, "progress", random_state=None) == (first, 0)


@both_ways
def test_other_data_or_settings_are_refused_and_nothing_is_lost(way, tmp_path):
    interrupt(way, 5)
    before = {path: path.read_bytes() for path in (tmp_path / "progress").iterdir()}
    changed = table().copy()
    changed.loc[4321, "b"] += 0.5
    with pytest.raises(ValueError, match="other data"):
        fit(way, "progress", changed)
    with pytest.raises(ValueError, match="epochs was 6, and is now 7"):
        fit(way, "progress", epochs=7)
    assert before == {path: path.read_bytes() for path in (tmp_path / "progress").iterdir()}


def test_a_failed_save_leaves_the_last_one(tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError("No space left on device")

    slot = checkpoint.Slot(tmp_path / "slot")
    slot.save(lambda: {"step": 1}, now=True)
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(OSError, match="No space"):
        slot.save(lambda: {"step": 2}, now=True)
    assert slot.load() == {"step": 1}


def test_a_damaged_checkpoint_or_a_file_for_a_folder_is_named(tmp_path):
    (path := tmp_path / "densefit-fit.checkpoint").write_bytes(b"half a file")
    with pytest.raises(ModelFileError, match=r"densefit-fit\.checkpoint' is damaged"):
        fit("in memory", tmp_path)
    with pytest.raises(NotADirectoryError, match="must be a folder"):
        fit("in memory", path)


if __name__ == "__main__":
    save_often(patch := pytest.MonkeyPatch())
    watch_epochs(patch, lambda: os.kill(os.getpid(), signal.SIGKILL), int(sys.argv[2]))
    fit(sys.argv[1], "progress")
