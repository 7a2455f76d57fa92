"""The backward pass as stages. Each block of gradient goes to a consumer: an update, or a running sum."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from densefit.engine.formulas import elementwise
from densefit.engine.kernel import Op
from densefit.engine.lookup import scatter, sum_steps_backward
from densefit.engine.memory import Slot, Span, aligned_zeros
from densefit.engine.product import product, product_transposed
from densefit.engine.target import strip_of
from densefit.engine.tiles import TILE_ROWS
from densefit.network import graphs
from densefit.network.architecture import Parameters
from densefit.network.embedding import Embedding
from densefit.network.forward import Forward
from densefit.network.stages import Worker, by_column, by_row, everywhere

Consumer = Callable[[int, Worker, Span, Span, np.ndarray | Slot], Op]
"""Given a block's number, a worker, a rectangle and the gradient there, the operation that uses it."""


class Backward:
    """Adds the loss and the backward stages to a forward pass.

    With `update`, which changes the arrays `updated`, products hand their gradient straight to it. Gradients
    that arrive piece by piece (all of them, without `update`) are summed in `gradient`; `summed_blocks`
    lists those blocks.
    """

    def __init__(self, forward: Forward, update: Consumer | None, updated: list[Parameters]) -> None:
        self.forward, self.update, self.updated = forward, update, updated
        architecture, stages = forward.architecture, forward.stages
        self.architecture, self.parameters = architecture, forward.parameters
        self.last = len(forward.inputs) - 1

        n_blocks = len(architecture.shapes)
        scattered = (
            [0] if forward.form.sparse else [n_blocks - 2, n_blocks - 1] if architecture.embedding else []
        )
        self.summed_blocks = scattered if update else list(range(n_blocks))
        if self.summed_blocks:
            self.gradient = Parameters(architecture)
        self.totals = aligned_zeros(len(forward.order), np.float64)
        """The loss so far of each row of the chunk's buffers."""
        self.output_deltas = forward.panel(architecture.widths[-1])
        self.deltas = [*forward.slopes, self.output_deltas.T]
        """dL/dz for each layer, as (rows, units). A hidden layer's overwrites its slopes."""
        if architecture.embedding:
            self.embedded_gradient = forward.buffer(architecture.widths[0])

        forward.add_loss(self.output_deltas, self.totals)
        for layer in range(self.last, -1 if architecture.embedding else 0, -1):
            stages.add(partial(self._to_inputs, layer), on_own_rows=not self._splits_inputs(layer))
        stages.add(self._gradients, on_own_rows=False)

    def _splits_inputs(self, layer: int) -> bool:
        """Threads that share a layer by rows would each transpose all of its weights."""
        stages, (n_in, n_out) = self.forward.stages, self.architecture.widths[layer : layer + 2]
        enough = (
            n_in >= stages.n_threads * strip_of(self.architecture.dtype) and n_out >= 2 * stages.chunk_size
        )
        return stages.n_threads > 1 and layer < self.last and enough

    def _to_inputs(self, layer: int, worker: Worker) -> Iterator[Op]:
        window, weights, n_in = worker.window, self.parameters.blocks[layer], self.architecture.widths[layer]
        if layer:
            graph, inputs, outputs = graphs.MULTIPLY, [self.deltas[layer - 1]], [self.deltas[layer - 1]]
        else:
            embedded = self.forward.embedded
            graph, inputs = graphs.THROUGH_GATE, [embedded, by_column(self.parameters.gates)]
            outputs = [self.embedded_gradient, embedded]
        rows, units = worker.own_rows, Span(0, n_in)
        n_outputs = self.architecture.layout.n_row_outputs
        if layer == self.last and layer and n_outputs == 1:
            # A product of depth one has no sums to keep in registers.
            factors = [by_row(self.output_deltas[0]), by_column(weights[0])]
            yield elementwise(graphs.MULTIPLY_THREE, rows, units, [*factors, *inputs], outputs)
            return
        chain = elementwise(graph, window.rows, window.columns, [window.values, *inputs], outputs)
        if self._splits_inputs(layer):
            rows, units = worker.all_rows, worker.share(0, n_in, window.lanes)
        if layer == self.last:
            yield product(self.deltas[layer], weights, rows, units, Span(0, n_outputs), window, chain)
        else:
            yield product_transposed(
                self.deltas[layer], weights, rows, units, window, chain, self.forward.bfloat16
            )

    def rectangle(self, block: int, worker: Worker) -> tuple[Span, Span]:
        """The part of a block of parameters that a thread updates."""
        n_rows, n_columns = self.architecture.shapes[block]
        if block == 0 and self.forward.has_parts:
            parts, edges = self.forward.own_parts(worker)
            return Span(edges[parts.start], edges[parts.stop]), Span(0, n_columns)
        if block == self.last:
            n_rows = self.architecture.layout.n_row_outputs
        keeps_units = block < self.last and self.forward.splits_units(block)
        if keeps_units or n_rows < TILE_ROWS * worker.n_threads:
            return Span(0, n_rows), worker.share(0, n_columns, worker.window.lanes)
        return worker.share(0, n_rows, TILE_ROWS), Span(0, n_columns)

    def rectangles(self, block: int, worker: Worker) -> Iterator[tuple[Span, Span]]:
        yield self.rectangle(block, worker)
        layout, n_columns = self.architecture.layout, self.architecture.shapes[block][1]
        if block == self.last and layout.n_shared_heads:
            yield worker.share(layout.n_row_outputs, layout.n_outputs), Span(n_columns - 1, n_columns)

    def _consume(self, block: int, worker: Worker, a: np.ndarray, b: np.ndarray) -> Iterator[Op]:
        """Hand `a @ b`, a sum over the chunk's rows, to the block's consumer."""
        window = worker.window
        upcoming = [each.blocks[block] for each in (self.updated if self.update else [self.gradient])]
        if self.update:
            consumer = self.update(block, worker, window.rows, window.columns, window.values)
        else:
            total = self.gradient.blocks[block]
            consumer = elementwise(
                graphs.sum_graph(2), window.rows, window.columns, [window.values, total], [total]
            )
        for rows, columns in self.rectangles(block, worker):
            bfloat16 = self.forward.bfloat16 and block < self.last
            yield product(a, b, rows, columns, worker.all_rows, window, consumer, bfloat16, upcoming)

    def _gradients(self, worker: Worker) -> Iterator[Op]:
        forward, embedding = self.forward, self.architecture.embedding
        for layer, (inputs, deltas) in enumerate(zip(forward.inputs, self.deltas, strict=True)):
            if forward.reads_sparse(layer):
                units = worker.share(0, deltas.shape[1], worker.window.lanes)
                yield forward.sparse_product(
                    deltas, self.gradient.layers[0], worker.all_rows, units, back=True
                )
            elif layer == self.last:
                yield from self._consume(layer, worker, deltas.T, inputs)
            else:
                yield from self._consume(layer, worker, inputs.T, deltas)
        if embedding:
            ones = everywhere(np.ones(1, self.architecture.dtype))
            yield from self._consume(self.last + 1, worker, ones, forward.embedded)
            yield from self._table_gradients(worker, embedding)

    def _table_gradients(self, worker: Worker, embedding: Embedding) -> Iterator[Op]:
        """Rows of a chunk meet in a table's rows, so each table has one thread."""
        forward, rows = self.forward, worker.all_rows
        if worker.thread == 0:
            layout, gradient = embedding.levels.layout, self.embedded_gradient[:, embedding.levels.inputs]
            yield scatter(self.gradient.levels, gradient, forward.found_levels, len(layout), rows)
        if worker.thread == worker.n_threads - 1:
            layout, gradient = embedding.curves.layout, self.embedded_gradient[:, embedding.curves.inputs]
            of_curves = aligned_zeros(self.gradient.curves.size, self.architecture.dtype)
            yield scatter(of_curves, gradient, forward.found_knots, len(layout), rows)
            yield sum_steps_backward(self.gradient.curves, of_curves, layout, len(layout), embedding.lanes)
