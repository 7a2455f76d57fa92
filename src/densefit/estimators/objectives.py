"""What members train on where that differs from the likelihood itself."""

from dataclasses import dataclass, replace

from densefit.formula import Array, detach
from densefit.likelihoods import Gaussian, Likelihood
from densefit.network.dataset import Dataset


@dataclass(frozen=True)
class MeanFirst(Gaussian):
    """Squared error for the mean, and the Gaussian likelihood for sigma. Its value is the squared error.

    Under the plain likelihood, rows with a large sigma stop teaching the mean.
    """

    trunk_heads = 1

    def loss(self, y: Array, mean: Array, log_sigma: Array, censored: Array = None) -> Array:
        spread = super().loss(y, detach(mean), log_sigma)
        return (y - mean) ** 2 + (spread - detach(spread))


def with_objective(data: Dataset, likelihood: Likelihood) -> Dataset:
    return replace(data, objective=MeanFirst()) if type(likelihood) is Gaussian and not data.extras else data
