import numpy as np
import pytest

from densefit.estimators.large.lanes import plan_layout, useful_lanes
from densefit.estimators.recipe import Recipe

PARTS = np.repeat(np.arange(4), 1000)


@pytest.fixture
def sample():
    generator = np.random.default_rng(0)
    return {"X": generator.normal(size=(4000, 5)), "y": generator.normal(size=(4000, 1))}


def test_rows_of_alike_parts_stay_on_their_workers(sample):
    assert plan_layout(sample, PARTS, [1000] * 4, [0, 1, 0, 1], 2).targets == [[0], [1], [0], [1]]


@pytest.mark.parametrize("case", ["sorted by target", "another spread", "one busy worker"])
def test_other_rows_are_dealt_to_all_workers(sample, case):
    if case == "sorted by target":
        sample["y"].sort(axis=0)
    sample["X"][:1000, 2] *= 1 + (case == "another spread")
    owners = [0, 0, 0, 1] if case == "one busy worker" else [0, 1, 0, 1]
    assert plan_layout(sample, PARTS, [1000] * 4, owners, 2).targets == [[0, 1]] * 4


@pytest.mark.parametrize(("n_rows", "n_lanes"), [(100, 2), (2_000_000, 5), (20_000_000, 16), (10**9, 114)])
def test_a_short_fit_is_not_spread_over_many_workers(n_rows, n_lanes):
    assert useful_lanes(Recipe(epochs=4, batch_size=512), n_rows) == n_lanes
