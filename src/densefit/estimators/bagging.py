"""From one table to an ensemble, and to predictions for rows that their predictors never saw."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from densefit.estimators.crew import Allowance, Crew
from densefit.estimators.folds import Trial, random_folds
from densefit.estimators.members import Member, train_member
from densefit.estimators.problem import Problem
from densefit.estimators.recipe import Recipe
from densefit.estimators.selection import choose, n_trial_runs
from densefit.network.dataset import Dataset

_LEAST_FOLDS, _TRIAL_FOLDS = 5, 4
_JUDGING_TABLE_ROWS = 4500


class Part(NamedTuple):
    """Held-out rows, and the members that never saw them."""

    data: Dataset
    judges: list[Member]


class Bag(NamedTuple):
    members: list[Member]
    parts: list[Part]
    """Their rows are disjoint, and each has the same number of judges."""


def default_members(n_rows: int) -> int:
    return 8 if n_rows < 200_000 else 4 if n_rows < 1_000_000 else 2


def cross_validated(
    problem: Problem, recipes: list[Recipe], groups: np.ndarray | None, n_members: int, seed: int, crew: Crew
) -> Bag:
    """Each member holds out its own fold."""

    def split(count: int, least_folds: int, seed: int) -> list[Trial]:
        folds = random_folds(problem.usable_rows, count, least_folds, problem.strata, groups, seed)
        return [Trial(fold.train, problem.data.subset(fold.held)) for fold in folds]

    # One fold of a small table has too few rows to tell recipes apart, and all folds of a tiny one do too.
    n_rows = len(problem.usable_rows)
    n_trials = math.ceil(min(_JUDGING_TABLE_ROWS / max(n_rows, 1), n_rows / 60, n_members / 2, _TRIAL_FOLDS))
    trials = split(max(n_trials, 1), _TRIAL_FOLDS, seed + 1)
    folds = split(n_members, _LEAST_FOLDS, seed)
    with crew.expect(n_trial_runs(recipes, trials) + n_members):
        chosen = choose(problem, recipes, trials, n_members, seed, crew)
        members = crew.run(_jobs(problem, chosen, folds, seed))
    # With fewer rows or groups than members, folds repeat. Any held-out row names its fold.
    distinct = {}
    for (_, held), member in zip(folds, members, strict=True):
        assert held.rows is not None
        distinct[held.rows[0]] = Part(held, [member])
    return Bag(members, list(distinct.values()))


def validated(
    problem: Problem,
    recipes: list[Recipe],
    trial: Trial,
    n_members: int,
    seed: int,
    crew: Crew,
    refit_on: np.ndarray | None = None,
) -> Bag:
    """Every member holds out the same rows. With `refit_on`, each is then trained again on those rows."""
    with crew.expect(n_trial_runs(recipes, [trial]) + n_members * (1 if refit_on is None else 2)):
        chosen = choose(problem, recipes, [trial], n_members, seed + n_members, crew)
        members = crew.run(_jobs(problem, chosen, [trial] * n_members, seed))
        part = Part(trial.held, members)
        if refit_on is not None:
            again = crew.run(_jobs(problem, chosen, [(refit_on, m.kept_epochs) for m in members], seed))
            members = [new._replace(history=old.history) for new, old in zip(again, members, strict=True)]
    return Bag(members, [part])


def _jobs(
    problem: Problem, recipes: list[Recipe], splits: Sequence[tuple[np.ndarray, Dataset | int]], seed: int
) -> list[Callable[[Allowance], Member]]:
    return [
        partial(train_member, problem, recipe, rows, held, seed + k)
        for k, (recipe, (rows, held)) in enumerate(zip(recipes, splits, strict=True))
    ]
