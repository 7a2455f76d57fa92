"""Likelihoods for labels and classes."""

from dataclasses import dataclass

import numpy as np

from densefit.formula import Array, logsumexp, sigmoid, softplus
from densefit.likelihoods.base import Likelihood


@dataclass(frozen=True)
class Bernoulli(Likelihood):
    """Binary cross-entropy, from one logit per label."""

    support = "between 0 and 1"

    def loss(self, y: Array, logit: Array) -> Array:
        return softplus(logit) - y * logit

    def mean(self, logit: Array) -> Array:
        return sigmoid(logit)

    def supports(self, y: np.ndarray) -> np.ndarray:
        return (y >= 0) & (y <= 1)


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

    def supports(self, y: np.ndarray) -> np.ndarray:
        return (y >= 0) & (np.abs(y.sum(axis=1, keepdims=True) - 1) < 1e-3)
