"""Likelihoods: how a network's raw outputs become a loss and a distribution."""

from densefit.likelihoods.base import Layout, Likelihood
from densefit.likelihoods.classes import Bernoulli, Categorical
from densefit.likelihoods.counts import NegativeBinomial, Poisson, ZeroInflatedPoisson
from densefit.likelihoods.flexible import GaussianMixture, Quantile
from densefit.likelihoods.multivariate import MultivariateGaussian
from densefit.likelihoods.positive import Beta, Gamma, LogNormal, Tweedie
from densefit.likelihoods.real import AbsoluteError, Gaussian, Laplace, SquaredError, StudentT

LIKELIHOODS: dict[str, type[Likelihood]] = {
    "squared_error": SquaredError,
    "absolute_error": AbsoluteError,
    "gaussian": Gaussian,
    "bernoulli": Bernoulli,
    "categorical": Categorical,
    "poisson": Poisson,
    "multivariate_gaussian": MultivariateGaussian,
    "negative_binomial": NegativeBinomial,
    "zero_inflated_poisson": ZeroInflatedPoisson,
    "gamma": Gamma,
    "lognormal": LogNormal,
    "tweedie": Tweedie,
    "beta": Beta,
    "laplace": Laplace,
    "student_t": StudentT,
    "gaussian_mixture": GaussianMixture,
    "quantile": Quantile,
}


def as_likelihood(choice: str | Likelihood) -> Likelihood:
    if isinstance(choice, str) and choice in LIKELIHOODS:
        return LIKELIHOODS[choice]()
    if not isinstance(choice, Likelihood):
        raise ValueError(
            f"likelihood must be a Likelihood or one of {', '.join(LIKELIHOODS)}; got {choice!r}"
        )
    return choice


__all__ = [
    "LIKELIHOODS",
    "AbsoluteError",
    "Bernoulli",
    "Beta",
    "Categorical",
    "Gamma",
    "Gaussian",
    "GaussianMixture",
    "Laplace",
    "Layout",
    "Likelihood",
    "LogNormal",
    "MultivariateGaussian",
    "NegativeBinomial",
    "Poisson",
    "Quantile",
    "SquaredError",
    "StudentT",
    "Tweedie",
    "ZeroInflatedPoisson",
    "as_likelihood",
]
