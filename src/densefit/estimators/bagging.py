"""From one table to an ensemble, and to predictions for rows that their predictors never saw."""

from functools import partial
from typing import NamedTuple

import numpy as np

from densefit.estimators.crew import Crew
from densefit.estimators.folds import Fold
from densefit.estimators.members import Member, train_member
from densefit.estimators.problem import Problem
from densefit.estimators.recipe import Recipe
from densefit.network.dataset import Dataset


class Part(NamedTuple):
    """Held-out rows, and the members that never saw them."""

    data: Dataset
    judges: list[Member]


class Bag(NamedTuple):
    members: list[Member]
    parts: list[Part]
    """Their rows are disjoint, and each has the same number of judges."""


def default_members(n_rows: int) -> int:
    return 6 if n_rows < 200_000 else 4 if n_rows < 1_000_000 else 2


def cross_validated(problem: Problem, recipes: list[Recipe], folds: list[Fold], seed: int, crew: Crew) -> Bag:
    """Each member holds out its own fold."""
    held = [problem.data.subset(fold.held) for fold in folds]
    with crew.expect(len(folds)):
        members = crew.run(
            [
                partial(train_member, problem, recipes[0], fold.train, held[k], seed + k)
                for k, fold in enumerate(folds)
            ]
        )
    distinct = {fold.held[0]: Part(held[k], [members[k]]) for k, fold in enumerate(folds)}
    return Bag(members, list(distinct.values()))


def validated(
    problem: Problem,
    recipes: list[Recipe],
    rows: np.ndarray,
    held: Dataset,
    n_members: int,
    seed: int,
    crew: Crew,
    refit_on: np.ndarray | None = None,
) -> Bag:
    """Every member holds out the same rows. With `refit_on`, each is then trained again on those rows."""
    with crew.expect(n_members * (1 if refit_on is None else 2)):
        members = crew.run(
            [partial(train_member, problem, recipes[0], rows, held, seed + k) for k in range(n_members)]
        )
        part = Part(held, members)
        if refit_on is not None:
            jobs = [
                partial(train_member, problem, m.recipe, refit_on, m.kept_epochs, seed + k)
                for k, m in enumerate(members)
            ]
            members = [
                new._replace(history=old.history) for new, old in zip(crew.run(jobs), members, strict=True)
            ]
    return Bag(members, [part])
