import numpy as np
import pandas as pd
import pytest
import scipy.sparse

from densefit import Classifier, Regressor

QUICK = {"hidden": 4, "epochs": 1, "n_members": 1, "random_state": 0}


def buildings(n_rows, seed):
    generator = np.random.default_rng(seed)
    wall, roof = generator.uniform(200, 400, n_rows), generator.uniform(100, 200, n_rows)
    kind = generator.choice(["flat", "house"], n_rows)
    return pd.DataFrame(
        {
            "wall": wall,
            "roof": roof,
            "surface": wall + 2 * roof,
            "kind": kind,
            "height": np.where(kind == "flat", 3.0, 7.0) + generator.normal(0, 0.2, n_rows),
            "price": generator.lognormal(0, 1, n_rows),
        }
    )


def fit(X, **settings):
    return Regressor(**QUICK, **settings).fit(X, np.arange(X.shape[0]) % 7)


@pytest.fixture(scope="module", params=["auto", "plain"])
def model(request):
    return fit(buildings(1500, 0), recipe=request.param)


ORDINARY = {"wall": 300.0, "roof": 150.0, "surface": 600.0, "kind": "flat", "height": 3.0, "price": 1.0}


def novelty(model, **changes):
    return model.novelty(pd.DataFrame([ORDINARY | changes]))[0]


def test_ordinary_rows_are_seldom_flagged(model):
    assert np.mean(model.novelty(buildings(5000, 1)) > 1) < 0.015
    assert novelty(model) < 1


@pytest.mark.parametrize(
    "change",
    [{"surface": 630.0}, {"height": 7.0}, {"kind": "boat"}, {"price": 1e4}, {"wall": 1e300}],
    ids=str,
)
def test_impossible_and_unseen_rows_are_flagged(model, change):
    assert 1 < novelty(model, **change) < np.inf


def test_gaps_in_training_are_ordinary_and_do_not_hide_a_relation():
    X, new = (buildings(1500, seed) for seed in (0, 1))
    for table in (X, new):
        table.loc[::10, "surface"] = np.nan
    model = fit(X)
    assert np.mean(model.novelty(new) > 1) < 0.015
    assert novelty(model, surface=630.0) > 1


def test_the_score_grows_with_distance(model):
    assert (np.diff([novelty(model, surface=600.0 + more) for more in (5, 20, 80, 400)]) > 0).all()


def test_the_hole_in_a_ring_is_novel():
    generator = np.random.default_rng(0)
    angle = generator.uniform(0, 2 * np.pi, 1000)
    X = np.c_[np.cos(angle), np.sin(angle)] + generator.normal(0, 0.03, (1000, 2))
    on_the_ring, centre = Classifier(**QUICK).fit(X, X[:, 0] > 0).novelty([[0.6, 0.8], [0, 0]])
    assert on_the_ring < 1 < centre


@pytest.mark.parametrize("shape", [(20, 3), (60, 300), (600, 300)])
def test_small_and_wide_tables_do_not_flag_their_own_kind(shape):
    X, new = np.random.default_rng(0).normal(size=(2, *shape))
    model = fit(X)
    assert np.mean(model.novelty(new) > 1) <= 0.1
    assert (model.novelty(new + 10) > 1).all()


def test_sparse_rows():
    X = scipy.sparse.random_array((2000, 500), density=0.02, rng=0, format="csr")
    model = fit(X[:1000])
    assert np.mean(model.novelty(X[1000:]) > 1) < 0.03
    assert np.mean(model.novelty(50 * X[1000:]) > 1) > 0.97


def test_rows_without_weight_are_not_familiar():
    X = np.r_[np.random.default_rng(0).normal(size=(200, 2)), np.full((20, 2), 30.0)]
    model = Regressor(**QUICK).fit(X, X[:, 0], sample_weight=X[:, 0] < 30)
    assert model.novelty(X[-1:]) > 1


def test_partial_fit_says_why_it_has_none():
    X = buildings(50, 0)
    with pytest.raises(ValueError, match="partial_fit"):
        Regressor(**QUICK).partial_fit(X, X["wall"]).novelty(X)
