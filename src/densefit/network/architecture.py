"""A network's fixed shape, and the views of a flat buffer that hold one number for each parameter."""

from collections.abc import Sequence, Sized
from functools import cached_property

import numpy as np

from densefit import limits
from densefit.activations import Activation, as_activation, value_and_slope
from densefit.engine.lookup import SLOT_WIDTH
from densefit.engine.memory import aligned_zeros, row_stride
from densefit.likelihoods import Likelihood, as_likelihood
from densefit.network.embedding import Embedding

PRECISIONS = {"float32": np.float32, "float64": np.float64, "bfloat16": np.float32}

ActivationChoice = str | Activation | Sequence[str | Activation]


def precision_name(dtype: object) -> str:
    name = str(getattr(dtype, "__name__", dtype))
    if name not in PRECISIONS:
        raise ValueError(f"dtype must be one of {', '.join(PRECISIONS)}; got {dtype!r}")
    return name


def _checked_sizes(sizes: Sequence[int]) -> tuple[int, ...]:
    limits.LAYERS.check(len(sizes) - 1 if isinstance(sizes, Sized) else 0)
    if (
        np.ndim(sizes) != 1
        or len(sizes) < 2
        or not all(isinstance(n, int | np.integer) and n > 0 for n in sizes)
    ):
        raise ValueError(f"sizes must be two or more positive whole numbers, inputs first; got {sizes!r}")
    limits.COLUMNS.check(sizes[0])
    limits.TARGETS.check(sizes[-1])
    limits.UNITS.check(max(sizes))
    return tuple(map(int, sizes))


class Architecture:
    """Everything about a network that training does not change."""

    def __init__(
        self,
        sizes: Sequence[int],
        activation: ActivationChoice,
        likelihood: str | Likelihood,
        dtype: object,
        embedding: Embedding | None = None,
    ) -> None:
        self.sizes = _checked_sizes(sizes)
        self.precision = precision_name(dtype)
        self.dtype = np.dtype(PRECISIONS[self.precision])
        self.likelihood = as_likelihood(likelihood)
        self.layout = self.likelihood.layout(self.sizes[-1])
        limits.RAW_OUTPUTS.check(self.layout.n_outputs)

        n_hidden = len(self.sizes) - 2
        if isinstance(activation, str) or not isinstance(activation, Sequence):
            activation = [as_activation(activation)] * n_hidden
        if len(activation) != n_hidden:
            raise ValueError(
                f"expected one activation for each of {n_hidden} hidden layers, got {len(activation)}"
            )
        self.activations = tuple(map(as_activation, activation))
        self.activation_graphs = tuple(map(value_and_slope, self.activations))

        self.embedding = embedding
        if embedding:
            embedding.check(self.sizes[0], self.dtype)
        self.widths = (
            embedding.width if embedding else self.sizes[0],
            *self.sizes[1:-1],
            self.layout.n_outputs,
        )
        """The first layer's inputs, then every layer's outputs."""
        limits.PARAMETERS.check(self.n_parameters)

    @cached_property
    def shapes(self) -> list[tuple[int, int]]:
        """How each block of parameters is stored: layers, then the embedding's gates, curves and levels.

        A bias is the weight of a constant input. Hidden layers are (inputs + 1, outputs), so that vectors
        run along their units; the last is (outputs, inputs + 1), so that a single output wastes no lanes.
        """
        shapes = [(n_in + 1, n_out) for n_in, n_out in zip(self.widths, self.widths[1:], strict=False)]
        shapes[-1] = shapes[-1][::-1]
        if self.embedding:
            tables = (self.embedding.curves, self.embedding.levels)
            shapes += [(1, self.widths[0]), *((1, table.n_rows * SLOT_WIDTH) for table in tables)]
        return shapes

    @cached_property
    def n_parameters(self) -> int:
        return sum(n_rows * n_columns for n_rows, n_columns in self.shapes)

    @cached_property
    def row_cost(self) -> int:
        """Roughly the multiply-adds in one row's forward pass; an activation counts as sixteen."""
        return sum((n_in + 16) * n_out for n_in, n_out in zip(self.widths, self.widths[1:], strict=False))


class Parameters:
    """One flat buffer with a number for each parameter: the weights themselves, a gradient or a moment."""

    def __init__(self, architecture: Architecture) -> None:
        shapes, dtype = architecture.shapes, architecture.dtype
        sizes = [n_rows * row_stride(n_columns, dtype) for n_rows, n_columns in shapes]
        self.flat = aligned_zeros(sum(sizes), dtype)
        self.blocks, start = [], 0
        for size, (n_rows, n_columns) in zip(sizes, shapes, strict=True):
            self.blocks.append(self.flat[start : start + size].reshape(n_rows, -1)[:, :n_columns])
            start += size

        last = len(architecture.widths) - 2
        self.layers = [*(block.T for block in self.blocks[:last]), self.blocks[last]]
        """Each layer as (outputs, inputs + 1), whichever way it is stored."""
        n_row_outputs = architecture.layout.n_row_outputs
        own = [*self.layers[:last], self.layers[last][:n_row_outputs]]
        self.weights = [layer[:, :-1] for layer in own]
        self.biases = [layer[:, -1] for layer in own]
        self.shared = self.layers[last][n_row_outputs:, -1]
        """Outputs that are the same for every row: biases whose weights stay zero."""
        if architecture.embedding:
            self.gates = self.blocks[-3][0]
            self.curves, self.levels = (block.reshape(-1, SLOT_WIDTH) for block in self.blocks[-2:])
