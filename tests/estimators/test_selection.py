import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import norm

from densefit import Classifier, Recipe, Regressor
from densefit.estimators import selection
from densefit.estimators.crew import Crew
from densefit.network import DivergenceError


def test_chances_of_two_recipes_follow_the_paired_difference():
    generator = np.random.default_rng(0)
    shared, difference = 100 * generator.exponential(size=400), generator.normal(0.1, 1, 400)
    chances = selection.chances_of_best(np.array([shared, shared + difference]))
    standard_error = selection._DOUBT * difference.std() / 20
    assert chances[0] == pytest.approx(norm.cdf(difference.mean() / standard_error), abs=0.03)


def test_a_recipe_whose_loss_is_not_finite_has_no_chance():
    losses = np.array([[1.0, np.nan, 1.0, 1.0], [2.0, 3.0, 2.0, 3.0], [np.inf, 0.0, 0.0, 0.0]])
    assert selection.chances_of_best(losses).tolist() == [0, 1, 0]


def test_one_enormous_loss_wins_no_chance():
    losses = np.random.default_rng(0).exponential(size=500) + np.array([[0.1], [0.0]])
    losses[0, 0] = 1e6
    assert selection.chances_of_best(losses).tolist() == [0, 1]


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.integers(0, 5), min_size=1, max_size=6).filter(any))
def test_shares_that_are_whole_seats_get_exactly_those(seats):
    parties = selection.apportion(np.array(seats) / sum(seats), sum(seats))
    assert np.bincount(parties, minlength=len(seats)).tolist() == seats


def test_a_recipe_that_cannot_learn_gets_no_member():
    X = np.random.default_rng(0).normal(size=(600, 2))
    linear, deep = Recipe(hidden=(), n_quantiles=0), Recipe(hidden=(16, 16))
    model = Regressor(recipe=[linear, deep], n_members=3, random_state=0).fit(X, X[:, 0] * X[:, 1])
    assert [recipe.hidden for recipe in model.recipes_] == [(16, 16)] * 3


def test_a_noisy_table_trains_for_less_time_than_a_clean_one():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(2000, 4))
    clean = np.sin(2 * X[:, 0]) * X[:, 1]

    def epochs(y):
        return Regressor(recipe="smooth", n_members=2, random_state=0).fit(X, y).recipes_[0].epochs

    assert epochs(clean) > 2 * epochs(clean + 5 * generator.normal(size=2000))


def test_thresholds_are_found_to_the_nearest_value():
    generator = np.random.default_rng(0)
    X = generator.integers(0, 400, (6000, 5))
    y = (X[:, 0] > 371) & (X[:, 1] < 203) | (X[:, 2] == 17)
    model = Classifier(n_members=4, random_state=0).fit(X[:3000], y[:3000])
    assert np.mean(model.predict(X[3000:]) != y[3000:]) < 0.005


def test_a_blown_up_recipe_does_not_disturb_the_choice_among_the_others():
    losses = np.array([[1e200, 1.0, 1.0, 1.0], [2.0, 3.0, 2.0, 3.0], [1.0, 2.0, 1.0, 2.0]])
    assert selection.chances_of_best(losses).tolist() == [0, 0, 1]


def test_a_diverging_trial_rules_out_its_recipe_only():
    X = np.random.default_rng(0).normal(size=(200, 2))
    wild, sound = Recipe(learning_rate=1e12), Recipe()
    model = Regressor(recipe=[wild, sound], n_members=2, random_state=0).fit(X, X[:, 0])
    assert {recipe.learning_rate for recipe in model.recipes_} == {sound.learning_rate}
    with pytest.raises(DivergenceError, match="learning rate 1e"):
        Regressor(recipe=[wild, wild], n_members=2, random_state=0).fit(X, X[:, 0])


def test_no_trial_starts_after_the_time_limit(monkeypatch):
    monkeypatch.delattr(selection, "train_member")
    X = np.random.default_rng(0).normal(size=(200, 2))
    recipes = [Recipe(hidden=(4,)), Recipe(hidden=(8,))]
    model = Regressor(recipe=recipes, n_members=2, time_limit=0).fit(X, X[:, 0])
    assert [recipe.hidden for recipe in model.recipes_] == [(4,)] * 2


@pytest.mark.parametrize("ordered", [False, True])
def test_progress_reaches_its_end_though_runs_stop_early(ordered, monkeypatch):
    shares = []
    monkeypatch.setattr(Crew, "__exit__", lambda crew, *_: shares.append(crew._bar.n / crew._bar.total))
    noise = np.random.default_rng(0).normal(size=(200, 3))
    Regressor(verbose=True, ordered=ordered, n_members=2, random_state=0).fit(noise[:, :2], noise[:, 2])
    assert shares == [pytest.approx(1)]
