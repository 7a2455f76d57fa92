"""The classifier: labels to targets, and probabilities back to labels."""

import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import unique_labels

from densefit.neural_network.base import BaseMLP, has_partial_fit


class MLPClassifier(ClassifierMixin, BaseMLP):
    """A multilayer perceptron for binary, multiclass or multilabel targets, trained on the log loss.

    Parameters, methods and fitted attributes are those of `sklearn.neural_network.MLPClassifier`.
    """

    classes_: np.ndarray

    @available_if(has_partial_fit)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train for one epoch on these rows. The first call needs `classes`: every label that may come."""
        return self._fit(X, y, sample_weight, incremental=True, classes=classes)

    def predict(self, X: Any) -> np.ndarray:
        """The most probable class of each row, or for multilabel targets a 0 or 1 per label."""
        choices = self._choose(self._means(X))
        return choices if self._is_multilabel() else self.classes_.take(choices[:, 0], mode="clip")

    def predict_proba(self, X: Any) -> np.ndarray:
        """Probabilities shaped (n_rows, n_classes), in the order of `classes_`."""
        means = self._means(X)
        return np.concatenate([1 - means, means], axis=1) if means.shape[1] == 1 else means

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The logarithm of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _is_multilabel(self) -> bool:
        return self.out_activation_ == "logistic" and self.n_outputs_ > 1

    def _choose(self, means: np.ndarray) -> np.ndarray:
        if self.out_activation_ == "softmax":
            return means.argmax(axis=1, keepdims=True)
        return (means > 0.5).astype(int)

    def _encode(self, y: np.ndarray, fresh: bool, incremental: bool, classes: Any) -> np.ndarray:
        if fresh or not hasattr(self, "classes_"):
            if incremental and classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            self.classes_ = unique_labels(classes if incremental else y)
            self.n_outputs_ = len(self.classes_) if y.ndim == 2 or len(self.classes_) > 2 else 1
            self.out_activation_ = "softmax" if y.ndim == 1 and self.n_outputs_ > 1 else "logistic"
        elif not incremental and not np.array_equal(found := unique_labels(y), self.classes_):
            raise ValueError(
                "warm_start can only be used where `y` has the same classes as in the previous call to fit. "
                f"Previously got {self.classes_}, `y` has {found}"
            )
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(f"classes must be as on the first call, {self.classes_}; got {classes}")

        if (y.ndim == 2) != self._is_multilabel():
            expected = "a column for each label" if self._is_multilabel() else "one column of classes"
            raise ValueError(f"y must have {expected}, as it had before; got shape {y.shape}")
        if y.ndim == 2:
            return y
        numbers = self.classes_.searchsorted(y)
        unknown = self.classes_.take(numbers, mode="clip") != y
        if unknown.any():
            raise ValueError(
                f"`y` has classes not in `self.classes_`, {self.classes_}: {np.unique(y[unknown])}"
            )
        return numbers

    def _strata(self, y: np.ndarray) -> np.ndarray | None:
        if self.out_activation_ == "logistic":
            # As text, so that a class of one row gets the error that scikit-learn's MLP gives.
            return None if self._is_multilabel() else np.where(y[:, 0], "True", "False")
        # Classes too rare or too many to appear on both sides must not stop the fit.
        counts = np.unique(y, return_counts=True)[1]
        n_held = math.ceil(self.validation_fraction * len(y))
        return y[:, 0] if counts.min() > 1 and min(n_held, len(y) - n_held) >= len(counts) else None

    def _scorer(self, y: np.ndarray, weight: np.ndarray | None) -> Callable[[np.ndarray], float]:
        return lambda means: float(np.average((self._choose(means) == y).all(axis=1), weights=weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
