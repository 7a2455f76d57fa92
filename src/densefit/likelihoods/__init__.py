"""Likelihoods: how a network's raw outputs become a loss and a distribution."""

from densefit.likelihoods.base import Layout, Likelihood
from densefit.likelihoods.classes import Bernoulli, Categorical
from densefit.likelihoods.counts import Poisson
from densefit.likelihoods.real import AbsoluteError, Gaussian, SquaredError

LIKELIHOODS: dict[str, type[Likelihood]] = {
    "squared_error": SquaredError,
    "absolute_error": AbsoluteError,
    "gaussian": Gaussian,
    "bernoulli": Bernoulli,
    "categorical": Categorical,
    "poisson": Poisson,
}


def as_likelihood(choice: str | Likelihood) -> Likelihood:
    if isinstance(choice, str) and choice in LIKELIHOODS:
        return LIKELIHOODS[choice]()
    if not isinstance(choice, Likelihood):
        raise ValueError(
            f"likelihood must be a Likelihood or one of {', '.join(LIKELIHOODS)}; got {choice!r}"
        )
    return choice


__all__ = ["LIKELIHOODS", "Layout", "Likelihood", "as_likelihood"]
