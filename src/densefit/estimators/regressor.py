"""`Regressor`."""

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from densefit.columns.tables import open_table
from densefit.distributions import Distribution
from densefit.estimators.base import Estimator
from densefit.estimators.inputs import target_columns
from densefit.estimators.schema import Schema
from densefit.likelihoods import LIKELIHOODS, Likelihood, as_likelihood
from densefit.model import Model, Quantities
from densefit.network.architecture import precision_name
from densefit.network.dataset import Dataset, as_numbers


class Regressor(RegressorMixin, Estimator):
    """An ensemble of networks that predicts a distribution for one or more numeric targets.

    Args:
        likelihood: A name or a `Likelihood`. By default "gaussian", or "poisson" given an exposure.
        exposure: The column of X that each row's rate is multiplied by. It is not a feature.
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

    Attributes:
        oof_dist_: The calibrated distribution of the held-out rows, in row order, from members that never
            saw them; None if the likelihood has no distribution. It is not saved.
    """

    oof_dist_: Distribution | None

    def __init__(
        self,
        likelihood: str | Likelihood | None = None,
        *,
        exposure: str | int | None = None,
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
        self.likelihood, self.exposure = likelihood, exposure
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
        censored: Any = None,
        checkpoint: Any = None,
    ) -> Self:
        """Train on a raw table. Per-row arguments but `y` may name a column of X, which is then no feature.

        Args:
            X_val: With `y_val`, the rows that stop, score and calibrate the fit. All of X then trains.
            groups: Rows with the same value are never split between training and held-out rows.
            censored: True where the real target is known only to be at least `y`.
            checkpoint: A folder in which to keep progress. The same call resumes from it.
        """
        return self._fit(X, y, sample_weight, X_val, y_val, groups, checkpoint, censored=censored)

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, *, censored: Any = None) -> Self:
        """One pass over a chunk at a small constant rate. The first chunk decides how columns are treated."""
        return self._partial_fit(X, y, sample_weight, {"censored": censored})

    def predict(self, X: Any) -> np.ndarray:
        """The mean, shaped like y."""
        return self._fitted.mean(X, self.n_jobs)

    def predict_quantiles(self, X: Any, levels: Any) -> np.ndarray:
        """Shaped (n_rows, n_levels), or (n_rows, n_targets, n_levels) for several targets."""
        blocks = self._fitted.distribution_blocks(X, self.n_jobs)
        return np.concatenate([block.quantiles(levels) for block in blocks])

    def predict_interval(self, X: Any, coverage: float = 0.9) -> np.ndarray:
        """Central intervals, shaped (n_rows, 2), or (n_rows, n_targets, 2) with coverage per target."""
        blocks = self._fitted.distribution_blocks(X, self.n_jobs)
        return np.concatenate([block.interval(coverage) for block in blocks])

    @property
    def likelihood_(self) -> Likelihood:
        """The likelihood in use."""
        model = self._fitted
        assert isinstance(model.target, Quantities)
        return model.likelihood.in_units(1 / model.target.scale)

    @classmethod
    def around(cls, model: Model) -> Self:
        estimator = super().around(model)
        if estimator.likelihood not in (None, *LIKELIHOODS):
            estimator.likelihood = estimator.likelihood_
        return estimator

    def _schema(self, X: Any, y: Any, weight: np.ndarray | None, not_features: list[Any]) -> Schema:
        default = "gaussian" if self.exposure is None else "poisson"
        likelihood = as_likelihood(default if self.likelihood is None else self.likelihood)
        if likelihood.takes_labels:
            raise ValueError("the categorical likelihood is for classes; use Classifier")
        if self.exposure is not None and np.ndim(self.exposure):
            raise ValueError(
                "exposure must be the name or position of a column of X, so that it follows rows"
            )
        position = None if self.exposure is None else open_table(X).locate(self.exposure)[0]
        encoder = self._encoder(X, not_features if position is None else [*not_features, position])
        values, names = target_columns(y)
        numbers = _as_quantities(values, names, likelihood)
        target = Quantities.of(numbers, names, values.ndim == 1, likelihood.scaling, weight)
        return Schema(
            encoder, target, likelihood.in_units(target.scale), position, precision_name(self.dtype)
        )

    def _dataset(
        self, schema: Schema, X: Any, y: Any, weight: Any, suffix: str = "", **extras: Any
    ) -> Dataset:
        values, names = target_columns(y, f"y{suffix}", schema.target.names)
        numbers = _as_quantities(values, names, schema.likelihood)
        return schema.dataset(X, schema.target.encode(numbers), weight, suffix=suffix, **extras)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _as_quantities(values: np.ndarray, names: list[str], likelihood: Likelihood) -> np.ndarray:
    try:
        numbers = as_numbers("y", values, np.float64).reshape(len(values), -1)
    except ValueError as error:
        raise ValueError(f"{error}. For classes, use Classifier") from None
    supported = f"{likelihood.support} for {type(likelihood).__name__}"
    for allowed, expectation in (
        (np.isfinite, "finite, with no NaN or infinity"),
        (likelihood.supports, supported),
    ):
        for row, column in np.argwhere(~np.broadcast_to(allowed(numbers), numbers.shape))[:1]:
            raise ValueError(
                f"the target {names[column]!r} must be {expectation}; row {row} is {numbers[row, column]:g}"
            )
    return numbers
