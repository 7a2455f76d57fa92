"""The steps of a fit on a large table. One machine and a cluster differ only in where the rows lie."""

from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from sklearn.base import clone, is_classifier

from densefit.estimators import bagging
from densefit.estimators.building import build_member
from densefit.estimators.checkpoint import digest
from densefit.estimators.crew import Crew
from densefit.estimators.large.encoding import (
    Encoding,
    Rows,
    as_dataset,
    join,
    rows_of,
    take,
    with_unit_weights,
)
from densefit.estimators.large.holdout import Holdout
from densefit.estimators.large.parts import Roles, naming_rows
from densefit.estimators.large.rounds import Round, Store, train_in_rounds
from densefit.estimators.large.survey import Survey
from densefit.estimators.members import Member, Run
from densefit.estimators.problem import Problem
from densefit.estimators.recipe import Recipe
from densefit.estimators.schema import Schema
from densefit.likelihoods import as_likelihood
from densefit.model import Classes
from densefit.network import Network
from densefit.network.architecture import precision_name
from densefit.network.dataset import Dataset, as_weights

if TYPE_CHECKING:
    from densefit.estimators.base import Estimator


class Site(Protocol):
    """Where a table is read and its encoded rows are kept."""

    is_cluster: bool

    def survey(self, has_classes: bool, crew: Crew) -> Survey: ...

    def store(self, encoding: Encoding, survey: Survey, crew: Crew) -> AbstractContextManager[Store]: ...


def fit_parts(
    estimator: "Estimator", site: Site, roles: Roles, X_val: Any, y_val: Any, checkpoint: Any
) -> None:
    """Fit `estimator` on the table at `site`. The validation rows are in memory."""
    crew = estimator._crew(checkpoint)
    _check_settings(estimator)
    survey = site.survey(is_classifier(estimator), crew)
    if not survey.n_rows:
        raise ValueError(f"the table has no rows with a value for {', '.join(map(repr, roles.targets))}")
    named, rows = roles.named, survey.rows
    if survey.rate == 1 and not site.is_cluster:
        extras = {name: named[name] for name in named.keys() & {"censored"}}
        y, weight, groups = roles.target(rows.y), named.get("sample_weight"), named.get("groups")
        with naming_rows(rows.ids):
            estimator._fit(rows.X, y, weight, X_val, y_val, groups, checkpoint, **extras)
    else:
        _Fit(estimator, site, roles, survey, crew).run(X_val, y_val)
    estimator.model_.notes["n_without_target"] = survey.n_skipped


def _check_settings(estimator: "Estimator") -> None:
    """A bad setting should not cost a pass over the table."""
    estimator._candidates(), estimator._n_members(1), precision_name(estimator.dtype)
    if likelihood := getattr(estimator, "likelihood", None):
        as_likelihood(likelihood)


class _Fit:
    def __init__(self, estimator: "Estimator", site: Site, roles: Roles, survey: Survey, crew: Crew) -> None:
        self.estimator, self.site, self.roles, self.survey, self.crew = estimator, site, roles, survey, crew
        self.seed = estimator._seed(crew)
        # A row of the sample stands for many rows of the table, and a witness for itself alone.
        self.stands_for = np.where(survey.in_sample(survey.rows), 1.0, survey.rate)[:, None]
        self.schema = self._schema()

    def run(self, X_val: Any, y_val: Any) -> None:
        estimator, survey, named = self.estimator, self.survey, self.roles.named
        extras = {name: named.get(name, values) for name, values in survey.rows.per_row.items()}
        weight, _ = extras.pop("sample_weight", None), extras.pop("groups", None)
        validation = estimator._validation(self.schema, X_val, y_val, weight, extras)
        refits = estimator.ordered and validation is None
        everything = Holdout(self.seed)
        holdout = everything if validation else Holdout.plan(survey, estimator.ordered, self.seed)
        encoding = Encoding(
            clone(estimator), self.schema, survey.largest_weight, holdout, bool(self.crew.checkpoint)
        )
        with self.site.store(encoding, survey, self.crew) as store:
            problem = self._sample(encoding, store)
            held = validation or self._held_rows(store, problem.data.labels)
            if self.crew.checkpoint:
                fingerprint = digest(self.schema.fingerprint(), store.tally.fingerprint, held)
                self.crew.checkpoint.confirm_data(fingerprint)
            n_rows = store.tally.n_rows
            recipe, n_members = estimator._first_recipe(n_rows), estimator._n_members(n_rows)
            members = self._train(problem, store, recipe, [held] * n_members, "members", 1 + refits)
            parts = [bagging.Part(held, members)]
            if not refits:
                source = "validation" if validation else "out-of-fold"
                return self._conclude(problem, store, bagging.Bag(members, parts), source)
        encoding = replace(encoding, holdout=everything)
        with self.site.store(encoding, survey, self.crew) as store:
            problem = self._sample(encoding, store)
            again = self._train(problem, store, recipe, [m.kept_epochs for m in members], "refit", 1)
            members = [new._replace(history=old.history) for new, old in zip(again, members, strict=True)]
            self._conclude(problem, store, bagging.Bag(members, parts), "latest")

    def _schema(self) -> Schema:
        survey, rows = self.survey, self.survey.rows
        weight = self.stands_for * np.reshape(rows.per_row.get("sample_weight", 1.0), (-1, 1))
        with naming_rows(rows.ids):
            schema = self.estimator._schema(
                rows.X, self.roles.target(rows.y), as_weights(weight, len(rows)), [*self.roles.named.values()]
            )
        if not survey.class_weights:
            return schema
        assert isinstance(schema.target, Classes)
        numbers = schema.target.encode(np.array(list(survey.class_weights), rows.y.dtype))[:, 0]
        totals = np.bincount(numbers, list(survey.class_weights.values()))
        return replace(schema, target=replace(schema.target, shares=totals / totals.sum()))

    def _sample(self, encoding: Encoding, store: Store) -> Problem:
        """Some training rows, which stand in for all when members are built and the fit is summarised."""
        data = encoding.encode(self.survey.rows, self.stands_for)
        assert data.weight is not None
        rows = np.flatnonzero(encoding.holdout.masks(self.survey.rows)[0] & (data.weight[:, 0] > 0))
        if not (len(rows) and store.tally.n_rows):
            raise ValueError("too few rows have a weight to hold some out and train on the rest")
        return Problem(as_dataset(with_unit_weights(take(rows_of(data), rows)), data.labels), self.schema)

    def _held_rows(self, store: Store, labels: bool) -> Dataset:
        if not store.tally.held:
            raise ValueError("too few rows have a weight to hold some out; give validation rows")
        store.tally.held = [join(store.tally.held)]
        return as_dataset(with_unit_weights(store.tally.held[0]), labels)

    def _train(
        self, problem: Problem, store: Store, recipe: Recipe, held: list[Any], name: str, n_turns: int
    ) -> list[Member]:
        """A member for each of `held`, in one of the `n_turns` turns that are left in this fit."""
        crew, tally, limit = self.crew, store.tally, self.estimator.time_limit
        runs = [
            Run(build_member(problem, recipe, problem.usable_rows, self.seed + k), recipe, each)
            for k, each in enumerate(held)
        ]
        settings = recipe.settings(tally.n_rows)
        first = Round([], settings, (0, 0), None, problem.data.labels, tally.weight / tally.n_rows)
        # Reading cannot be cut short, and must not leave the members untrained.
        seconds = None if limit is None else max((crew.seconds_left or 0) / n_turns, limit / 4)
        slot = crew.checkpoint.slot(name) if crew.checkpoint else None
        with crew.expect(1):
            train_in_rounds(runs, store, first, crew, seconds, slot)
        return [run.member(settings, crew.n_threads) for run in runs]

    def _conclude(self, problem: Problem, store: Store, bag: bagging.Bag, source: str) -> None:
        if self.schema.likelihood.log_link and "censored" not in problem.data.extras:
            problem = _with_whole_totals(problem, store, [member.network for member in bag.members])
        self.estimator._conclude(problem, bag, source)
        self.estimator.model_.notes["n_rows"] = self.survey.n_rows


def _with_whole_totals(sample: Problem, store: Store, networks: list[Network]) -> Problem:
    """Scale the sample's targets so that its actual total is to its predicted one as the table's is.

    Calibration makes those totals agree, and where events are rare a sample's own total is mostly chance.
    """
    rows, totals = rows_of(sample.data), partial(_totals, networks)
    actual, predicted = np.sum([*store.map(totals), *map(totals, store.tally.held)], axis=0)
    own_actual, own_predicted = totals(rows)
    divisor = predicted * own_actual
    factor = np.divide(actual * own_predicted, divisor, out=np.ones_like(actual), where=divisor > 0)
    return Problem(replace(sample.data, y=(rows["y"] * factor).astype(rows["y"].dtype)), sample.schema)


def _totals(networks: list[Network], rows: Rows) -> Any:
    """Each target's weighted total, actual and predicted."""
    data, weight = as_dataset(rows, False), rows.get("weight", 1.0)
    rates = np.mean([network.evaluator.rows(data, "mean") for network in networks], axis=0)
    return np.sum([rows["y"] * weight, rates * rows.get("exposure", 1.0) * weight], 1, np.float64)
