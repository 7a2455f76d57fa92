"""`DaskRegressor` and `DaskClassifier`."""

from functools import partial
from inspect import Signature, signature
from typing import Any, ClassVar, Self

import dask
import numpy as np
from distributed import default_client
from sklearn.base import clone
from sklearn.metrics import accuracy_score, r2_score

from densefit.dask.partitions import collect, map_rows, spread
from densefit.estimators import Classifier, Regressor
from densefit.estimators.base import Estimator
from densefit.estimators.large import fit_parts
from densefit.model import Quantities


class _OnCluster(Estimator):
    """Fits a local estimator on a cluster, and takes over what that learned."""

    _local: ClassVar[Any]

    client: Any

    def __init_subclass__(cls, **options: Any) -> None:
        """Take the local estimator's arguments and `client`, in a signature that scikit-learn can read."""
        super().__init_subclass__(**options)
        if "_local" not in vars(cls):
            return

        def __init__(self: Any, *arguments: Any, client: Any = None, **settings: Any) -> None:
            cls._local.__init__(self, *arguments, **settings)
            self.client = client

        own = [*signature(cls._local.__init__).parameters.values(), signature(__init__).parameters["client"]]
        vars(__init__)["__signature__"] = Signature(own)
        cls.__init__ = __init__  # type: ignore[method-assign]

    def __sklearn_clone__(self) -> Self:
        """A client is a connection, which clones share."""
        return type(self)(client=self.client, **clone(self._unfitted()).get_params(deep=False))

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "client": None}

    def to_local(self) -> Any:
        """The same model as an ordinary `Regressor` or `Classifier`, which needs no Dask."""
        local = self._unfitted()
        vars(local).update(_learned(self))
        return local

    def fit_files(self, source: Any, target: Any, *, client: Any = None, **options: Any) -> Self:
        """As for the local estimator, but on this one's cluster unless another is given."""
        local = self._unfitted().fit_files(source, target, client=client or self._client(), **options)
        self.__dict__.update(_learned(local))
        return self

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
        client, local = self._client(), self._unfitted()
        cluster, roles = spread(client, X, y, {"sample_weight": sample_weight, "groups": groups, **extras})
        X_val, y_val = collect(client, X_val, y_val)
        fit_parts(local, cluster, roles, X_val, y_val, checkpoint)
        self.__dict__.update(_learned(local))
        return self

    def _partial_fit(self, X: Any, y: Any, sample_weight: Any, extras: dict[str, Any], **known: Any) -> Self:
        raise TypeError("partial_fit runs on one machine; call it on the estimator that to_local() returns")

    def _unfitted(self) -> Any:
        return self._local(**{name: getattr(self, name) for name in self._local._get_param_names()})

    def _client(self) -> Any:
        try:
            return self.client or default_client()
        except ValueError:
            raise ValueError(
                "there is no Dask cluster; start a dask.distributed.Client, or give client="
            ) from None

    def _score(self, metric: Any, *columns: Any) -> float:
        is_lazy = any(map(dask.is_dask_collection, columns))
        y, predicted, weight = collect(self._client(), *columns) if is_lazy else columns
        return metric(y, predicted, sample_weight=weight)

    def _lazily(self, method: str, X: Any, tail: tuple[int, ...], dtype: Any = float, **options: Any) -> Any:
        """A Dask array for a Dask collection, and a NumPy array for a table in memory."""
        local = self._unfitted()
        local.model_ = self._fitted
        predict = partial(getattr(local, method), **options)
        return map_rows(predict, X, np.zeros((0, *tail), dtype)) if dask.is_dask_collection(X) else predict(X)


def _learned(estimator: Estimator) -> dict[str, Any]:
    return {name: value for name, value in vars(estimator).items() if name.endswith("_")}


class DaskRegressor(_OnCluster, Regressor):
    """A `Regressor` that fits and predicts on Dask DataFrames and arrays.

    It takes the arguments of `Regressor`, and `client`: a `dask.distributed.Client`, by default the current
    one. `n_jobs` limits the threads of each worker.
    """

    _local = Regressor

    def predict(self, X: Any) -> Any:
        """The mean, as a lazy Dask array."""
        target = self._fitted.target
        assert isinstance(target, Quantities)
        return self._lazily("predict", X, () if target.flat else (target.size,))

    def predict_quantiles(self, X: Any, levels: Any) -> Any:
        """As for `Regressor`, as a lazy Dask array."""
        return self._lazily("predict_quantiles", X, (*self._target_axis, *np.shape(levels)), levels=levels)

    def predict_interval(self, X: Any, coverage: float = 0.9) -> Any:
        """As for `Regressor`, as a lazy Dask array."""
        return self._lazily("predict_interval", X, (*self._target_axis, 2), coverage=coverage)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R². The targets and predictions are gathered in this process."""
        return self._score(r2_score, y, self.predict(X), sample_weight)

    @property
    def _target_axis(self) -> tuple[int, ...]:
        size = self._fitted.target.size
        return (size,) if size > 1 else ()


class DaskClassifier(_OnCluster, Classifier):
    """A `Classifier` that fits and predicts on Dask DataFrames and arrays.

    It takes the arguments of `Classifier`, and `client`: a `dask.distributed.Client`, by default the current
    one. `n_jobs` limits the threads of each worker.
    """

    _local = Classifier

    def predict(self, X: Any) -> Any:
        """The most likely class, as a lazy Dask array."""
        target = self._target
        return self._lazily("predict", X, (target.size,) * target.multilabel, target.classes.dtype)

    def predict_proba(self, X: Any) -> Any:
        """Probabilities, as a lazy Dask array."""
        return self._lazily("predict_proba", X, (len(self.classes_),))

    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`, as a lazy Dask array."""
        return self._lazily("predict_log_proba", X, (len(self.classes_),))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy. The targets and predictions are gathered in this process."""
        return self._score(accuracy_score, y, self.predict(X), sample_weight)

    def predict_set(self, X: Any, coverage: float = 0.9) -> Any:
        """As for `Classifier`, as a lazy Dask array."""
        return self._lazily("predict_set", X, (len(self.classes_),), bool, coverage=coverage)
