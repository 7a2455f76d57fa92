"""Traced formulas as vector loops."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from densefit.engine.code import Code, Value, Variable
from densefit.engine.kernel import Matrix, Op, Range, kernel
from densefit.engine.memory import Slot, Span
from densefit.engine.random import Noise, uniform_rows
from densefit.engine.target import lanes_of
from densefit.formula import Graph
from densefit.formula.approximations import lower
from densefit.formula.primitives import REDUCTIONS

_INSTRUCTIONS: dict[str, Callable[..., Value]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "negative": operator.neg,
    "less": operator.lt,
    "less_equal": operator.le,
    "equal": operator.eq,
    "not_equal": operator.ne,
    "logical_and": operator.and_,
    "logical_or": operator.or_,
    "logical_not": operator.invert,
    "maximum": Value.maximum,
    "minimum": Value.minimum,
    "where": Value.choose,
    "absolute": lambda x: x.intrinsic("fabs"),
    "sqrt": lambda x: x.intrinsic("sqrt"),
    "floor": lambda x: x.intrinsic("floor"),
    "rint": lambda x: x.intrinsic("rint"),
}


class _Printer:
    """Writes the instructions for a lowered graph's steps, at one precision."""

    def __init__(self, code: Code, graph: Graph, dtype: np.dtype, lanes: int) -> None:
        self.code, self.graph, self.dtype, self.lanes = code, lower(graph, dtype), dtype, lanes

    def values(
        self, wanted: Sequence[int], known: dict[int, Value], load: Callable[[int], Value]
    ) -> list[Value]:
        """Compute the wanted steps from those already known and from `load(input position)`."""
        needed = set(wanted)
        for position in range(len(self.graph.steps) - 1, -1, -1):
            if position in needed and position not in known:
                needed.update(self.graph.steps[position].arguments)
        values = dict(known)
        for position in sorted(needed - known.keys()):
            step = self.graph.steps[position]
            if step.operation == "input":
                values[position] = load(int(step.value)).astype(self.dtype)
            elif step.operation == "constant":
                values[position] = self.code.constant(step.value, self.dtype, self.lanes)
            else:
                instruction = _INSTRUCTIONS.get(step.operation) or getattr(self, step.operation)
                values[position] = instruction(*(values[argument] for argument in step.arguments))
        return [values[position] for position in wanted]

    def power_of_two(self, n: Value) -> Value:
        info = np.finfo(self.dtype)
        # Adding 2**mantissa_bits leaves the biased exponent in the lowest bits.
        biased = n + (2.0**info.nmant + info.maxexp - 1)
        return (biased.view(f"i{self.dtype.itemsize}") << info.nmant).view(self.dtype)

    def exponent_of(self, x: Value) -> Value:
        info = np.finfo(self.dtype)
        biased = (x.view(f"i{self.dtype.itemsize}") >> info.nmant).astype(np.int32)
        return (biased - (info.maxexp - 1)).astype(self.dtype)


def _is_constant_along(operand: np.ndarray | Slot) -> tuple[bool, bool]:
    """Whether an operand is broadcast down the rows, and across the columns."""
    return (False, False) if isinstance(operand, Slot) else (operand.strides[0] == 0, operand.strides[1] == 0)


def elementwise(
    graph: Graph,
    rows: Span,
    columns: Span,
    inputs: list[np.ndarray | Slot],
    outputs: list[np.ndarray],
    noise: Noise | None = None,
) -> Op:
    """`outputs[k][r, c] = graph(*(x[r, c] for x in inputs))[k]` over a rectangle.

    Inputs may be broadcast by a zero stride. With `noise`, the graph has an extra input, uniform on [0, 1).
    """
    constant = tuple(map(_is_constant_along, inputs))
    return _elementwise(graph, constant, rows, columns, inputs, outputs, list(noise or ()))


@kernel
def _elementwise(
    code: Code,
    graph: Graph,
    constant: tuple[tuple[bool, bool], ...],
    rows: Range,
    columns: Range,
    inputs: list[Matrix],
    outputs: list[Matrix],
    noise: list[Any],
) -> None:
    dtype = outputs[0].dtype
    lanes = lanes_of(dtype)
    printer = _Printer(code, graph, dtype, lanes)
    scalars = {k: x.base.load().splat(lanes) for k, x in enumerate(inputs) if all(constant[k])}
    uniform_row = uniform_rows(code, lanes, *noise) if noise else None
    with code.loop(rows.start, rows.stop) as row:
        starts = [x.row(row) for x in inputs]
        known = {k: starts[k].load().splat(lanes) for k in range(len(inputs)) if constant[k][1]} | scalars
        uniform = uniform_row(row) if uniform_row else None
        for column, mask in code.vectors(columns.start, columns.stop, lanes):
            loaded = [known[k] if k in known else (x + column).load(lanes) for k, x in enumerate(starts)]
            loaded += [uniform(column)] if uniform else []
            results = printer.values(printer.graph.outputs, {}, loaded.__getitem__)
            for output, result in zip(outputs, results, strict=True):
                (output.row(row) + column).store(result, mask)


def across_targets(
    graph: Graph,
    rows: Span,
    width: int,
    inputs: list[np.ndarray],
    outputs: list[np.ndarray],
    totals: np.ndarray | None = None,
    precise: bool = False,
) -> Op:
    """Evaluate a formula that may reduce over targets, on arrays shaped (targets, rows).

    With `totals`, the graph's first result is one value per row, and is added to `totals[row]`.
    With `precise`, the arithmetic is in float64 whatever the arrays hold.
    """
    constant = tuple(_is_constant_along(x)[1] for x in inputs)
    return _across_targets(graph, constant, precise, rows, width, inputs, outputs, totals)


@kernel
def _across_targets(
    code: Code,
    graph: Graph,
    constant: tuple[bool, ...],
    precise: bool,
    rows: Range,
    width: Value,
    inputs: list[Matrix],
    outputs: list[Matrix],
    totals: Matrix | None,
) -> None:
    lanes = lanes_of(inputs[0].dtype)
    printer = _Printer(code, graph, np.dtype(np.float64) if precise else inputs[0].dtype, lanes)
    steps, results = printer.graph.steps, list(printer.graph.outputs)
    wide_inputs = {int(step.value) for step in steps if step.operation == "input" and step.wide}

    with code.loop(rows.start, rows.stop, lanes) as row:

        def loader(target: Value | int) -> Callable[[int], Value]:
            def load(k: int) -> Value:
                start = inputs[k].row(target if k in wide_inputs else 0)
                return start.load().splat(lanes) if constant[k] else (start + row).load(lanes)

            return load

        known: dict[int, Value] = {}
        for group in _reduction_passes(printer.graph):
            starts = [-np.inf if steps[position].operation == "max" else 0.0 for position in group]
            running = [Variable(code.constant(start, printer.dtype, lanes)) for start in starts]
            with code.loop(0, width) as target:
                terms = printer.values([steps[p].arguments[0] for p in group], known, loader(target))
                for position, total, term in zip(group, running, terms, strict=True):
                    is_max = steps[position].operation == "max"
                    total.value = term.maximum(total.value) if is_max else total.value + term
            known |= {position: total.value for position, total in zip(group, running, strict=True)}

        if totals is not None:
            (per_row,) = printer.values([results.pop(0)], known, loader(0))
            place = totals.base + row
            place.store(
                place.load(lanes) + per_row.astype(np.float64), code.first_lanes(rows.stop - row, lanes)
            )
        with code.loop(0, width) as target:
            for output, result in zip(outputs, printer.values(results, known, loader(target)), strict=True):
                (output.row(target) + row).store(result.astype(output.dtype))


def _reduction_passes(graph: Graph) -> list[list[int]]:
    """Reductions grouped so that each group depends only on earlier ones, and can share one loop."""
    depths: list[int] = []
    passes: dict[int, list[int]] = {}
    for position, step in enumerate(graph.steps):
        depths.append(max((depths[argument] for argument in step.arguments), default=0))
        if step.operation in REDUCTIONS:
            depths[-1] += 1
            passes.setdefault(depths[-1], []).append(position)
    return [passes[depth] for depth in sorted(passes)]
