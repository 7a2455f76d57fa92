"""Predictive distributions: one per row and target, vectorised, in float64."""

from densefit.distributions.base import Distribution, UnavailableError
from densefit.distributions.combinations import Mixture, affine, pool

__all__ = ["Distribution", "Mixture", "UnavailableError", "affine", "pool"]
