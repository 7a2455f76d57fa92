"""A traced formula as plain, hashable data, and the loop that every printer of it shares."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from densefit.formula.primitives import PRIMITIVES
from densefit.formula.tracing import apply, as_node, as_number, in_order


class Step(NamedTuple):
    operation: str
    arguments: tuple[int, ...]
    value: float
    """A constant's value, or an input's position."""
    wide: bool


def rebuild(step: Step, arguments: list[Any]) -> Any:
    return as_node(step.value) if step.operation == "constant" else apply(step.operation, *arguments)


class Graph(NamedTuple):
    """Steps in order of evaluation, none repeated, and the positions of those that are results."""

    steps: tuple[Step, ...]
    outputs: tuple[int, ...]

    @classmethod
    def of(cls, results: Iterable[Any]) -> "Graph":
        outputs = [as_number(result) for result in results]
        steps: dict[Step, int] = {}
        position: dict[int, int] = {}
        for node in in_order(outputs):
            arguments = tuple(position[id(argument)] for argument in node.arguments)
            step = Step(node.operation, arguments, node.value, node.wide)
            position[id(node)] = steps.setdefault(step, len(steps))
        return cls(tuple(steps), tuple(position[id(node)] for node in outputs))

    def interpret(self, inputs: Sequence[Any], perform: Callable[[Step, list[Any]], Any]) -> list[Any]:
        """Call `perform(step, arguments)` on every step but the inputs, and return the results."""
        values: list[Any] = []
        for step in self.steps:
            if step.operation == "input":
                values.append(inputs[int(step.value)])
            else:
                values.append(perform(step, [values[position] for position in step.arguments]))
        return [values[position] for position in self.outputs]

    @property
    def n_inputs(self) -> int:
        return 1 + max((int(step.value) for step in self.steps if step.operation == "input"), default=0)

    def retrace(self, inputs: Sequence[Any]) -> list[Any]:
        """The results as nodes again, so that a larger formula can be built on them."""
        return self.interpret(inputs, rebuild)

    def evaluate(self, *inputs: np.ndarray) -> list[np.ndarray]:
        """The results in NumPy, each broadcast to the inputs' common shape if it is constant."""
        shape = np.broadcast_shapes(*(array.shape for array in inputs))

        def perform(step: Step, arguments: list[Any]) -> Any:
            if step.operation == "constant":
                return step.value
            if step.operation == "sum":
                arguments = [np.broadcast_to(arguments[0], shape)]
            return PRIMITIVES[step.operation].value(*arguments)

        # Both branches of a `where` are computed, and the rejected one may overflow.
        with np.errstate(all="ignore"):
            results = self.interpret(inputs, perform)
        return [np.full(shape, result) if np.ndim(result) == 0 else result for result in results]
