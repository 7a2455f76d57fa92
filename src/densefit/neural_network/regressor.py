"""The regressor, for squared error or Poisson deviance."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.metaestimators import available_if

from densefit.neural_network.base import BaseMLP, has_partial_fit
from densefit.neural_network.options import check_choice


@dataclass(repr=False, eq=False)
class _Loss:
    """As the last base class, it makes `loss` the first parameter."""

    loss: str = "squared_error"


@dataclass(repr=False, eq=False)
class MLPRegressor(RegressorMixin, BaseMLP, _Loss):
    """A multilayer perceptron for one or several numeric targets.

    Parameters, methods and fitted attributes are those of `sklearn.neural_network.MLPRegressor`.
    """

    @available_if(has_partial_fit)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one epoch on these rows."""
        return self._fit(X, y, sample_weight, incremental=True)

    def predict(self, X: Any) -> np.ndarray:
        """Predictions shaped (n_rows,), or (n_rows, n_targets) for several targets."""
        means = self._means(X)
        return means[:, 0] if means.shape[1] == 1 else means

    def _check_options(self) -> None:
        check_choice("loss", self.loss, ("squared_error", "poisson"))
        super()._check_options()

    def _encode(self, y: np.ndarray, fresh: bool, incremental: bool, classes: Any) -> np.ndarray:
        if fresh:
            self.n_outputs_ = 1 if y.ndim == 1 else y.shape[1]
        self.out_activation_ = "exp" if self.loss == "poisson" else "identity"
        return y

    def _scorer(self, y: np.ndarray, weight: np.ndarray | None) -> Callable[[np.ndarray], float]:
        """R², averaged over targets. `r2_score` checks its input for longer than a small epoch takes."""
        y = y.astype(np.float64)

        def mean_squared_error(means: np.ndarray) -> np.ndarray:
            return np.average((y - means) ** 2, axis=0, weights=weight)

        variance = mean_squared_error(np.average(y, axis=0, weights=weight))

        def score(means: np.ndarray) -> float:
            with np.errstate(all="ignore"):
                error = mean_squared_error(means)
                return float(np.where(variance > 0, 1 - error / variance, error == 0).mean())

        return score
