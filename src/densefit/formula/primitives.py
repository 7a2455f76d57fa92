"""The operations that a graph can hold, each with its NumPy value and its derivative."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy

Partial = Callable[..., Any]


class Primitive(NamedTuple):
    """`partials[i](adjoint, result, *arguments)` is the adjoint of argument `i`; None means zero."""

    value: Callable[..., Any]
    partials: tuple[Partial | None, ...] = ()


def _special(name: str) -> Callable[[Any], Any]:
    # scipy.special is slow to import, and most formulas never need it.
    return lambda x: getattr(scipy.special, name)(x)


_expit, _digamma, _erfcx = _special("expit"), _special("psi"), _special("erfcx")


def _if(condition: Any, adjoint: Any) -> Any:
    return np.where(condition, adjoint, 0.0)


def _unless(condition: Any, adjoint: Any) -> Any:
    return np.where(condition, 0.0, adjoint)


def _normal_hazard(x: Any) -> Any:
    """pdf(x) / cdf(x), in a form that neither underflows nor cancels in the left tail."""
    return math.sqrt(2 / math.pi) / _erfcx(-x * math.sqrt(0.5))


COMPARISONS = ("less", "less_equal", "equal", "not_equal")
LOGICAL = ("logical_and", "logical_or", "logical_not")
REDUCTIONS = ("sum", "max")

PRIMITIVES: dict[str, Primitive] = {
    "add": Primitive(np.add, (lambda g, *_: g, lambda g, *_: g)),
    "subtract": Primitive(np.subtract, (lambda g, *_: g, lambda g, *_: -g)),
    "multiply": Primitive(np.multiply, (lambda g, r, a, b: g * b, lambda g, r, a, b: g * a)),
    "divide": Primitive(np.divide, (lambda g, r, a, b: g / b, lambda g, r, a, b: -g * r / b)),
    "negative": Primitive(np.negative, (lambda g, *_: -g,)),
    "absolute": Primitive(np.absolute, (lambda g, r, x: g * np.sign(x),)),
    "sqrt": Primitive(np.sqrt, (lambda g, r, x: 0.5 * g / r,)),
    # A tie goes to the second argument, where tracing puts a constant: ReLU's slope at 0 is 0.
    "maximum": Primitive(
        np.maximum, (lambda g, r, a, b: _if(a > b, g), lambda g, r, a, b: _unless(a > b, g))
    ),
    "minimum": Primitive(
        np.minimum, (lambda g, r, a, b: _if(a < b, g), lambda g, r, a, b: _unless(a < b, g))
    ),
    "where": Primitive(np.where, (None, lambda g, r, c, *_: _if(c, g), lambda g, r, c, *_: _unless(c, g))),
    "exp": Primitive(np.exp, (lambda g, r, x: g * r,)),
    "expm1": Primitive(np.expm1, (lambda g, r, x: g * (r + 1),)),
    "log": Primitive(np.log, (lambda g, r, x: g / x,)),
    "log1p": Primitive(np.log1p, (lambda g, r, x: g / (1 + x),)),
    "tanh": Primitive(np.tanh, (lambda g, r, x: g * (1 - r * r),)),
    "sin": Primitive(np.sin, (lambda g, r, x: g * np.cos(x),)),
    "cos": Primitive(np.cos, (lambda g, r, x: -g * np.sin(x),)),
    "expit": Primitive(_expit, (lambda g, r, x: g * (r - r * r),)),
    "logaddexp": Primitive(
        np.logaddexp, (lambda g, r, a, b: g * _expit(a - b), lambda g, r, a, b: g * _expit(b - a))
    ),
    "erfcx": Primitive(_erfcx, (lambda g, r, x: g * (2 * x * r - 2 / math.sqrt(math.pi)),)),
    "ndtr": Primitive(_special("ndtr"), (lambda g, r, x: g * np.exp(-0.5 * x * x) / math.sqrt(2 * math.pi),)),
    "log_ndtr": Primitive(_special("log_ndtr"), (lambda g, r, x: g * _normal_hazard(x),)),
    "gammaln": Primitive(_special("gammaln"), (lambda g, r, x: g * _digamma(x),)),
    "psi": Primitive(_digamma),
    "floor": Primitive(np.floor, (None,)),
    "rint": Primitive(np.rint, (None,)),
    "detach": Primitive(lambda x: x, (None,)),
    "sum": Primitive(lambda x: np.sum(x, axis=-1, keepdims=True), (lambda g, *_: g,)),
    "max": Primitive(lambda x: np.max(x, axis=-1, keepdims=True), (lambda g, r, x: _if(x == r, g),)),
    **{name: Primitive(getattr(np, name), (None, None)) for name in COMPARISONS + LOGICAL},
}
