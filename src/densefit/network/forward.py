"""The forward pass of one chunk of rows, as stages: from table rows to raw outputs and the loss."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from densefit.engine.formulas import across_targets, elementwise
from densefit.engine.kernel import Op
from densefit.engine.lookup import find, look_up, sum_steps
from densefit.engine.memory import Slot, Span, aligned_matrix, aligned_zeros, round_up
from densefit.engine.product import product, product_transposed
from densefit.engine.random import Noise, choose_rows
from densefit.engine.rows import copy_transposed, gather, pick
from densefit.engine.sparse import sparse_product
from densefit.engine.target import strip_of
from densefit.network import graphs
from densefit.network.architecture import Architecture, Parameters
from densefit.network.dataset import Dataset, Form
from densefit.network.stages import Stages, Worker, by_column, by_row

SHORT_CHUNK = 16
_N_PARTS = 4


class Feed:
    """Slots for a dataset's arrays."""

    def __init__(self, form: Form, dtype: np.dtype) -> None:
        self.X, self.y, self.weight, self.rows = Slot(dtype), Slot(dtype), Slot(dtype), Slot(np.int32)
        self.sparse = [Slot(np.int64), Slot(np.int32), Slot(dtype)] if form.sparse else []
        self.extras = {name: Slot(dtype) for name in form.extras}

    def bind(self, data: Dataset) -> None:
        pairs = [(self.y, data.y), (self.weight, data.weight), (self.rows, data.rows)]
        pairs += [(slot, data.extras[name]) for name, slot in self.extras.items()]
        if self.sparse:
            pairs += zip(self.sparse, (data.X.indptr, data.X.indices, data.X.data), strict=True)
        for slot, array in pairs if self.sparse else [*pairs, (self.X, data.X)]:
            slot.bind(array)

    def release(self) -> None:
        """A program outlives a call, and must not keep the caller's table alive."""
        for slot in (self.X, self.y, self.weight, self.rows, *self.sparse, *self.extras.values()):
            slot.array = None


class Forward:
    """Buffers and stages up to `outputs`, which is (raw outputs, rows) so that losses vectorise across rows.

    Other buffers are (rows, units). For training, each hidden layer also keeps its activation's slope.
    With `bfloat16`, the hidden layers' products round their operands to it.
    """

    def __init__(
        self,
        architecture: Architecture,
        parameters: Parameters,
        form: Form,
        stages: Stages,
        training: bool = False,
        dropout: bool = False,
        bfloat16: bool = False,
    ) -> None:
        self.architecture, self.parameters, self.form, self.stages = architecture, parameters, form, stages
        self.training, self.dropout, self.bfloat16 = training, dropout, bfloat16
        self.feed = Feed(form, architecture.dtype)
        self.order = aligned_zeros(round_up(stages.chunk_size, 16), np.int32)
        self.saw_nonfinite = aligned_zeros(1, np.int64)
        *widths, n_outputs = architecture.widths
        self.inputs = [
            self.buffer(0 if form.sparse and not layer else n + 1) for layer, n in enumerate(widths)
        ]
        """Each layer's inputs, and a last column of ones."""
        for inputs in self.inputs:
            inputs[:, -1:] = 1
        self.slopes = [self.buffer(width) for width in widths[1:]] if training else []
        self.outputs = self.panel(n_outputs)

        stages.add(self._choose_rows)
        if architecture.embedding:
            self.embedded = self.buffer(widths[0])
            n_curves, n_levels = (
                len(architecture.embedding.knot_counts),
                len(architecture.embedding.level_counts),
            )
            self.found_knots = [aligned_matrix(n_curves, stages.chunk_size, np.int32), self.panel(n_curves)]
            self.found_levels = [aligned_matrix(n_levels, stages.chunk_size, np.int32)]
            stages.add(self._embed)
        elif self.has_parts:
            self.partial_sums = [self.buffer(widths[1]) for _ in range(_N_PARTS)]
            stages.add(self._multiply_parts, on_own_rows=False)
            stages.add(self._add_parts)
        elif not form.sparse:
            stages.add(self._gather)
        for layer in range(self.has_parts, len(widths) - 1):
            stages.add(partial(self._hidden_layer, layer), on_own_rows=not self.splits_units(layer))
        stages.add(self._last_layer)

    def buffer(self, width: int) -> np.ndarray:
        return aligned_matrix(self.stages.chunk_size, width, self.architecture.dtype)

    def panel(self, height: int) -> np.ndarray:
        return aligned_matrix(height, self.stages.chunk_size, self.architecture.dtype)

    @property
    def has_parts(self) -> bool:
        """Whether a long, narrow first layer is summed in parts, by input, however many threads there are.

        A thread then keeps its own columns of the table and rows of weights, and passes on only partial sums.
        """
        n_in, n_out, *above = self.architecture.widths
        is_plain = self.training and bool(above) and not (self.form.sparse or self.architecture.embedding)
        return is_plain and n_out <= 256 and n_in >= max(256, 3 * n_out) and n_in >= self.stages.chunk_size

    def own_parts(self, worker: Worker) -> tuple[range, list[int]]:
        """A thread's parts, and the edges of all parts among the first layer's rows of weights."""
        depth = self.architecture.shapes[0][0]
        edges = [min(round_up(depth * part // _N_PARTS - 8, 16), depth) for part in range(_N_PARTS)]
        return range(*worker.share(0, _N_PARTS).cell), [*edges, depth]

    def splits_units(self, layer: int) -> bool:
        """Whether threads share a hidden layer by units rather than rows, so that each keeps its weights."""
        n_in, n_out = self.architecture.widths[layer : layer + 2]
        n_threads, chunk_size = self.stages.n_threads, self.stages.chunk_size
        enough_units = n_out >= n_threads * strip_of(self.architecture.dtype)
        return n_threads > 1 and enough_units and n_in >= 2 * chunk_size and not self.reads_sparse(layer)

    def reads_sparse(self, layer: int) -> bool:
        return self.form.sparse and layer == 0

    def _choose_rows(self, worker: Worker) -> Iterator[Op]:
        stages = self.stages
        yield choose_rows(
            self.order, worker.own_rows, worker.chunk, stages.key, stages.shuffled, self.feed.rows
        )

    def _gather(self, worker: Worker) -> Iterator[Op]:
        columns = Span(0, self.architecture.sizes[0])
        yield gather(self.inputs[0], self.feed.X, self.order, worker.own_rows, columns, self.saw_nonfinite)

    def _multiply_parts(self, worker: Worker) -> Iterator[Op]:
        (parts, edges), rows, window = self.own_parts(worker), worker.all_rows, worker.window
        inputs, weights = self.inputs[0], self.parameters.blocks[0]
        columns = Span(edges[parts.start], min(edges[parts.stop], self.architecture.sizes[0]))
        yield gather(inputs, self.feed.X, self.order, rows, columns, self.saw_nonfinite)
        for part in parts:
            a, b = inputs[:, edges[part] : edges[part + 1]], weights[edges[part] : edges[part + 1]]
            into = [self.partial_sums[part]]
            store = elementwise(graphs.COPY, window.rows, window.columns, [window.values], into)
            yield product(a, b, rows, Span(0, b.shape[1]), Span(0, len(b)), window, store, self.bfloat16)

    def _add_parts(self, worker: Worker) -> Iterator[Op]:
        rows, units, z = worker.own_rows, Span(0, self.architecture.widths[1]), self.inputs[1]
        yield elementwise(graphs.sum_graph(_N_PARTS), rows, units, list(self.partial_sums), [z])
        yield self._activate(0, worker, rows, units, z)

    def _embed(self, worker: Worker) -> Iterator[Op]:
        embedding, rows = self.architecture.embedding, worker.own_rows
        assert embedding
        yield pick(self.embedded, self.feed.X, self.order, rows, embedding.direct, len(embedding.direct))
        curves = aligned_zeros(self.parameters.curves.size, self.architecture.dtype)
        yield sum_steps(
            curves,
            self.parameters.curves,
            embedding.curves.layout,
            len(embedding.curves.layout),
            embedding.lanes,
        )
        for slots, found, table, trees in (
            (embedding.curves, self.found_knots, curves, embedding.trees),
            (embedding.levels, self.found_levels, self.parameters.levels, None),
        ):
            into, n_slots = self.embedded[:, slots.inputs], len(slots.layout)
            yield find(found, self.feed.X, self.order, slots.layout, n_slots, trees, rows)
            yield look_up(into, table, found, n_slots, rows)
        gated: list = [self.embedded, by_column(self.parameters.gates)]
        yield elementwise(graphs.MULTIPLY, rows, Span(0, embedding.width), gated, [self.inputs[0]])

    def _activate(self, layer: int, worker: Worker, rows: Span, units: Span, z: np.ndarray | Slot) -> Op:
        graph, outputs = self.architecture.activation_graphs[layer], [self.inputs[layer + 1]]
        if not self.training:
            return elementwise(graphs.value_only(graph), rows, units, [z], outputs)
        outputs.append(self.slopes[layer])
        if not self.dropout:
            return elementwise(graph, rows, units, [z], outputs)
        inputs = [z, worker.coefficient("dropout"), worker.coefficient("dropout_boost")]
        noise = Noise(self.stages.key, layer + 1, worker.chunk)
        return elementwise(graphs.with_dropout(graph), rows, units, inputs, outputs, noise)

    def sparse_product(
        self, dense: np.ndarray, weights: np.ndarray, rows: Span, units: Span, back: bool
    ) -> Op:
        """The first layer's product, or with `back` its gradient. `dense` is (rows, units) in any layout."""
        is_hidden = len(self.inputs) > 1
        bias_row = self.architecture.widths[0]
        return sparse_product(
            self.feed.sparse, self.order, dense, weights.T, bias_row, rows, units, is_hidden, back
        )

    def _hidden_layer(self, layer: int, worker: Worker) -> Iterator[Op]:
        weights, window = self.parameters.blocks[layer], worker.window
        depth, n_units = weights.shape
        rows, units = worker.own_rows, Span(0, n_units)
        if self.reads_sparse(layer):
            yield self.sparse_product(self.inputs[1], self.parameters.layers[0], rows, units, back=False)
            yield self._activate(layer, worker, rows, units, self.inputs[1])
            return
        if self.splits_units(layer):
            rows, units = worker.all_rows, worker.share(0, n_units, window.lanes)
        activate = self._activate(layer, worker, window.rows, window.columns, window.values)
        yield product(
            self.inputs[layer], weights, rows, units, Span(0, depth), window, activate, self.bfloat16
        )

    def _last_layer(self, worker: Worker) -> Iterator[Op]:
        weights, window = self.parameters.layers[-1], worker.window
        outputs = Span(0, len(weights))
        if self.reads_sparse(len(self.inputs) - 1):
            yield self.sparse_product(self.outputs.T, weights, worker.own_rows, outputs, back=False)
        elif self.stages.chunk_size <= SHORT_CHUNK < len(weights):
            # Vectors along so few rows would be nearly empty.
            store = copy_transposed(self.outputs, window.values, window.rows, window.columns, Span())
            yield product_transposed(self.inputs[-1], weights, worker.own_rows, outputs, window, store)
        else:
            store = elementwise(graphs.COPY, window.rows, window.columns, [window.values], [self.outputs])
            yield product_transposed(weights, self.inputs[-1], outputs, worker.own_rows, window, store)

    def heads(self, panel: np.ndarray) -> list[np.ndarray]:
        return [block.T for block in self.architecture.layout.blocks(panel.T)]

    def add_loss(self, results: np.ndarray, totals: np.ndarray | None = None) -> None:
        """Write each row's loss to `results`; or add it to `totals`, and write the outputs' gradient."""
        architecture, feed = self.architecture, self.feed
        layout, n_targets = architecture.layout, architecture.sizes[-1]
        y, weight = self.panel(1 if self.form.labels else n_targets), self.panel(1)
        extras = [self.panel(layout.width) for _ in feed.extras]
        loads = [(y, feed.y), *zip(extras, feed.extras.values(), strict=True)]
        loads += [(weight, feed.weight)] if self.form.weighted else []
        targets = [y, by_row(np.arange(n_targets, dtype=y.dtype))] if self.form.labels else self.heads(y)
        graph = graphs.loss_graph(architecture.likelihood, layout, self.form, totals is not None)

        def stage(worker: Worker) -> Iterator[Op]:
            for panel, slot in loads:
                yield pick(panel.T, slot, self.order, worker.own_rows, np.arange(len(panel)), len(panel))
            scale = weight if totals is None else worker.coefficient("scale")
            inputs = [*self.heads(self.outputs), *targets, *extras, weight, scale]
            precise = architecture.likelihood.cancels
            yield across_targets(
                graph, worker.own_rows, layout.width, inputs, self.heads(results), totals, precise
            )

        self.stages.add(stage)
