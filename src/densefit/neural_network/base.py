"""What the classifier and the regressor share: checking input, starting or continuing a fit, predicting."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from densefit.engine.threads import Team
from densefit.network.dataset import Dataset, prepare
from densefit.neural_network import lbfgs
from densefit.neural_network.layers import Layers
from densefit.neural_network.objective import Objective
from densefit.neural_network.options import Options
from densefit.neural_network.stochastic import Descent

_FLOATS = (np.float64, np.float32)
_FEATURES = {"accept_sparse": "csr", "dtype": _FLOATS}
_RECORD = ("loss_curve_", "best_loss_", "validation_scores_", "best_validation_score_")


def has_partial_fit(model: Options) -> bool:
    if model.solver == "lbfgs":
        raise AttributeError("partial_fit needs the solver 'sgd' or 'adam', got 'lbfgs'")
    return True


class BaseMLP(Options, BaseEstimator, ABC):
    coefs_: list[np.ndarray]
    intercepts_: list[np.ndarray]
    out_activation_: str
    n_outputs_: int
    n_iter_: int
    t_: int
    loss_: float
    loss_curve_: list[float]
    best_loss_: Any
    validation_scores_: Any
    best_validation_score_: Any
    _layers: Layers
    _rate: float
    _n_stalled: int

    @abstractmethod
    def _encode(self, y: np.ndarray, fresh: bool, incremental: bool, classes: Any) -> np.ndarray:
        """Targets as the network takes them. A fresh fit sets `n_outputs_` and `out_activation_`."""

    @abstractmethod
    def _scorer(self, y: np.ndarray, weight: np.ndarray | None) -> Callable[[np.ndarray], float]:
        """`score` for these encoded targets, as a function of the network's means."""

    def _strata(self, y: np.ndarray) -> np.ndarray | None:
        return None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on a table, from new weights unless `warm_start` is set."""
        return self._fit(X, y, sample_weight, incremental=False)

    def _fit(self, X: Any, y: Any, sample_weight: Any, incremental: bool, classes: Any = None) -> Self:
        self._check_options()
        if incremental and self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True")
        fresh = not ((incremental or self.warm_start) and hasattr(self, "coefs_"))
        if fresh:
            # A fit that fails must not leave old weights beside new classes or columns.
            for name in ("coefs_", "intercepts_", "_layers", "_rate", "_n_stalled", *_RECORD):
                self.__dict__.pop(name, None)
        X, y = self._checked_table(X, y, fresh)
        y = self._encode(y, fresh, incremental, classes)
        layers = self._new_layers(X) if fresh else self._loaded_layers()

        if sample_weight is not None and np.asarray(sample_weight).ndim == 0:
            sample_weight = np.full(len(y), sample_weight)
        data = prepare(layers.network.architecture, X, y, sample_weight)
        weight_unit = 1.0 if sample_weight is None else float(np.asarray(sample_weight, np.float64).mean())
        if self.solver == "lbfgs":
            self.n_iter_, self.loss_ = lbfgs.minimise(
                Objective(layers.network, data, self.alpha, weight_unit), self
            )
        else:
            self._start_descent(incremental)
            data, score = self._hold_out(data) if self.early_stopping else (data, None)
            descent = Descent(self, Objective(layers.network, data, self.alpha, weight_unit), score)
            descent.run(1 if incremental else self.max_iter, must_converge=not incremental)

        if incremental and not fresh:
            self.coefs_, self.intercepts_ = list(self.coefs_), list(self.intercepts_)
            layers.store(self.coefs_, self.intercepts_)
        else:
            self.coefs_, self.intercepts_ = layers.copies()
        return self

    def _is_plain(self, X: Any) -> bool:
        """Whether the network's own checks are enough. scikit-learn's take longer than a small batch."""
        return (
            type(X) is np.ndarray
            and X.dtype in _FLOATS
            and X.shape[1:] == (getattr(self, "n_features_in_", None),)
            and len(X) > 0
            and not hasattr(self, "feature_names_in_")
        )

    def _checked_table(self, X: Any, y: Any, fresh: bool) -> tuple[Any, np.ndarray]:
        if fresh or not (self._is_plain(X) and type(y) is np.ndarray and y.shape == (len(X),)):
            X, y = validate_data(self, X, y, reset=fresh, multi_output=True, **_FEATURES)
            y = y.toarray() if hasattr(y, "toarray") else y
        return X, column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y

    def _new_layers(self, X: Any) -> Layers:
        sizes = (X.shape[1], *self._hidden_widths(), self.n_outputs_)
        self._layers = Layers(sizes, self.activation, self.out_activation_, X.dtype)
        generator = check_random_state(self.random_state)
        self._layers.draw(generator)
        self._layers.network.state.seed = int(generator.randint(2**31 - 1))
        self.n_layers_, self.t_ = len(sizes), 0
        return self._layers

    def _loaded_layers(self, inputs: np.ndarray | slice = slice(None)) -> Layers:
        """The network of `coefs_` and `intercepts_` as they are now."""
        coefs = [np.asarray(array) for array in self.coefs_]
        if not coefs or any(array.ndim != 2 for array in coefs):
            raise ValueError(f"coefs_ must be a list of matrices, got shapes {[a.shape for a in coefs]}")
        sizes = (len(coefs[0]), *(array.shape[1] for array in coefs))
        dtype = np.dtype(np.float32 if all(array.dtype == np.float32 for array in coefs) else np.float64)
        form = sizes, self.activation, self.out_activation_, dtype
        layers = getattr(self, "_layers", None)
        if layers is None or layers.form != form:
            layers = self._layers = Layers(*form)
        layers.load(coefs, self.intercepts_, inputs)
        return layers

    def _start_descent(self, incremental: bool) -> None:
        """`fit` starts a new optimiser, while the record of epochs lasts as long as the weights."""
        if not incremental or not hasattr(self, "_rate"):
            self._rate = float(self.learning_rate_init)
            self._layers.network.state.restart()
        if not hasattr(self, "_n_stalled") or (self.best_loss_ is None) != self.early_stopping:
            self._n_stalled = 0
            self.t_, self.loss_curve_ = getattr(self, "t_", 0), getattr(self, "loss_curve_", [])
            self.best_loss_, self.validation_scores_, self.best_validation_score_ = (
                (None, [], -math.inf) if self.early_stopping else (math.inf, None, None)
            )

    def _hold_out(self, data: Dataset) -> tuple[Dataset, Callable[[Team], float]]:
        """Training rows, and a function that scores the others. A warm start holds out the same rows."""
        from sklearn.model_selection import train_test_split

        network = self._layers.network
        assert data.y is not None
        kept, held = train_test_split(
            np.arange(len(data)),
            test_size=self.validation_fraction,
            random_state=network.state.seed,
            stratify=self._strata(data.y),
        )
        if len(held) < 2:
            raise ValueError("The validation set is too small. Raise validation_fraction, or give more rows.")
        if data.weight is not None and not (data.weight[kept].any() and data.weight[held].any()):
            raise ValueError(
                "early stopping needs a non-zero sample_weight in both training and validation rows"
            )
        validation = data.subset(held)
        score = self._scorer(data.y[held], None if data.weight is None else data.weight[held, 0])
        return data.subset(kept), lambda team: score(network.evaluator.rows(validation, "mean", team))

    def _means(self, X: Any) -> np.ndarray:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if not self._is_plain(X):
            X = validate_data(self, X, reset=False, **_FEATURES)
        # A few sparse rows touch a sliver of a wide first layer, and should not pay for loading all of it.
        is_sliver = not isinstance(X, np.ndarray) and X.nnz < X.shape[1] // 4
        means = self._loaded_layers(X.indices if is_sliver else slice(None)).network.predict(X)
        return means.astype(np.promote_types(means.dtype, X.dtype), copy=False)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coefs_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
