"""Likelihoods for counts."""

from dataclasses import dataclass

import numpy as np
import scipy

from densefit.formula import Array, bounded_exp
from densefit.likelihoods import starts
from densefit.likelihoods.base import Heads, Likelihood


@dataclass(frozen=True)
class Poisson(Likelihood):
    """Counts at a rate per unit of exposure. The raw output is the log rate."""

    extras = ("exposure",)
    cancels = True
    log_link = True
    support = "zero or more"

    def loss(self, y: Array, log_rate: Array, exposure: Array = 1.0) -> Array:
        log_mean = log_rate + np.log(np.maximum(exposure, 1e-30))
        return exposure * bounded_exp(log_rate) - y * log_mean + scipy.special.gammaln(y + 1)

    def mean(self, log_rate: Array) -> Array:
        return bounded_exp(log_rate)

    def supports(self, y: np.ndarray) -> np.ndarray:
        return y >= 0

    def start(self, y: np.ndarray, weight: np.ndarray, exposure: np.ndarray | None, n_targets: int) -> Heads:
        return [np.log(starts.rate(y, weight, exposure))]
