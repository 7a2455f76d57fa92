import numpy as np
import onnxruntime
import pandas as pd
import pytest
import scipy

from densefit.columns import CALENDAR
from densefit.formula import Graph, symbols
from densefit.formula.primitives import COMPARISONS, LOGICAL, PRIMITIVES
from densefit.formula.tracing import apply
from densefit.onnx_graph import ROWS, Builder, print_graph

BINARY = {
    "add",
    "subtract",
    "multiply",
    "divide",
    "maximum",
    "minimum",
    "logaddexp",
    *COMPARISONS,
    *LOGICAL[:2],
}
POSITIVE = {"sqrt", "log", "log1p", "gammaln", "psi"}


def run(graph, tmp_path, *arrays):
    builder, dtype, shape = Builder(), arrays[0].dtype, [ROWS, arrays[0].shape[1]]
    names = [builder.input(builder.fresh_name(), dtype, shape) for _ in arrays]
    builder.output("result", print_graph(builder, graph, dtype, *names)[0], dtype, shape)
    builder.write(tmp_path / "f.onnx")
    return onnxruntime.InferenceSession(tmp_path / "f.onnx").run(None, dict(zip(names, arrays, strict=True)))[
        0
    ]


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 2e-5), (np.float64, 1e-11)])
@pytest.mark.parametrize("name", PRIMITIVES)
def test_every_primitive_gives_numpys_value(name, dtype, tolerance, tmp_path):
    n_arguments = 3 if name == "where" else 2 if name in BINARY else 1
    arrays = np.random.default_rng(0).normal(0, 2, (n_arguments, 40, 5)).round(1).astype(dtype)
    if name in POSITIVE or name == "divide":
        arrays = np.abs(arrays) + dtype(0.05)
    graph = Graph.of([apply(name, *symbols([True] * n_arguments))])
    expected = np.broadcast_to(PRIMITIVES[name].value(*arrays.astype(float)), (40, 5)).astype(float)
    result = run(graph, tmp_path, *arrays)
    assert result.shape == expected.shape
    np.testing.assert_allclose(result, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("function", [np.expm1, np.log1p, scipy.special.log_ndtr])
def test_small_results_keep_their_digits(function, tmp_path):
    x = np.array([[1e-12, 1e-6, -1e-9, 6.0]], np.float32)
    result = run(Graph.of([function(*symbols([False]))]), tmp_path, x)
    np.testing.assert_allclose(result, function(x.astype(float)), rtol=1e-4)


def test_a_constant_result_has_the_inputs_shape(tmp_path):
    assert run(Graph.of([2.5]), tmp_path, np.zeros((3, 2))).tolist() == [[2.5, 2.5]] * 3


@pytest.mark.parametrize("part", CALENDAR)
def test_the_calendar_is_exact_on_both_sides_of_midnight(part, tmp_path):
    days = np.arange("0100-01-01", "3000-01-01", 7 * 13 + 1, "M8[D]")
    marches = np.array([f"{year:04}-03-01" for year in range(100, 3000, 100)], "M8[D]")
    midnights = np.concatenate([days, marches]).astype("M8[s]")
    instants = np.concatenate([midnights, midnights - np.timedelta64(1, "s")])
    graph = Graph.of([CALENDAR[part].formula(*symbols([False]))])
    result = run(graph, tmp_path, instants.astype(np.int64).astype(float)[:, None])
    np.testing.assert_array_equal(
        result[:, 0], getattr(pd.DatetimeIndex(instants), part.replace("weekday", "day_of_week"))
    )
