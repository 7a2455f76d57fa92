import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from densefit import Classifier, Network, Regressor

QUICK = {"n_members": 2, "epochs": 20, "hidden": (32,), "random_state": 0}


@pytest.fixture
def ax():
    """Axes that must also render, since Matplotlib parses text and looks for glyphs only then."""
    axes = Figure(figsize=(5, 4), dpi=30).subplots()
    yield axes
    axes.figure.draw_without_rendering()


@pytest.fixture
def new_ax():
    return lambda: Figure().subplots()


@pytest.fixture
def linear():
    def build(weights, likelihood="squared_error"):
        weights = np.atleast_2d(weights)
        net = Network(weights.shape[::-1], likelihood=likelihood, dtype="float64")
        net.weights = [weights]
        return net

    return build


@pytest.fixture(scope="session")
def frame():
    generator, n = np.random.default_rng(0), 1500
    return pd.DataFrame(
        {
            "$size^$": generator.normal(size=n),
            "_gaps": np.where(generator.random(n) < 0.2, np.nan, generator.normal(size=n)),
            "kind": generator.choice(["$a^$", "_b", "価格", None], n),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(generator.integers(0, 800, n), "D"),
            "years": generator.uniform(0.1, 2, n),
            "same": 1,
        }
    )


@pytest.fixture(scope="session")
def price(frame):
    noise = np.random.default_rng(1).normal(0, 0.3, len(frame))
    return (3 * frame["$size^$"] + 2 * (frame["kind"] == "_b") + noise).rename("$price^$")


@pytest.fixture(scope="session")
def grade(price):
    return np.array(["_low", "$mid^$", "top"])[np.digitize(price, [-1, 2])]


@pytest.fixture(scope="session")
def regressor(frame, price):
    return Regressor(**QUICK).fit(frame, price)


@pytest.fixture(scope="session")
def classifier(frame, grade):
    return Classifier(**QUICK).fit(frame, grade)


@pytest.fixture(scope="session")
def claims(frame):
    y = np.random.default_rng(2).poisson(np.exp(frame["$size^$"] / 2) * frame["years"])
    return Regressor(exposure="years", **QUICK).fit(frame, y), y
