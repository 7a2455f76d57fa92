import numpy as np
import pytest

from densefit.formula import Graph, differentiate, symbols
from densefit.formula.primitives import PRIMITIVES, REDUCTIONS
from densefit.formula.tracing import apply

ELEMENTWISE = [name for name in PRIMITIVES if name not in REDUCTIONS]
POSITIVE_ONLY = ("sqrt", "log", "log1p", "gammaln", "psi")


def traced(name):
    arity = 1 if name == "logical_not" else len(PRIMITIVES[name].partials) or 1
    inputs = symbols([False] * arity)
    return inputs, apply(name, *inputs)


def arguments(name, count, smallest, largest):
    generator = np.random.default_rng(0)
    sizes = np.exp(generator.uniform(np.log(smallest), np.log(largest), (count, 500)))
    return sizes if name in POSITIVE_ONLY else sizes * generator.choice([-1, 1], sizes.shape)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-12)])
@pytest.mark.parametrize("name", ELEMENTWISE)
def test_compiled_value_matches_numpy(compiled, name, dtype, tolerance):
    inputs, result = traced(name)
    largest = 1e7 if name in (*POSITIVE_ONLY, "tanh", "expit", "logaddexp", "log_ndtr") else 8
    x = arguments(name, len(inputs), 1e-6, largest).astype(dtype)
    if name.startswith(("logical", "where", "less", "equal", "not_equal")):
        x = np.rint(x)
    (found,) = compiled(Graph.of([result]), dtype, *x)
    # These have roots away from 0, or tails that vanish, where only the absolute error is small.
    absolute = name in ("gammaln", "psi", "sin", "cos", "logaddexp", "log_ndtr", "expit")
    expected = PRIMITIVES[name].value(*x.astype(np.float64))
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=0.2 * tolerance * absolute)


@pytest.mark.parametrize(
    "name", [name for name in ELEMENTWISE if any(PRIMITIVES[name].partials) and name != "detach"]
)
def test_derivative_matches_finite_differences(name):
    inputs, result = traced(name)
    x, value = arguments(name, len(inputs), 0.05, 4), PRIMITIVES[name].value
    slopes = Graph.of(differentiate(result, inputs)).evaluate(*x)
    for slope, step in zip(slopes, 1e-6 * np.eye(len(x))[..., None], strict=True):
        np.testing.assert_allclose(slope, (value(*x + step) - value(*x - step)) / 2e-6, rtol=1e-6, atol=1e-7)
