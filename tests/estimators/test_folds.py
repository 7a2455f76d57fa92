import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from densefit.estimators.folds import random_folds


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.integers(16, 300), st.integers(2, 8), st.integers(0, 100))
def test_folds_share_out_rows_and_classes_evenly(n_rows, n_folds, seed):
    usable, classes = np.arange(1, 2 * n_rows, 2), np.random.default_rng(seed).integers(0, 3, 2 * n_rows)
    folds = random_folds(usable, n_folds, 2, classes, None, seed)
    assert sorted(np.concatenate([fold.held for fold in folds])) == usable.tolist()
    assert all(sorted([*fold.train, *fold.held]) == usable.tolist() for fold in folds)
    counts = np.array([np.bincount(classes[fold.held], minlength=3) for fold in folds])
    assert np.ptp(counts, axis=0).max() <= 1


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.integers(0, 12), min_size=2).filter(lambda groups: len(set(groups)) > 1))
def test_no_group_straddles_a_fold(groups):
    groups = np.array(groups)
    for train, held in random_folds(np.arange(len(groups)), 8, 5, None, groups, 0):
        assert min(len(train), len(held)) > 0
        assert not set(groups[train]) & set(groups[held])
