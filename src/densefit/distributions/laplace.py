"""The Laplace distribution."""

from dataclasses import dataclass

import numpy as np

from densefit.distributions.base import ClosedForm


@dataclass(eq=False, repr=False)
class Laplace(ClosedForm):
    """Written out because SciPy's log density underflows for an outlier some 750 scales away."""

    location: np.ndarray
    scale: np.ndarray

    def _mean(self) -> np.ndarray:
        return self.location

    def _variance(self) -> np.ndarray:
        return 2 * self.scale**2

    def _logpdf(self, y: np.ndarray) -> np.ndarray:
        return -np.abs(y - self.location) / self.scale - np.log(2 * self.scale)

    def _cdf(self, y: np.ndarray) -> np.ndarray:
        tail = 0.5 * np.exp(-np.abs(y - self.location) / self.scale)
        return np.where(y < self.location, tail, 1 - tail)

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        return self.location - self.scale * np.sign(q - 0.5) * np.log(2 * np.minimum(q, 1 - q))
