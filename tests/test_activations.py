import numpy as np
import pytest
from scipy import special

from densefit import ELU, LeakyReLU, Network, Softplus
from densefit.activations import ACTIVATIONS

CLOSED_FORMS = {
    "identity": lambda z: z,
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "tanh": np.tanh,
    "relu": lambda z: z * (z > 0),
    "softplus": lambda z: np.log1p(np.exp(z)),
    "elu": lambda z: np.where(z > 0, z, np.exp(z) - 1),
    "leaky_relu": lambda z: np.maximum(z, 0.01 * z),
    "selu": lambda z: 1.050700987355 * np.where(z > 0, z, 1.673263242354 * (np.exp(z) - 1)),
    "gelu": lambda z: z * (1 + special.erf(z / np.sqrt(2))) / 2,
    "silu": lambda z: z / (1 + np.exp(-z)),
    "mish": lambda z: z * np.tanh(np.log1p(np.exp(z))),
}


def snake(z):
    return z + np.sin(z) ** 2


CASES = [
    *(pytest.param(name, CLOSED_FORMS[name], id=name) for name in ACTIVATIONS),
    (Softplus(k=5), lambda z: np.log1p(np.exp(5 * z)) / 5),
    (ELU(alpha=0.3), lambda z: np.where(z > 0, z, 0.3 * (np.exp(z) - 1))),
    (LeakyReLU(slope=0.2), lambda z: np.maximum(z, 0.2 * z)),
    (snake, snake),
]


def value_and_slope(activation, z, dtype="float32"):
    """Compiled results for a hidden layer whose biases are `z`."""
    net = Network([1, len(z), 1], activation, "absolute_error", dtype=dtype)
    net.weights, net.biases = [0, 1], [z, 0]
    weights, biases = net.gradients([[0.0]], [-1e38])
    return weights[1][0], biases[0]


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("float64", 1e-7)])
@pytest.mark.parametrize(("activation", "closed_form"), CASES)
def test_value_and_slope_match_the_closed_form(activation, closed_form, dtype, tolerance):
    z = np.linspace(-12, 12, 64)
    value, slope = value_and_slope(activation, z, dtype)
    np.testing.assert_allclose(value, closed_form(z), rtol=tolerance, atol=tolerance)
    np.testing.assert_allclose(slope, (closed_form(z + 1e-6) - closed_form(z - 1e-6)) / 2e-6, atol=tolerance)


@pytest.mark.parametrize("name", ACTIVATIONS)
def test_extremes_continue_the_asymptotes(name):
    z = np.array([-1e30, -1e4, -100, 100, 1e4, 1e30])
    edge, closed_form = 50 * np.sign(z), CLOSED_FORMS[name]
    asymptote = np.round(closed_form(edge + 1) - closed_form(edge), 9)
    value, slope = value_and_slope(name, z)
    np.testing.assert_allclose(slope, asymptote, atol=1e-5)
    np.testing.assert_allclose(value, closed_form(edge) + asymptote * (z - edge), rtol=1e-5, atol=1e-5)


def test_relu_has_slope_zero_at_zero():
    assert value_and_slope("relu", np.zeros(1))[1] == 0


@pytest.mark.parametrize("make", [lambda: Softplus(k=0), lambda: Network([1, 2, 1], "swish")])
def test_bad_choices_are_refused(make):
    with pytest.raises(ValueError, match="got"):
        make()
