import numpy as np
import pytest
from scipy import signal

from densefit import Classifier, Regressor, load

SMALL = {"hidden": 8, "epochs": 10, "n_members": 5, "random_state": 0}


def series(memory, n_rows=1500):
    """A target whose noise keeps `memory` of the row before's."""
    generator = np.random.default_rng(0)
    X = generator.normal(size=(n_rows, 2))
    return X, X[:, 0] + signal.lfilter([1], [1, -memory], generator.normal(size=n_rows))


@pytest.mark.parametrize("are_classes", [False, True])
def test_only_ordered_rows_get_a_caution(are_classes):
    def caution(X, y, **settings):
        kind = Classifier if are_classes else Regressor
        return kind(**SMALL, **settings).fit(X, y > 0 if are_classes else y).scores_.caution

    X, y = series(0.8)
    assert "ordered=True" in caution(X, y)
    assert caution(X, y, ordered=True) is None
    assert caution(*series(0.0)) is None
    for order in (np.random.default_rng(0).permutation(len(y)), np.argsort(y)):
        assert caution(X[order], y[order]) is None


def test_the_caution_is_saved(tmp_path):
    Regressor(**SMALL).fit(*series(0.8)).save(tmp_path / "m.densefit")
    assert "not for the future" in load(tmp_path / "m.densefit").scores_.caution


def test_groups_that_were_kept_together_get_no_caution():
    X, y = series(0.0)
    groups = np.arange(len(y)) // 30
    y += np.random.default_rng(1).normal(0, 2, 50)[groups]
    assert Regressor(**SMALL).fit(X, y).scores_.caution
    assert Regressor(**SMALL).fit(X, y, groups=groups).scores_.caution is None


def test_ordered_intervals_cover_the_future_where_random_folds_do_not():
    X, y = series(0.0, 3000)
    y = X[:, 0] + (y - X[:, 0]) * np.where(np.arange(len(y)) < 1500, 0.3, 1.0)
    shares = [
        Regressor(ordered=ordered, **SMALL)
        .fit(X[:2000], y[:2000])
        .predict_dist(X[2000:])
        .covers(y[2000:])
        .mean()
        for ordered in (False, True)
    ]
    assert shares[0] < 0.8
    # The refit learns some of the larger noise that calibration has already allowed for, so it errs wide.
    assert 0.86 < shares[1] < 0.98
