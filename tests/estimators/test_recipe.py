import numpy as np
import pytest
from sklearn.base import clone

from densefit import Recipe, Regressor, load
from densefit.activations import Softplus
from densefit.estimators.recipe import CANDIDATES, candidates

X = np.random.default_rng(0).uniform(-1, 1, (400, 3))
Y = X[:, 0] + np.abs(X[:, 1])


@pytest.mark.parametrize("name", ["plain", *CANDIDATES])
def test_every_named_recipe_learns_and_is_read_back_from_a_file(name, tmp_path):
    model = Regressor(recipe=name, n_members=1, random_state=0).fit(X, Y)
    assert model.score(X, Y) > 0.9
    model.save(tmp_path / "m")
    assert load(tmp_path / "m").recipes_ == model.recipes_
    refitted = Regressor(recipe=model.recipes_[0], n_members=1, random_state=0).fit(X, Y)
    np.testing.assert_array_equal(refitted.predict(X), model.predict(X))


def test_overrides_reach_every_candidate():
    recipes = candidates({"dropout": 0.3, "epochs": 9}, hidden=5, epochs=7)
    assert len(recipes) == len(CANDIDATES)
    assert {(r.dropout, r.hidden, r.sized(100, 0.1).epochs) for r in recipes} == {(0.3, (5,), 7)}


def test_passes_over_rows_grow_no_faster_than_the_rows():
    epochs = [CANDIDATES["detailed"].sized(10**power).epochs for power in range(2, 9)]
    assert epochs == sorted(epochs, reverse=True)


@pytest.mark.parametrize(
    ("recipe", "words"),
    [
        ("best", "recipe must be"),
        ([], "recipe must be"),
        ({"depth": 3}, "no setting 'depth'"),
        ({"epochs": 0}, "epochs"),
        ({"hidden": 8.5}, "hidden"),
        ({"n_quantiles": 300}, "at most 255"),
        ({"gain": (0, 1, 1, 1)}, "gain"),
        ({"waves": 0.5}, "waves"),
        ({"learning_rate": -1}, "learning_rate"),
    ],
)
def test_a_bad_recipe_is_named(recipe, words):
    with pytest.raises(ValueError, match=words):
        Regressor(recipe=recipe).fit(X, Y)


@pytest.mark.parametrize("settings", [{"hidden": np.int64(5)}, {"recipe": Recipe(hidden=5)}])
def test_one_width_is_one_hidden_layer(settings):
    assert Regressor(epochs=1, n_members=1, **settings).fit(X, Y).members_[0].sizes[1:] == (5, 1)


def bent(z):
    return z + np.tanh(z)


@pytest.mark.parametrize("activation", [bent, Softplus(3), ("relu", bent)])
def test_activations_that_are_objects_are_read_back_and_fit_again(activation, tmp_path):
    quick = {"hidden": (4, 4), "epochs": 2, "n_members": 1, "random_state": 0}
    model = Regressor(recipe={"activation": activation}, **quick).fit(X, Y)
    model.save(tmp_path / "m")
    loaded = load(tmp_path / "m", [bent])
    assert model.recipes_[0].activation == loaded.recipes_[0].activation == activation
    np.testing.assert_array_equal(clone(loaded).fit(X, Y).predict(X), model.predict(X))
