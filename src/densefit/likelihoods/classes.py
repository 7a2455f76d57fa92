"""Likelihoods for labels and classes."""

from dataclasses import dataclass

import numpy as np

from densefit.distributions import Distribution, classes
from densefit.formula import Array, logsumexp, sigmoid, softplus
from densefit.likelihoods import starts
from densefit.likelihoods.base import Heads, Likelihood


@dataclass(frozen=True)
class Bernoulli(Likelihood):
    """Binary cross-entropy, from one logit per label."""

    support = "between 0 and 1"

    def loss(self, y: Array, logit: Array) -> Array:
        return softplus(logit) - y * logit

    def mean(self, logit: Array) -> Array:
        return sigmoid(logit)

    def predictive(self, logit: Array) -> Distribution:
        return classes.Bernoulli(logit)

    def supports(self, y: np.ndarray) -> np.ndarray:
        return (y >= 0) & (y <= 1)

    def start(self, y: np.ndarray, weight: np.ndarray, exposure: np.ndarray | None, n_targets: int) -> Heads:
        return [starts.logit(starts.average(y, weight))]


@dataclass(frozen=True)
class Categorical(Likelihood):
    """Cross-entropy, from one logit per class. Targets are class numbers or one-hot rows."""

    takes_labels = True
    support = "class numbers, or rows of probabilities that sum to 1"

    def loss(self, y: Array, logits: Array) -> Array:
        return y * (logsumexp(logits) - logits)

    def mean(self, logits: Array) -> Array:
        shifted = np.exp(logits - np.max(logits, axis=-1, keepdims=True))
        return shifted / np.sum(shifted, axis=-1, keepdims=True)

    def predictive(self, logits: Array) -> Distribution:
        return classes.Categorical(logits - logsumexp(logits))

    def supports(self, y: np.ndarray) -> np.ndarray:
        return (y >= 0) & (np.abs(y.sum(axis=1, keepdims=True) - 1) < 1e-3)

    def start(self, y: np.ndarray, weight: np.ndarray, exposure: np.ndarray | None, n_targets: int) -> Heads:
        if y.shape[1] == n_targets:
            return [starts.safe_log(starts.average(y, weight))]
        totals = np.bincount(y[:, 0].astype(np.intp), weight[:, 0], n_targets)
        return [starts.safe_log(totals / totals.sum())]
