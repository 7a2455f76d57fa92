"""Likelihoods that assume no shape: mixtures and quantiles."""

import functools
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from densefit.distributions import Distribution, Mixture
from densefit.distributions.normal import Normal
from densefit.distributions.quantiles import Quantiles
from densefit.formula import Array, softplus
from densefit.likelihoods import starts
from densefit.likelihoods.base import Heads, Layout, Likelihood, scale_of
from densefit.likelihoods.real import gaussian_loss, gaussian_start

MAX_COMPONENTS = 32
MAX_LEVELS = 101


@dataclass(frozen=True)
class GaussianMixture(Likelihood):
    """A mixture per target. Raw outputs are each component's means, then log sigmas, then weight logits."""

    n_components: int = 3

    scaling = "shift"

    def __post_init__(self) -> None:
        count = self.n_components
        if not isinstance(count, int | np.integer) or not 1 <= count <= MAX_COMPONENTS:
            raise ValueError(f"n_components must be a whole number from 1 to {MAX_COMPONENTS}, got {count!r}")
        object.__setattr__(self, "n_components", int(count))

    def layout(self, n_targets: int) -> Layout:
        return Layout(n_targets, 3 * self.n_components)

    def _components(self, heads: Heads) -> tuple[Heads, Heads, Heads]:
        """Means, log sigmas and log weights."""
        k = self.n_components
        log_total = functools.reduce(np.logaddexp, heads[2 * k :])
        return heads[:k], heads[k : 2 * k], [logit - log_total for logit in heads[2 * k :]]

    def loss(self, y: Array, *heads: Array) -> Array:
        terms = [
            log_weight - gaussian_loss(y - mean, log_sigma)
            for mean, log_sigma, log_weight in zip(*self._components(heads), strict=True)
        ]
        return -functools.reduce(np.logaddexp, terms)

    def mean(self, *heads: Array) -> Array:
        means, _, log_weights = self._components(heads)
        return sum(np.exp(log_weight) * mean for mean, log_weight in zip(means, log_weights, strict=True))

    def predictive(self, *heads: Array) -> Distribution:
        means, log_sigmas, log_weights = map(np.stack, self._components(heads))
        return Mixture(Normal(means, scale_of(log_sigmas)), np.exp(log_weights))

    def start(self, y: np.ndarray, weight: np.ndarray, exposure: np.ndarray | None, n_targets: int) -> Heads:
        k = self.n_components
        levels, (_, log_sigma) = (np.arange(k) + 0.5) / k, gaussian_start(y, weight)
        # Tied targets can share a quantile, and components that start alike stay alike.
        means = starts.quantiles(y, weight, levels) + 0.2 * (levels[:, None] - 0.5) * np.exp(log_sigma)
        return [*means, *[log_sigma - 0.5 * np.log(k)] * k, *[0.0] * k]


@dataclass(frozen=True)
class Quantile(Likelihood):
    """The pinball loss, summed over `levels`, which always include the median that `predict` gives.

    There is a raw output per level, in order: the median itself, and for the others the gap to the next
    quantile towards the median, before a softplus. So quantiles cannot cross.
    """

    levels: tuple[float, ...] = (0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99)

    scaling = "shift"

    def __post_init__(self) -> None:
        levels = np.union1d(np.asarray(self.levels, np.float64), [0.5])
        if not 2 <= len(levels) <= MAX_LEVELS or not 0 < levels[0] < levels[-1] < 1:
            raise ValueError(
                f"levels must be 1 to {MAX_LEVELS - 1} numbers between 0 and 1, besides the median; "
                f"got {self.levels!r}"
            )
        object.__setattr__(self, "levels", tuple(levels.tolist()))

    def layout(self, n_targets: int) -> Layout:
        return Layout(n_targets, len(self.levels))

    def _quantiles(self, heads: Heads) -> list[Array]:
        middle = self.levels.index(0.5)
        downwards = list(accumulate(heads[middle::-1], lambda above, gap: above - softplus(gap)))
        return [*downwards[:0:-1], *accumulate(heads[middle:], lambda below, gap: below + softplus(gap))]

    def loss(self, y: Array, *heads: Array) -> Array:
        pairs = zip(self.levels, self._quantiles(heads), strict=True)
        return sum((y - value) * np.where(y < value, level - 1, level) for level, value in pairs)

    def mean(self, *heads: Array) -> Array:
        return heads[self.levels.index(0.5)]

    def predictive(self, *heads: Array) -> Distribution:
        return Quantiles(np.stack(self._quantiles(heads)), self.levels)

    def start(self, y: np.ndarray, weight: np.ndarray, exposure: np.ndarray | None, n_targets: int) -> Heads:
        values, middle = starts.quantiles(y, weight, np.array(self.levels)), self.levels.index(0.5)
        gaps = np.maximum(np.diff(values, axis=0), 0.01 * np.exp(gaussian_start(y, weight)[1]))
        before_softplus = gaps + np.log(-np.expm1(-gaps))
        return [*before_softplus[:middle], values[middle], *before_softplus[middle:]]
