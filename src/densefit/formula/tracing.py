"""Stand-ins for arrays that record what NumPy does to them."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NoReturn

import numpy as np
import scipy
from numpy.lib.mixins import NDArrayOperatorsMixin

from densefit.formula.primitives import COMPARISONS, LOGICAL, PRIMITIVES, REDUCTIONS


class TraceError(TypeError):
    """A formula used an operation that cannot be differentiated and compiled."""


def _refuse(operation: str, advice: str = "use NumPy's element-wise functions") -> NoReturn:
    raise TraceError(f"cannot trace {operation} in a formula: {advice}")


class Node(NDArrayOperatorsMixin):
    """One value of a formula. A `wide` node has a value per target; the others have one per row."""

    __slots__ = ("arguments", "operation", "value", "wide")

    def __init__(
        self, operation: str, arguments: tuple["Node", ...] = (), value: float = 0.0, wide: bool = False
    ) -> None:
        self.operation, self.arguments, self.value, self.wide = operation, arguments, value, wide

    def is_constant(self, value: float | None = None) -> bool:
        return self.operation == "constant" and value in (None, self.value)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        # `x += 1` arrives with out=(x,). Returning a new node gives it its usual meaning.
        out = options.pop("out", inputs[:1])
        if method != "__call__" or options or out[0] is not inputs[0]:
            _refuse(f"{ufunc.__name__}.{method} with these arguments")
        if ufunc.__name__ in PRIMITIVES:
            return apply(ufunc.__name__, *inputs)
        return _composite(ufunc.__name__)(*map(as_node, inputs))

    def __array_function__(self, function: Callable[..., Any], types: Any, args: Any, kwargs: Any) -> Any:
        return _composite(function.__name__)(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        function = _composite(name)
        return lambda *args, **kwargs: function(self, *args, **kwargs)

    def __bool__(self) -> NoReturn:
        _refuse("bool() (an if, and, or, min or max on an array)", "use np.where, np.minimum or np.maximum")

    def __float__(self) -> NoReturn:
        _refuse("float() (the math module calls it)")

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        _refuse("a conversion to an array (np.asarray)")

    def __getitem__(self, key: Any) -> NoReturn:
        _refuse("indexing")

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        _refuse("assignment to elements", "use np.where")


def symbols(wide: Sequence[bool]) -> list[Any]:
    """A formula's inputs, in order."""
    return [Node("input", value=position, wide=is_wide) for position, is_wide in enumerate(wide)]


def as_node(value: Any) -> Node:
    if isinstance(value, Node):
        return value
    if np.ndim(value) or np.asarray(value).dtype.kind not in "biuf":
        _refuse(f"a value of type {type(value).__name__}", "constants must be single numbers")
    return Node("constant", value=float(value))


def _is_condition(node: Node) -> bool:
    return node.operation in COMPARISONS + LOGICAL


def as_number(value: Any) -> Node:
    node = as_node(value)
    return apply("where", node, 1.0, 0.0) if _is_condition(node) else node


def _as_condition(value: Any) -> Node:
    node = as_node(value)
    return node if _is_condition(node) else Node("not_equal", (node, as_node(0)), wide=node.wide)


def apply(operation: str, *inputs: Any) -> Node:
    """The node for a primitive, with constants folded and the identities of arithmetic removed."""
    n_conditions = len(inputs) if operation in LOGICAL else int(operation == "where")
    nodes = (*map(_as_condition, inputs[:n_conditions]), *map(as_number, inputs[n_conditions:]))
    if operation in REDUCTIONS:
        return Node(operation, nodes)
    if operation in PRIMITIVES and all(node.is_constant() for node in nodes):
        return as_node(PRIMITIVES[operation].value(*(node.value for node in nodes)))
    if operation in ("add", "multiply", "maximum", "minimum", "logaddexp") and nodes[0].is_constant():
        nodes = nodes[::-1]
    if operation in ("add", "subtract") and nodes[1].is_constant(0.0):
        return nodes[0]
    if operation in ("multiply", "divide") and nodes[1].is_constant(1.0):
        return nodes[0]
    if operation == "divide" and nodes[1].is_constant() and nodes[1].value:
        return apply("multiply", nodes[0], 1 / nodes[1].value)
    return Node(operation, nodes, wide=any(node.wide for node in nodes))


def in_order(outputs: Iterable[Node]) -> list[Node]:
    """Every node that the outputs need, each after its arguments."""
    done: dict[int, Node] = {}
    pending = list(outputs)[::-1]
    while pending:
        missing = [argument for argument in pending[-1].arguments if id(argument) not in done]
        if missing:
            pending.extend(missing)
        else:
            done.setdefault(id(pending[-1]), pending.pop())
    return list(done.values())


def _power(base: Any, exponent: Any) -> Any:
    if not exponent.is_constant() or not (2 * exponent.value).is_integer() or abs(exponent.value) > 16:
        return np.exp(exponent * np.log(base))
    size = abs(exponent.value)
    result = math.prod([base] * int(size), start=np.sqrt(base) if size % 1 else as_node(1))
    return result if exponent.value >= 0 else 1 / result


def _reduction(operation: str) -> Callable[..., Any]:
    def reduce(x: Node, axis: int | None = None, *, keepdims: bool = False) -> Node:
        if axis not in (1, -1):
            _refuse(f"{operation} over axis {axis}", "reduce over the targets, with axis=-1")
        return apply(operation, x) if x.wide else x

    return reduce


def _clip(x: Any, low: Any = None, high: Any = None) -> Any:
    x = x if low is None else np.maximum(x, low)
    return x if high is None else np.minimum(x, high)


_COMPOSITES: dict[str, Callable[..., Any]] = {
    "where": lambda condition, a, b: apply("where", condition, a, b),
    "sum": _reduction("sum"),
    "max": _reduction("max"),
    "min": lambda x, *args, **kwargs: -np.max(-x, *args, **kwargs),
    "clip": _clip,
    "zeros_like": lambda x: as_node(0),
    "ones_like": lambda x: as_node(1),
    "greater": lambda a, b: np.less(b, a),
    "greater_equal": lambda a, b: np.less_equal(b, a),
    "bitwise_and": np.logical_and,
    "bitwise_or": np.logical_or,
    "invert": np.logical_not,
    "isnan": lambda x: x != x,
    "positive": lambda x: x,
    "fabs": np.absolute,
    "sign": lambda x: np.where(x > 0, 1.0, np.where(x < 0, -1.0, 0.0)),
    "square": lambda x: x * x,
    "reciprocal": lambda x: 1 / x,
    "power": _power,
    "hypot": lambda a, b: np.sqrt(a * a + b * b),
    "exp2": lambda x: np.exp(x * math.log(2)),
    "log2": lambda x: np.log(x) / math.log(2),
    "log10": lambda x: np.log(x) / math.log(10),
    "sinh": lambda x: 0.5 * (np.expm1(x) - np.expm1(-x)),
    "cosh": lambda x: 0.5 * (np.exp(x) + np.exp(-x)),
    "arcsinh": lambda x: np.where(x < 0, -np.log(np.hypot(x, 1) - x), np.log(np.hypot(x, 1) + x)),
    "erf": lambda x: 2 * scipy.special.ndtr(x * math.sqrt(2)) - 1,
    "erfc": lambda x: 2 * scipy.special.ndtr(-x * math.sqrt(2)),
    "log_expit": lambda x: -np.logaddexp(-x, 0),
    "xlogy": lambda x, y: np.where(x == 0, 0.0, x * np.log(y)),
    "betaln": lambda a, b: apply("gammaln", a) + apply("gammaln", b) - apply("gammaln", a + b),
}


def _composite(name: str) -> Callable[..., Any]:
    if name not in _COMPOSITES:
        _refuse(repr(name), "write it with arithmetic, np.where, np.exp, np.log and the like")
    return _COMPOSITES[name]
