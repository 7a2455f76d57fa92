"""`Classifier`."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags

from densefit.arguments import check_range
from densefit.estimators.base import Estimator
from densefit.estimators.inputs import target_columns
from densefit.estimators.schema import Schema
from densefit.likelihoods import Bernoulli, Categorical
from densefit.model import Classes
from densefit.network.architecture import precision_name
from densefit.network.dataset import Dataset


class Classifier(ClassifierMixin, Estimator):
    """An ensemble of networks that predicts calibrated probabilities of classes, or of several labels.

    Args:
        class_weight: "balanced", or a dict from class to weight. It multiplies the rows' weights, and so
            shifts the probabilities.
        categorical: Names or positions of columns that are categories. The others are guessed.
        ordered: Whether rows are in time order. If so, the latest fifth stops, scores and calibrates the
            fit, and the members are then trained again on all rows.
        recipe: "auto" chooses among tuned recipes by held-out loss. "plain" is one ordinary network on
            standardised, one-hot columns. A dict changes settings of "auto". A `Recipe`, a tuned
            recipe's name, or a list of those, takes the place of the tuned ones.
        hidden: Widths of the hidden layers, in place of the recipe's.
        epochs: Passes over the table, in place of the recipe's.
        n_members: How many networks are averaged. By default it depends on the table's size.
        time_limit: Seconds. Training hurries its schedule to end by then.
        dtype: "float32", "float64", or "bfloat16" for mixed-precision training.
        n_jobs: The most threads to use; by default, every core. It never changes the result.
        verbose: Whether to show progress. By default it shows on a terminal or in a notebook.
        random_state: Seeds the folds, starting weights, shuffling and dropout.
    """

    def __init__(
        self,
        *,
        class_weight: str | Mapping[Any, float] | None = None,
        categorical: Any = None,
        ordered: bool = False,
        recipe: Any = "auto",
        hidden: Any = None,
        epochs: int | None = None,
        n_members: int | None = None,
        time_limit: float | None = None,
        dtype: Any = "float32",
        n_jobs: int | None = None,
        verbose: bool | None = None,
        random_state: Any = None,
    ) -> None:
        self.class_weight = class_weight
        self.categorical, self.ordered = categorical, ordered
        self.recipe, self.hidden, self.epochs, self.n_members = recipe, hidden, epochs, n_members
        self.time_limit, self.dtype, self.n_jobs = time_limit, dtype, n_jobs
        self.verbose, self.random_state = verbose, random_state

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        X_val: Any = None,
        y_val: Any = None,
        *,
        groups: Any = None,
        checkpoint: Any = None,
    ) -> Self:
        """Train on a raw table. Per-row arguments but `y` may name a column of X, which is then no feature.

        Args:
            y: One column of classes, or a column for each label.
            X_val: With `y_val`, the rows that stop, score and calibrate the fit. All of X then trains.
            groups: Rows with the same value are never split between training and held-out rows.
            checkpoint: A folder in which to keep progress. The same call resumes from it.
        """
        return self._fit(X, y, sample_weight, X_val, y_val, groups, checkpoint)

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """One pass over a chunk at a small constant rate. The first chunk decides how columns are treated.

        Args:
            classes: Every class that any chunk will hold. The first call needs it.
        """
        if not self.__sklearn_is_fitted__():
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit")
            if self.class_weight == "balanced":
                raise ValueError('class_weight="balanced" needs the whole table; give partial_fit a dict')
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(f"classes={classes!r} differs from the model's classes {self.classes_!r}")
        return self._partial_fit(X, y, sample_weight, {}, classes=classes)

    def predict_proba(self, X: Any) -> np.ndarray:
        """A column for each of `classes_`, or for each label the probability that it applies."""
        return self._fitted.mean(X, self.n_jobs)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def predict(self, X: Any) -> np.ndarray:
        """The most likely class, or the more likely value of each label."""
        return self._target.most_likely(self.predict_proba(X))

    def predict_set(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Sets that hold the true class for about that share of rows or more, as booleans beside `classes_`.

        A set always holds what `predict` gives. With several labels, it holds all the true ones that often.
        """
        return self._fitted.prediction_sets(X, coverage, self.n_jobs)

    @property
    def _target(self) -> Classes:
        target = self._fitted.target
        assert isinstance(target, Classes)
        return target

    @property
    def classes_(self) -> np.ndarray:
        """The classes in sorted order, or the labels' column numbers."""
        return np.arange(self._target.size) if self._target.multilabel else self._target.classes

    def _schema(
        self, X: Any, y: Any, weight: np.ndarray | None, not_features: list[Any], classes: Any = None
    ) -> Schema:
        encoder = self._encoder(X, not_features)
        values, names = target_columns(y)
        target = Classes.of(values, names, classes, weight)
        likelihood = Bernoulli() if len(target.classes) == 2 else Categorical()
        return Schema(encoder, target, likelihood, None, precision_name(self.dtype))

    def _dataset(
        self, schema: Schema, X: Any, y: Any, weight: Any, suffix: str = "", **extras: Any
    ) -> Dataset:
        assert isinstance(schema.target, Classes)
        numbers = schema.target.encode(target_columns(y, f"y{suffix}", schema.target.names)[0])
        if self.class_weight is not None:
            by_row = self._class_weights(schema.target)[numbers].prod(axis=1, keepdims=True)
            weight = by_row if weight is None else weight * by_row
        return schema.dataset(X, numbers, weight, suffix=suffix)

    def _class_weights(self, target: Classes) -> np.ndarray:
        if target.multilabel:
            raise ValueError(
                "class_weight is for one column of classes; with several labels use sample_weight"
            )
        if self.class_weight == "balanced":
            return np.divide(1, target.shares, out=np.zeros_like(target.shares), where=target.shares > 0)
        if not isinstance(self.class_weight, Mapping):
            raise ValueError(f'class_weight must be "balanced" or a dict, got {self.class_weight!r}')
        classes = target.classes.tolist()
        for label, weight in self.class_weight.items():
            check_range(f"class_weight[{label!r}]", weight)
            # A fold may lack a class, so an extra key is wrong only beside a missing one.
            if label not in classes and not all(known in self.class_weight for known in classes):
                raise ValueError(
                    f"class_weight names {label!r}, which is not among the classes {classes[:20]}"
                )
        return np.array([self.class_weight.get(label, 1.0) for label in classes], float)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = tags.target_tags.multi_output = True
        return tags
