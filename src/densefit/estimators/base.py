"""What `Regressor` and `Classifier` share: the steps of a fit, and scikit-learn's protocol."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from densefit import limits
from densefit.archive import write_archive
from densefit.arguments import check_count, check_range
from densefit.columns import Column, Encoder, count_rows
from densefit.distributions import Distribution
from densefit.engine.threads import usable_threads
from densefit.estimators import bagging, settings
from densefit.estimators.building import build_member
from densefit.estimators.checkpoint import Checkpoint, digest
from densefit.estimators.conclusion import conclude
from densefit.estimators.crew import Crew
from densefit.estimators.folds import Trial, latest_fold
from densefit.estimators.inputs import by_name_or_value, group_numbers, target_columns
from densefit.estimators.members import continue_members
from densefit.estimators.problem import Problem
from densefit.estimators.recipe import Recipe, candidates
from densefit.estimators.schema import Schema
from densefit.model import Model
from densefit.model.scores import Scores
from densefit.network import Network
from densefit.network.dataset import Dataset, as_weights
from densefit.network.initial import as_seed


class Estimator(BaseEstimator, ABC):
    """Fits a `Model`, which `model_` holds, and predicts with it.

    Attributes:
        oof_prediction_: For each training row, the mean or the probabilities from members that never saw
            it; NaN for rows that none held out. With `X_val`, it is for those rows. It is not saved.
        histories_: Each member's training and held-out losses. They are not saved.
    """

    categorical: Any
    ordered: bool
    recipe: Any
    hidden: Any
    epochs: int | None
    n_members: int | None
    time_limit: float | None
    dtype: Any
    n_jobs: int | None
    verbose: bool | None
    random_state: Any
    model_: Model

    @abstractmethod
    def _schema(self, X: Any, y: Any, weight: np.ndarray | None, not_features: list[Any]) -> Schema:
        """Learn the columns and the target from training rows."""

    @abstractmethod
    def _dataset(
        self, schema: Schema, X: Any, y: Any, weight: Any, suffix: str = "", **extras: Any
    ) -> Dataset:
        """Check and encode rows."""

    def _encoder(self, X: Any, not_features: list[Any]) -> Encoder:
        plain = not any(recipe.embed for recipe in candidates(self.recipe))
        return Encoder.fit(X, categorical=self.categorical, exclude=not_features, plain=plain)

    def _candidates(self, has_numbers: bool = True) -> list[Recipe]:
        return candidates(self.recipe, has_numbers, hidden=self.hidden, epochs=self.epochs)

    def _first_recipe(self, n_rows: int) -> Recipe:
        """For fits that run no trials."""
        return self._candidates()[0].sized(n_rows)

    def _n_members(self, n_rows: int) -> int:
        if self.n_members is not None:
            check_count("n_members", self.n_members)
            limits.MEMBERS.check(self.n_members)
        return self.n_members or (1 if self.recipe == "plain" else bagging.default_members(n_rows))

    def _problem(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, extras: dict[str, Any], **known: Any
    ) -> Problem:
        named = [value for value in (sample_weight, groups, *extras.values()) if isinstance(value, str)]
        weight, n_rows = _weights(sample_weight, X), count_rows(X)
        n_targets = len(target_columns(y)[0])
        if n_targets != n_rows:
            raise ValueError(f"X has {n_rows} rows, but y has {n_targets}")
        schema = self._schema(X, y, weight, named, **known)
        return Problem(self._dataset(schema, X, y, weight, **extras), schema)

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        X_val: Any,
        y_val: Any,
        groups: Any,
        checkpoint: Any,
        **extras: Any,
    ) -> Self:
        crew = self._crew(checkpoint)
        problem = self._problem(X, y, sample_weight, groups, extras)
        validation = self._validation(problem.schema, X_val, y_val, sample_weight, extras)
        groups = None if groups is None else group_numbers(by_name_or_value(groups, X), len(problem.data))
        if crew.checkpoint:
            crew.checkpoint.confirm_data(
                digest(problem.schema.fingerprint(), problem.data, validation, groups)
            )
        source, bag = self._train(problem, validation, groups, crew)
        self._conclude(problem, bag, source)
        return self

    def fit_files(
        self,
        source: Any,
        target: str | Sequence[str],
        *,
        sample_weight: str | None = None,
        groups: str | None = None,
        censored: str | None = None,
        drop: str | Sequence[str] = (),
        validation: Any = None,
        checkpoint: Any = None,
        client: Any = None,
    ) -> Self:
        """Train on table files of any size, in bounded memory. Rows with no target are left out.

        Args:
            source: A file, a folder or a glob of parts, or a `densefit.tables.TableReader`.
            target: The name of the column to predict, or a list of names.
            sample_weight: The name of a column. It is not a feature, nor are `groups` and `censored`.
            drop: The names of columns to ignore.
            validation: Files with the same columns, whose rows stop, score and calibrate the fit.
            checkpoint: A folder in which to keep progress. The same call resumes from it.
            client: A `dask.distributed.Client` whose workers read the files and train.
        """
        from densefit.estimators.large import fit_files

        per_row = {"sample_weight": sample_weight, "groups": groups, "censored": censored}
        fit_files(self, source, target, per_row, drop, validation, checkpoint, client)
        return self

    def _crew(self, folder: Any) -> Crew:
        if self.time_limit is not None:
            check_range("time_limit", self.time_limit)
        checkpoint = None if folder is None else Checkpoint(folder, self.get_params(deep=False))
        if checkpoint:
            checkpoint.recall("seed", as_seed(self.random_state))
        return Crew(self.n_jobs, self.time_limit, self.verbose, checkpoint)

    def _seed(self, crew: Crew) -> int:
        return crew.checkpoint.recall("seed", None) if crew.checkpoint else as_seed(self.random_state)

    def _validation(
        self, schema: Schema, X: Any, y: Any, weight: Any, extras: dict[str, Any]
    ) -> Dataset | None:
        if X is None and y is None:
            return None
        if X is None or y is None:
            raise ValueError("X_val and y_val must be given together")
        for name, value in extras.items():
            if value is not None and not isinstance(value, str):
                raise ValueError(f"with X_val, {name} must name a column that X and X_val both have")
        weight = _weights(weight, X) if isinstance(weight, str) else None
        return self._dataset(schema, X, y, weight, "_val", **extras)

    def _train(
        self, problem: Problem, validation: Dataset | None, groups: np.ndarray | None, crew: Crew
    ) -> tuple[str, bagging.Bag]:
        """Returns which rows were held out, as `Scores.source` names them, and the members."""
        rows, seed = problem.usable_rows, self._seed(crew)
        recipes = self._candidates(has_numbers=not problem.data.form.sparse and len(problem.curved) > 0)
        n_members = self._n_members(len(rows))
        if validation is not None:
            trial = Trial(rows, validation)
            return "validation", bagging.validated(problem, recipes, trial, n_members, seed, crew)
        if self.ordered:
            fold = latest_fold(rows)
            trial = Trial(fold.train, problem.data.subset(fold.held))
            return "latest", bagging.validated(problem, recipes, trial, n_members, seed, crew, rows)
        return "out-of-fold", bagging.cross_validated(problem, recipes, groups, n_members, seed, crew)

    def _conclude(self, problem: Problem, bag: bagging.Bag, source: str) -> None:
        """Calibrate and score. Nothing is set on the estimator until all of that has worked."""
        model = self._model(problem, [m.network for m in bag.members], [m.recipe for m in bag.members])
        self.__dict__.update(conclude(model, problem, bag, source, self.n_jobs))

    def _model(self, problem: Problem, members: list[Network], recipes: list[Recipe]) -> Model:
        notes = {
            "settings": {
                name: settings.to_notes(value) for name, value in self.get_params(deep=False).items()
            },
            "recipes": settings.to_notes(recipes),
            "constant": problem.constant.tolist(),
            "n_rows": len(problem.data),
        }
        schema = problem.schema
        return Model(schema.encoder, schema.target, members, schema.exposure, notes=notes)

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, extras: dict[str, Any], **known: Any) -> Self:
        if self.__sklearn_is_fitted__():
            model = self.model_
            data = self._dataset(Schema.of(model), X, y, _weights(sample_weight, X), **extras)
        else:
            problem = self._problem(X, y, sample_weight, None, extras, **known)
            data, model = problem.data, self._start(problem)
        continue_members(model, settings.from_notes(model.notes["recipes"]), data, self.n_jobs)
        self.model_ = model
        return self

    def _start(self, problem: Problem) -> Model:
        """An untrained model, from the first of many chunks."""
        if not problem.schema.encoder.features:
            raise ValueError(
                f"no column varies in the first chunk of {len(problem.data)} sample(s), which decides how "
                "columns are treated; start partial_fit with more rows"
            )
        rows, seed, recipe = problem.usable_rows, as_seed(self.random_state), self._first_recipe(10_000)
        seeds = range(seed, seed + (1 if self.n_members is None else self._n_members(0)))
        return self._model(
            problem, [build_member(problem, recipe, rows, s) for s in seeds], [recipe] * len(seeds)
        )

    @classmethod
    def around(cls, model: Model) -> Self:
        """The fitted estimator that holds `model`, with the arguments it was fitted with."""
        estimator = cls(
            **{name: settings.from_notes(value) for name, value in model.notes["settings"].items()}
        )
        estimator.model_ = model
        estimator.recipe = settings.recipes_from_notes(settings.to_notes(estimator.recipe), model)
        # What predict and partial_fit read may come from a file, so a fault in it is found now.
        usable_threads(estimator.n_jobs, 1)
        for recipe in estimator.recipes_:
            check_count("batch_size", recipe.batch_size)
            recipe.settings(1, continuing=True)
        return estimator

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    @property
    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self.model_

    @property
    def n_features_in_(self) -> int:
        return self._fitted.encoder.n_columns

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self._fitted.encoder.named:
            raise AttributeError("the table at fit had no column names")
        return np.array([column.name for column in self.columns_], object)

    @property
    def columns_(self) -> tuple[Column, ...]:
        """How each column is treated: its `name`, its `kind` and a `description`."""
        return self._fitted.encoder.columns

    @property
    def members_(self) -> list[Network]:
        """The networks whose predictions are averaged. They take encoded features."""
        return self._fitted.members

    @property
    def recipes_(self) -> list[Recipe]:
        """What each member was trained with, with every automatic choice filled in."""
        return settings.recipes_from_notes(self._fitted.notes["recipes"], self._fitted)

    @property
    def scores_(self) -> Scores:
        """Scores on rows that their predictors never saw, beside a constant's."""
        if "scores" not in self._fitted.notes:
            raise AttributeError("only fit holds out rows to score; partial_fit does not")
        return Scores(**self.model_.notes["scores"])

    def predict_dist(self, X: Any) -> Distribution:
        """Each row's distribution, with `mean`, `std`, `logpdf`, `cdf`, `ppf` and `sample`, in y's units."""
        return self._fitted.distribution(X, self.n_jobs)

    def input_gradient(self, X: Any) -> np.ndarray:
        """The derivative of the mean by each column, in its own units; zero for categories.

        It is shaped (n_rows, n_columns), or (n_rows, n_outputs, n_columns) for several targets or more
        than two classes. For two classes, the mean is the probability of the second.
        """
        gradient = self._fitted.input_gradient(X)
        return gradient[:, 0] if gradient.shape[1] == 1 else gradient

    def novelty(self, X: Any) -> np.ndarray:
        """Each row's distance from the training rows. Above 1 it is novel, and intervals may not hold."""
        return self._fitted.novelty(X)

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Export the whole model, with one input per column. It needs the extra `densefit[onnx]`."""
        from densefit.export import write_onnx

        write_onnx(self._fitted, path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to one file, which `densefit.load` opens. It holds no training rows."""
        write_archive(path, self._fitted.to_state())


def _weights(sample_weight: Any, X: Any) -> np.ndarray | None:
    return None if sample_weight is None else as_weights(by_name_or_value(sample_weight, X), count_rows(X))
