"""Any family of scipy.stats as a predictive distribution."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from densefit.distributions.base import ClosedForm


@dataclass(eq=False, repr=False)
class SciPyFamily(ClosedForm):
    """A family such as `scipy.stats.gamma`, and its parameters by name."""

    family: Any
    parameters: dict[str, np.ndarray]

    @classmethod
    def of(cls, frozen: Any, shape: tuple[int, ...]) -> "SciPyFamily":
        if not hasattr(frozen, "dist"):
            raise TypeError(f"expected a frozen distribution such as scipy.stats.norm(0, 1), got {frozen!r}")
        names = [*(frozen.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
        given = {"loc": 0.0, **dict(zip(names, frozen.args, strict=False)), **frozen.kwds}
        return cls(frozen.dist, {name: np.broadcast_to(value, shape) for name, value in given.items()})

    @property
    def shape(self) -> tuple[int, ...]:
        return next(iter(self.parameters.values())).shape

    @property
    def is_discrete(self) -> bool:
        return isinstance(self.family, scipy.stats.rv_discrete)

    @property
    def support(self) -> tuple[Any, Any]:
        low, high = self.family.support(**self.parameters)
        return np.min(np.asarray(low, float), initial=np.inf), np.max(
            np.asarray(high, float), initial=-np.inf
        )

    def _mean(self) -> np.ndarray:
        return self.family.mean(**self.parameters)

    def _variance(self) -> np.ndarray:
        return self.family.var(**self.parameters)

    def _logpdf(self, y: np.ndarray) -> np.ndarray:
        return (self.family.logpmf if self.is_discrete else self.family.logpdf)(y, **self.parameters)

    def _cdf(self, y: np.ndarray) -> np.ndarray:
        return self.family.cdf(y, **self.parameters)

    def _ppf(self, q: np.ndarray) -> np.ndarray:
        return self.family.ppf(q, **self.parameters)

    def _draw(self, generator: np.random.Generator) -> np.ndarray:
        return self.family.rvs(size=self.shape, random_state=generator, **self.parameters).astype(np.float64)
