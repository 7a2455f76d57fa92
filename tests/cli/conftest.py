import csv
import io
import json
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

from densefit.cli import main

QUICK = ("--members", 1, "--epochs", 3, "--hidden", 8)


class Result(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def frame(self):
        return pd.read_csv(io.StringIO(self.out))

    @property
    def json(self):
        return json.loads(self.out)

    def cells(self, name):
        return [row[name] for row in csv.DictReader(io.StringIO(self.out))]


def call(*words):
    out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err):
        status = main(list(map(str, words)))
    return Result(status, out.buffer.getvalue().decode(), err.getvalue())


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def run():
    """Run a command that must succeed."""

    def run(*words):
        result = call(*words)
        assert result.status == 0, result.err
        return result

    return run


@pytest.fixture(scope="session")
def refuse():
    """Run a command that must fail, and return its one line."""

    def refuse(*words):
        result = call(*words)
        assert result.status in (1, 2)
        assert not result.out
        (line,) = result.err.splitlines()
        assert line.startswith("Error: ")
        return line

    return refuse


@pytest.fixture(scope="session")
def save():
    def save(frame, name="table.csv", **options):
        pd.DataFrame(frame).to_csv(name, index=options.pop("index", False), **options)
        return name

    return save


@pytest.fixture(scope="session")
def fit(run, save):
    """Fit a small model to a frame or a file, and save it as `m`."""

    def fit(table, target, *flags, output="m"):
        source = save(table) if isinstance(table, pd.DataFrame | dict) else table
        return run("fit", source, "--target", target, "-o", output, *QUICK, *flags)

    return fit


def make_homes(n_rows=200):
    rng = np.random.default_rng(0)
    area, town = rng.uniform(30, 200, n_rows).round(1), rng.choice(["Oslo", "Tromsø", "Bergen"], n_rows)
    return pd.DataFrame(
        {
            "id": [f"{number:05d}" for number in rng.permutation(n_rows)],
            "sold": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 365, n_rows), "D"),
            "town": town,
            "area": area,
            "garden": rng.random(n_rows) < 0.5,
            "price": (3 * area + 100 * (town == "Oslo") + rng.normal(0, 10, n_rows)).round(2),
        }
    )


@pytest.fixture
def homes():
    return make_homes()


@pytest.fixture
def claims():
    rng = np.random.default_rng(1)
    age, years = rng.uniform(-1, 1, 300).round(3), rng.uniform(0.5, 3, 300).round(2)
    return pd.DataFrame({"age": age, "years": years, "claims": rng.poisson(years * np.exp(age))})


@pytest.fixture(scope="session")
def price_model(tmp_path_factory, fit, save):
    folder = tmp_path_factory.mktemp("price")
    fit(save(make_homes(), folder / "homes.csv"), "price", "--epochs", 150, output=folder / "price.densefit")
    return folder / "price.densefit"


@pytest.fixture(scope="session")
def town_model(tmp_path_factory, fit, save):
    folder = tmp_path_factory.mktemp("town")
    fit(save(make_homes(), folder / "homes.csv"), "town", "--epochs", 50, output=folder / "town.densefit")
    return folder / "town.densefit"
