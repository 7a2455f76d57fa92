import numpy as np
import onnx
import onnxruntime
import pytest

from densefit import Network
from densefit.activations import ACTIVATIONS
from densefit.likelihoods import LIKELIHOODS, Likelihood, MultivariateGaussian
from densefit.network.embedding import Embedding

X = np.random.default_rng(0).normal(size=(40, 3))
DTYPES = pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 2e-5), ("float64", 1e-11)])


class Shares(Likelihood):
    n_heads = 3

    def loss(self, y, unused, a, b):
        return (y - self.mean(unused, a, b)) ** 2

    def mean(self, unused, a, b):
        return np.square(a) / np.sum(np.square(a) + 1, axis=-1) + np.arcsinh(b)


def assert_agrees(network, X, path, tolerance=2e-5):
    network.to_onnx(path)
    onnx.checker.check_model(path, full_check=True)
    X, session = X.astype(network.architecture.dtype), onnxruntime.InferenceSession(path)
    (result,) = session.run(["prediction"], {"X": X})
    np.testing.assert_allclose(result, network.predict(X), rtol=tolerance, atol=tolerance, strict=True)
    assert session.run(None, {"X": X[:0]})[0].shape == (0, network.sizes[-1])


@DTYPES
@pytest.mark.parametrize("activation", [*ACTIVATIONS, lambda z: np.where(z > 1, z**0.3, np.sin(z))])
def test_activations(activation, dtype, tolerance, tmp_path):
    network = Network([3, 6, 5, 2], activation, random_state=0, dtype=dtype)
    assert_agrees(network, 3 * X, tmp_path / "m.onnx", tolerance)


@pytest.mark.parametrize("likelihood", [*LIKELIHOODS, MultivariateGaussian("learned"), Shares()])
def test_likelihoods(likelihood, tmp_path):
    assert_agrees(Network([3, 6, 3], "tanh", likelihood, 0), X, tmp_path / "m.onnx")


def test_a_small_probability_keeps_its_digits(tmp_path):
    network = Network([1, 1], likelihood="bernoulli")
    network.weights, network.biases = [1], [0]
    network.to_onnx(tmp_path / "m.onnx")
    logits = np.array([[-10], [-25], [-60]], np.float32)
    (result,) = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"X": logits})
    np.testing.assert_allclose(result, 1 / (1 + np.exp(-logits)), rtol=1e-5)


def test_a_relu_network_is_products_and_relu_alone(tmp_path):
    Network([3, 6, 5, 1]).to_onnx(tmp_path / "m.onnx")
    operators = [node.op_type for node in onnx.load(tmp_path / "m.onnx").graph.node]
    assert operators == ["Gemm", "Relu", "Gemm", "Relu", "Gemm", "Identity"]


@DTYPES
@pytest.mark.parametrize("hidden", [[], [5]])
def test_an_embedding_with_any_number_of_knots(hidden, dtype, tolerance, tmp_path):
    generator, counts = np.random.default_rng(1), np.array([1, 2, 3, 16, 17, 100, 255])
    knots = [np.linspace(-2, 2, n) ** 3 for n in counts]
    embedding = Embedding(
        direct=np.array([1, 0]),
        curve_columns=np.arange(7),
        knot_counts=counts,
        knots=np.concatenate(knots).astype(dtype),
        level_columns=np.array([7, 7]),
        level_counts=np.array([5, 5]),
        lanes=np.array([[0.9, 0.9, 0.5, 0], [0.3, 0.3, 0.5, 1]], dtype),
    )
    network = Network([8, *hidden, 2], "tanh", random_state=0, dtype=dtype, embedding=embedding)
    parameters = network.state.parameters
    for array in (parameters.gates, parameters.curves, parameters.levels):
        array[...] = generator.normal(size=array.shape)
    between = generator.normal(0, 5, (300, 8))
    on_knots = np.column_stack([*(np.resize(each, 300) for each in knots), np.arange(300) % 7])
    rows = np.vstack([between, on_knots])
    rows[generator.random(rows.shape) < 0.1] = np.nan
    assert_agrees(network, rows, tmp_path / "m.onnx", tolerance)
