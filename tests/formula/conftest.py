import numpy as np
import pytest

from densefit.engine.formulas import elementwise
from densefit.engine.memory import Span, aligned_zeros, round_up


@pytest.fixture(scope="session")
def compiled():
    """Runs a graph as machine code on flat arrays."""

    def run(graph, dtype, *arrays):
        n = len(arrays[0])
        buffers = [aligned_zeros(round_up(n, 64), dtype).reshape(1, -1) for _ in (*arrays, *graph.outputs)]
        for buffer, array in zip(buffers, arrays, strict=False):
            buffer[0, :n] = array
        inputs, outputs = buffers[: len(arrays)], buffers[len(arrays) :]
        elementwise(graph, Span(0, 1), Span(0, n), inputs, outputs).run()
        return [np.array(output[0, :n]) for output in outputs]

    return run
