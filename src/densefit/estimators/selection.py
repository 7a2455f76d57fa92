"""Choosing the members' recipes and lengths from short trial runs."""

from functools import partial
from typing import NamedTuple

import numpy as np

from densefit.estimators.crew import Allowance, Crew
from densefit.estimators.folds import Trial
from densefit.estimators.judging import best_view, held_losses
from densefit.estimators.members import train_member
from densefit.estimators.problem import Problem
from densefit.estimators.recipe import Recipe
from densefit.network import DivergenceError

TRIAL_LENGTH = 0.5
_SHORTEST, _LONGEST = 1 / 8, 1.25
_HOPELESS = 10.0
"""A gap in mean loss, in standard deviations of the best recipe's losses."""
_DOUBT = 2.0
"""Standard errors are multiplied by this, since a trial's luck in training is not in its rows' spread."""
_BLOWN_UP = 1e15
"""No sound loss is this large, and its variance would drown the other recipes' in rounding."""


class _Outcome(NamedTuple):
    losses: np.ndarray
    best_at: float
    """The share of the run after which the held-out loss was lowest."""


def n_trial_runs(recipes: list[Recipe], trials: list[Trial]) -> int:
    nothing_to_choose = len(recipes) == 1 and recipes[0].epochs
    return 0 if nothing_to_choose else len(recipes) * len(trials)


def choose(
    problem: Problem, recipes: list[Recipe], trials: list[Trial], n_members: int, seed: int, crew: Crew
) -> list[Recipe]:
    """A recipe for each member, longest first. Recipes get members by their chances of being best."""
    n_rows = len(problem.usable_rows)
    if not n_trial_runs(recipes, trials):
        return [recipes[0].sized(n_rows)] * n_members
    outcomes = crew.run(
        [
            partial(_try, problem, recipe.sized(n_rows, TRIAL_LENGTH), trial, seed + k)
            for recipe in recipes
            for k, trial in enumerate(trials)
        ]
    )
    by_recipe = [outcomes[first : first + len(trials)] for first in range(0, len(outcomes), len(trials))]
    losses = np.array([np.concatenate([outcome.losses for outcome in each]) for each in by_recipe])
    sized = [
        recipe.sized(n_rows, length_for(float(np.mean([outcome.best_at for outcome in each]))))
        for recipe, each in zip(recipes, by_recipe, strict=True)
    ]
    chosen = [sized[k] for k in apportion(chances_of_best(losses), n_members)]
    return sorted(chosen, key=lambda recipe: -(recipe.epochs or 0))


def _try(problem: Problem, recipe: Recipe, trial: Trial, seed: int, allowance: Allowance) -> _Outcome:
    """A trial that diverges, or has no time left, rules out its recipe."""
    assert recipe.epochs
    failed = _Outcome(np.full(len(trial.held), np.inf), 1.0)
    if allowance.deadline and allowance.deadline.stop <= allowance.deadline.start:
        return failed
    try:
        member = train_member(problem, recipe, trial.train, trial.held, seed, allowance, is_trial=True)
    except DivergenceError:
        return failed
    losses = best_view(held_losses(member.network, trial.held, allowance.n_threads))
    return _Outcome(losses, member.kept_epochs / recipe.epochs)


def length_for(best_at: float) -> float:
    """Noisy tables peak early and do as well on a short schedule. Clean ones improve until the end."""
    return float(np.clip(2 * best_at**1.3, _SHORTEST, _LONGEST))


def chances_of_best(losses: np.ndarray) -> np.ndarray:
    """For losses shaped (n_recipes, n_rows), each recipe's chance of having the lowest mean on new rows.

    If every recipe has blown up, the first is taken.
    """
    n_recipes, sound = len(losses), np.flatnonzero((np.abs(losses) < _BLOWN_UP).all(axis=1))
    if not len(sound):
        return np.eye(n_recipes)[0]
    # One enormous loss widens a recipe's standard error as much as its mean, and would leave it a chance.
    means = losses[sound].mean(axis=1)
    best = losses[sound[means.argmin()]]
    sound = sound[means <= means.min() + _HOPELESS * best.std()]
    losses = losses[sound]
    covariance = np.atleast_2d(np.cov(losses - losses[0], bias=True)) * _DOUBT**2 / losses.shape[1]
    draws = np.random.default_rng(0).multivariate_normal(
        losses.mean(axis=1), covariance, 2000, check_valid="ignore"
    )
    return np.bincount(sound[draws.argmin(axis=1)], minlength=n_recipes) / len(draws)


def apportion(shares: np.ndarray, n_seats: int) -> np.ndarray:
    """The party of each seat, by Sainte-Lague's rule."""
    quotients = shares[:, None] / (np.arange(n_seats) + 0.5)
    return np.argsort(-quotients, axis=None, kind="stable")[:n_seats] // n_seats
