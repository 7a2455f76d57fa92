"""Whole compiled passes over a dataset: one that learns or sums gradients, and one that evaluates rows."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np

from densefit.engine.formulas import across_targets, elementwise
from densefit.engine.kernel import Op
from densefit.engine.memory import Slot, Span, aligned_zeros, round_up
from densefit.engine.rows import copy_transposed
from densefit.engine.sparse import note_columns, row_set, visit_rows
from densefit.engine.target import host
from densefit.network import graphs
from densefit.network.backward import Backward
from densefit.network.dataset import Form
from densefit.network.forward import Forward
from densefit.network.settings import EMBEDDING_PARTS
from densefit.network.stages import Stages, Worker, by_column, by_row
from densefit.network.state import WORKING, State
from densefit.optimizers import Optimizer

MAX_CHUNK = 512
"""A larger batch is cut into chunks, so that its activations stay in cache."""

Quantity = Literal["outputs", "mean", "loss"]


class StepForm(NamedTuple):
    """Everything that shapes a training program. Without an optimiser, it only sums the gradient."""

    data: Form
    batch_size: int
    n_threads: int
    coefficients: tuple[str, ...] = ("scale",)
    optimizer: type[Optimizer] | None = None
    moments: tuple[str, ...] = ()


class TrainingProgram:
    """Gather, forward, loss, backward and update for any number of steps, allocating nothing."""

    def __init__(self, state: State, form: StepForm) -> None:
        self.state, self.form, self.moments = state, form, state.moments
        architecture = state.architecture
        n_chunks = round_up(form.batch_size, MAX_CHUNK) // MAX_CHUNK
        chunk_size = form.batch_size if n_chunks == 1 else round_up(-(-form.batch_size // n_chunks), 32)
        self.stages = Stages(form.n_threads, chunk_size, form.coefficients, architecture.dtype)
        self._seen: list[np.ndarray] = []
        """In a lazy step, each thread's set of the first layer's rows that have a gradient."""
        averaged = WORKING in form.moments
        self._updated = [
            state.moments[WORKING] if averaged else state.parameters,
            *(state.moments[name] for name in form.moments if name != WORKING),
            *([state.parameters] if averaged else []),
        ]
        dropout = "dropout" in form.coefficients
        bfloat16 = architecture.precision == "bfloat16" and form.optimizer is not None
        if bfloat16 and not host().has("avx512bf16"):
            raise ValueError(
                "training with dtype bfloat16 needs a processor with the AVX-512 BF16 instructions, "
                f"and this one ({host().cpu}) lacks them; use float32"
            )
        forward = Forward(architecture, self._updated[0], form.data, self.stages, True, dropout, bfloat16)
        self.feed = forward.feed
        fused = form.optimizer is not None and n_chunks == 1
        self.backward = Backward(forward, self._update if fused else None, self._updated)
        if any(name.startswith("lazy.") for name in form.coefficients) and len(architecture.widths) > 2:
            self._seen = [row_set(architecture.shapes[0][0]) for _ in range(form.n_threads)]
            bias_row, table = architecture.widths[0], (self.feed.sparse, forward.order)
            self.stages.add(
                lambda w: [note_columns(self._seen[w.thread], *table, bias_row, w.all_rows)],
                on_own_rows=False,
            )
        after_batch = self._update_summed if form.optimizer and self.backward.summed_blocks else None
        self.ops = self.stages.finish(form.batch_size, after_batch)

    def _update_summed(self, worker: Worker) -> Iterator[Op]:
        for block in self.backward.summed_blocks:
            for rows, columns in self.backward.rectangles(block, worker):
                gradient = self.backward.gradient.blocks[block]
                if block == 0 and self._seen:
                    run = Span()
                    update = self._update(block, worker, run, columns, gradient)
                    yield visit_rows(self._seen[worker.thread], rows, run, update)
                else:
                    yield self._update(block, worker, rows, columns, gradient)

    def _update(
        self, block: int, worker: Worker, rows: Span, columns: Span, gradient: np.ndarray | Slot
    ) -> Op:
        architecture, form = self.state.architecture, self.form
        assert form.optimizer
        n_layers = len(architecture.widths) - 1
        kind = "layer" if block < n_layers else EMBEDDING_PARTS[block - n_layers]
        # A coefficient named "kind.name" is for blocks of that kind alone.
        kinds = ("", kind, "lazy") if block == 0 and self._seen else ("", kind)
        parts = {name: name.rpartition(".") for name in form.coefficients}
        sources = {short: name for name, (prefix, _, short) in parts.items() if prefix in kinds}

        # Biases are the last row of a hidden layer's block, and the last column of the last layer's.
        masks = [aligned_zeros(size, architecture.dtype) for size in architecture.shapes[block]]
        for axis, mask in enumerate(masks):
            mask[:] = 1
            mask[-1] = kind != "layer" or axis != (block == n_layers - 1)

        updated = [parameters.blocks[block] for parameters in self._updated]
        cleared = [gradient] if isinstance(gradient, np.ndarray) else []
        n_moments = len(form.moments) - (WORKING in form.moments)
        graph = graphs.update_graph(
            graphs.UpdateForm(form.optimizer, n_moments, tuple(sources), bool(cleared))
        )
        inputs = [gradient, *updated, by_row(masks[0]), by_column(masks[1])]
        inputs += map(worker.coefficient, sources.values())
        return elementwise(graph, rows, columns, inputs, updated + cleared)


class RowProgram:
    """Computes a quantity for each row on one thread, and writes it to the array bound to `results`."""

    def __init__(self, state: State, form: Form, quantity: Quantity, chunk_size: int) -> None:
        architecture, layout = state.architecture, state.architecture.layout
        self.stages = stages = Stages(1, chunk_size, (), architecture.dtype)
        forward = Forward(architecture, state.parameters, form, stages)
        self.feed, self.results = forward.feed, Slot(architecture.dtype)
        self.saw_nonfinite = forward.saw_nonfinite

        if quantity == "outputs":
            panel, self.width = forward.outputs, layout.n_outputs
        elif quantity == "loss":
            panel, self.width = forward.panel(layout.width), 1
            forward.add_loss(panel)
        else:
            graph = graphs.mean_graph(architecture.likelihood, layout)
            self.width = layout.width * len(graph.outputs)
            panel = forward.panel(self.width)
            heads, means = forward.heads(forward.outputs), forward.heads(panel)
            stages.add(lambda w: [across_targets(graph, w.own_rows, layout.width, heads, means)])
        stages.add(lambda w: [copy_transposed(self.results, panel, Span(0, self.width), w.own_rows, w.chunk)])
        (self.op,) = stages.finish(chunk_size)
