import numpy as np
import pytest
import scipy.stats

from densefit.engine.memory import Slot, Span, aligned_zeros
from densefit.engine.random import choose_rows


def shuffled(n_rows, key):
    order = aligned_zeros(n_rows, np.int32)
    choose_rows(
        order, Span(0, n_rows), Span(0, n_rows), np.array([key]), Span(0, n_rows), Slot(np.int32)
    ).run()
    return order


@pytest.mark.parametrize("n_rows", [1, 2, 17, 64, 65, 1000, 4097])
def test_a_shuffle_visits_every_row_once(n_rows):
    np.testing.assert_array_equal(np.sort(shuffled(n_rows, 7)), np.arange(n_rows))


@pytest.mark.parametrize("n_rows", [10, 100])
def test_any_row_is_as_likely_to_come_first(n_rows):
    firsts = [shuffled(n_rows, key)[0] for key in range(4000)]
    assert scipy.stats.chisquare(np.bincount(firsts, minlength=n_rows)).pvalue > 1e-4


def test_batches_of_a_sorted_table_vary_like_random_samples():
    is_late = shuffled(100_000, 3) >= 50_000
    assert is_late.reshape(-1, 100).mean(axis=1).std() == pytest.approx(0.05, rel=0.1)
