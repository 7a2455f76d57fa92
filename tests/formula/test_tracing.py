import math

import numpy as np
import pytest
from scipy import special

from densefit.formula import Graph, TraceError, symbols

UNARY = [np.sign, np.reciprocal, np.exp2, np.log2, np.log10, np.sinh, np.cosh, np.arcsinh, np.fabs]
UNARY += [special.erf, special.erfc, special.log_expit]
BINARY = [np.power, np.hypot, np.greater, np.greater_equal, special.xlogy, special.betaln]
OTHERS = [
    lambda x: x**-1.5,
    lambda x: x**0.3,
    lambda x: np.clip(x, 0.5, 2),
    lambda x: x.min(axis=-1, keepdims=True),
]


@pytest.mark.parametrize(("function", "arity"), [(f, 1) for f in UNARY + OTHERS] + [(f, 2) for f in BINARY])
def test_composite_operations_keep_their_numpy_value(function, arity):
    x = np.random.default_rng(0).uniform(0.1, 3, (arity, 20, 3))
    (found,) = Graph.of([function(*symbols([True] * arity))]).evaluate(*x)
    np.testing.assert_allclose(found, function(*x), rtol=1e-10, atol=1e-14)


@pytest.mark.parametrize(
    ("formula", "named"),
    [
        (lambda x: max(x, 0), "np.maximum"),
        (math.exp, "math module"),
        (np.arctan, "arctan"),
        (np.sort, "sort"),
        (special.j0, "j0"),
        (np.asarray, "asarray"),
        (lambda x: x[0], "indexing"),
        (lambda x: x.cumsum(), "cumsum"),
        (lambda x: np.sum(x, axis=0), "axis 0"),
        (lambda x: x * np.ones(3), "single numbers"),
    ],
)
def test_an_untraceable_operation_is_named(formula, named):
    with pytest.raises(TraceError, match=named):
        formula(*symbols([True]))
