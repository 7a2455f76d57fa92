"""Reverse-mode differentiation, from graph to graph."""

from collections.abc import Callable, Sequence
from typing import Any

from densefit.formula.primitives import PRIMITIVES
from densefit.formula.tracing import Node, TraceError, apply, as_node, as_number, in_order


def differentiate(output: Any, inputs: Sequence[Node], seed: Any = 1.0) -> list[Any]:
    """`seed` times the derivative of `output` (summed over targets, if it is wide) by each input."""
    output = as_number(output)
    order = in_order([output])
    varying = {id(node) for node in inputs}
    for node in order:
        if node.operation != "detach" and any(id(argument) in varying for argument in node.arguments):
            varying.add(id(node))

    adjoints = {id(output): as_node(seed)}
    for node in reversed(order):
        if not node.arguments or id(node) not in adjoints or id(node) not in varying:
            continue
        partials = PRIMITIVES[node.operation].partials
        if not partials:
            raise TraceError(f"cannot differentiate {node.operation!r} in a formula")
        for argument, partial in zip(node.arguments, partials, strict=False):
            if partial is None or id(argument) not in varying:
                continue
            share = _through_masks(adjoints[id(node)], partial, node)
            if node.wide and not argument.wide:
                share = apply("sum", share)
            known = adjoints.get(id(argument))
            adjoints[id(argument)] = share if known is None else _add(known, share)
    return [adjoints.get(id(node), as_node(0)) for node in inputs]


def _live_branch(adjoint: Node) -> int:
    """Which argument of a `where` is not a constant zero; 0 if the adjoint is no such mask."""
    if adjoint.operation != "where":
        return 0
    return 1 if adjoint.arguments[2].is_constant(0.0) else 2 if adjoint.arguments[1].is_constant(0.0) else 0


def _masked_like(mask: Node, value: Any) -> Node:
    branches = (value, 0.0) if _live_branch(mask) == 1 else (0.0, value)
    return apply("where", mask.arguments[0], *branches)


def _through_masks(adjoint: Node, partial: Callable[..., Any], node: Node) -> Node:
    # The branch that np.where rejects may hold an infinity or a NaN, which a zero adjoint would not
    # erase. So the mask stays outermost, and the chain rule is applied inside it.
    branch = _live_branch(adjoint)
    if branch:
        return _masked_like(adjoint, _through_masks(adjoint.arguments[branch], partial, node))
    return as_node(partial(adjoint, node, *node.arguments))


def _add(a: Node, b: Node) -> Node:
    branch = _live_branch(a)
    if branch and branch == _live_branch(b) and a.arguments[0] is b.arguments[0]:
        return _masked_like(a, _add(a.arguments[branch], b.arguments[branch]))
    return apply("add", a, b)
