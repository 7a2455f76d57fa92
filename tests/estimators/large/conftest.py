import numpy as np
import pandas as pd
import pytest

from densefit.estimators.large import files, machine, survey

N_ROWS = 12_000


@pytest.fixture(autouse=True)
def _small_is_large(monkeypatch, tmp_path):
    """Shrink every buffer, so that a few thousand rows take a sample, many batches and many windows."""
    monkeypatch.setattr(survey, "SAMPLE_ROWS", 2000)
    monkeypatch.setattr(machine, "WINDOW_BYTES", 24_000)
    monkeypatch.setattr(files, "batch_rows", lambda n_columns: 1500)
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def make_table():
    """`y` is `mean` plus noise with a standard deviation of 0.5."""

    def make_table(n_rows=N_ROWS, seed=0):
        generator = np.random.default_rng(seed)
        a, b = generator.normal(size=(2, n_rows)).round(3)
        town = generator.choice(["Ede", "Urk", "Epe"], n_rows)
        mean = 2 * a + np.abs(b) + (town == "Urk")
        y = (mean + generator.normal(0, 0.5, n_rows)).round(3)
        return pd.DataFrame({"a": a, "b": b, "town": town, "y": y})

    return make_table


@pytest.fixture
def table(make_table):
    return make_table()


@pytest.fixture
def save(tmp_path):
    """Write a frame as a folder of parts, and return the folder."""

    def save(frame, name="parts", suffix="parquet", n_parts=3):
        (folder := tmp_path / name).mkdir()
        for number, rows in enumerate(np.array_split(np.arange(len(frame)), n_parts)):
            getattr(frame.iloc[rows], f"to_{suffix}")(folder / f"{number}.{suffix}", index=False)
        return folder

    return save
