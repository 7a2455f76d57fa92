"""What members train on where that differs from the likelihood itself."""

from dataclasses import dataclass, replace

import numpy as np

from densefit.formula import Array, detach
from densefit.likelihoods import Gaussian, Likelihood
from densefit.network.dataset import Dataset


@dataclass(frozen=True)
class MeanFirst(Gaussian):
    """Squared error for the mean, and the Gaussian likelihood for sigma. Its value is the squared error.

    Under the plain likelihood, rows with a large sigma stop teaching the mean. Sigma's part is weighted by
    the variance, so that it is in the squared error's units and never crowds that out of the hidden layers.
    """

    def loss(self, y: Array, mean: Array, log_sigma: Array, censored: Array = None) -> Array:
        variance = detach(np.exp(2 * np.clip(log_sigma, -10.0, 1.0)))
        spread = variance * super().loss(y, detach(mean), log_sigma)
        return (y - mean) ** 2 + (spread - detach(spread))


def with_objective(data: Dataset, likelihood: Likelihood) -> Dataset:
    return replace(data, objective=MeanFirst()) if type(likelihood) is Gaussian and not data.extras else data
