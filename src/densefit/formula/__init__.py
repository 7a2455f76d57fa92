"""NumPy formulas as expression graphs: tracing, differentiation and evaluation."""

from densefit.formula.derivatives import differentiate
from densefit.formula.functions import Array, bounded_exp, detach, logsumexp, sigmoid, softplus
from densefit.formula.graph import Graph
from densefit.formula.tracing import Node, TraceError, symbols

__all__ = [
    "Array",
    "Graph",
    "Node",
    "TraceError",
    "bounded_exp",
    "detach",
    "differentiate",
    "logsumexp",
    "sigmoid",
    "softplus",
    "symbols",
]
