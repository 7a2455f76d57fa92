"""Distributions of labels and classes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy

from densefit.distributions.base import ClosedForm, Distribution


@dataclass(eq=False, repr=False)
class Bernoulli(ClosedForm):
    logit: np.ndarray

    @property
    def is_discrete(self) -> bool:
        return True

    @property
    def support(self) -> tuple[Any, Any]:
        return 0.0, 1.0

    def _mean(self) -> np.ndarray:
        return scipy.special.expit(self.logit)

    def _variance(self) -> np.ndarray:
        return self._mean() * scipy.special.expit(-self.logit)

    def _logpdf(self, y: np.ndarray) -> np.ndarray:
        return np.where((y < 0) | (y > 1), -np.inf, y * self.logit - np.logaddexp(self.logit, 0.0))

    def _cdf(self, y: np.ndarray) -> np.ndarray:
        return np.heaviside(y - 1, 1) * self._mean() + np.heaviside(y, 1) * scipy.special.expit(-self.logit)

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        return (q > scipy.special.expit(-self.logit)).astype(np.float64)


@dataclass(eq=False, repr=False)
class Categorical(Distribution):
    """`mean` gives each class's probability and `sample` class numbers. Classes have no order to rank by."""

    log_chances: np.ndarray

    @property
    def is_discrete(self) -> bool:
        return True

    @property
    def is_joint(self) -> bool:
        return True

    @property
    def support(self) -> tuple[Any, Any]:
        return 0.0, self.shape[-1] - 1.0

    def _paired(self, name: str, values: Any) -> tuple[Self, np.ndarray]:
        values, classes = np.asarray(values), np.arange(self.shape[-1])
        if name == "y" and values.shape != self.shape:
            labels = values if values.shape == (*self.shape[:-1], 1) else values[..., None]
            known = np.isin(labels, classes)
            if not known.all():
                raise ValueError(f"y must be class numbers from 0 to {classes[-1]}, got {labels[~known][0]}")
            values = labels == classes
        return super()._paired(name, values)

    def _mean(self) -> np.ndarray:
        return np.exp(self.log_chances)

    def _logpdf(self, y: np.ndarray) -> np.ndarray:
        return (y * self.log_chances).sum(axis=-1, keepdims=True)

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        self._lacks("quantiles")

    def _draw(self, generator: np.random.Generator) -> np.ndarray:
        return np.argmax(self.log_chances + generator.gumbel(size=self.shape), axis=-1, keepdims=True)

    def _pooled(self) -> Distribution:
        return Categorical(np.logaddexp.reduce(self.log_chances) - np.log(self.shape[0]))
