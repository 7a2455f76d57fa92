"""The formulas that a step compiles, assembled from a likelihood, an activation and an optimiser."""

import functools
from typing import Any, NamedTuple

import numpy as np

from densefit.formula import Graph, differentiate, symbols
from densefit.formula.tracing import apply, as_number
from densefit.likelihoods import Layout, Likelihood
from densefit.network.dataset import Form
from densefit.optimizers import Optimizer


def _formula(n_inputs: int, function: Any) -> Graph:
    return Graph.of(function(*symbols([False] * n_inputs)))


COPY = _formula(1, lambda x: [x])
MULTIPLY = _formula(2, lambda a, b: [a * b])
MULTIPLY_THREE = _formula(3, lambda a, b, c: [a * b * c])
THROUGH_GATE = _formula(3, lambda gradient, value, gate: [gradient * gate, gradient * value])


@functools.cache
def sum_graph(n_terms: int) -> Graph:
    return _formula(n_terms, lambda *terms: [sum(terms)])


def value_only(value_and_slope: Graph) -> Graph:
    return value_and_slope._replace(outputs=value_and_slope.outputs[:1])


@functools.lru_cache(maxsize=64)
def with_dropout(graph: Graph) -> Graph:
    """Adds the inputs (rate, 1 / (1 - rate), uniform noise), and drops all results of an element together."""
    *inputs, rate, boost, noise = symbols([False] * (graph.n_inputs + 3))
    kept = np.where(noise < rate, 0.0, boost)
    return Graph.of(result * kept for result in graph.retrace(inputs))


def mean_graph(likelihood: Likelihood, layout: Layout) -> Graph:
    """From heads to the blocks that `predict` returns."""
    blocks = likelihood.mean(*symbols([True] * layout.n_heads))
    return Graph.of(blocks if isinstance(blocks, list | tuple) else [blocks])


def loss_graph(likelihood: Likelihood, layout: Layout, form: Form, with_gradient: bool) -> Graph:
    """From heads, targets, extras, weight and scale to a row's weighted loss, and `scale` times its gradient.

    With `form.labels` the targets are two inputs: the row's class, and each output's own class number.
    """
    n_heads, n_extras = layout.n_heads, len(form.extras)
    targets_wide = [False, True] if form.labels else [True] * layout.n_target_blocks
    *inputs, weight, scale = symbols([True] * n_heads + targets_wide + [True] * n_extras + [False, False])
    heads, targets = inputs[:n_heads], inputs[n_heads : len(inputs) - n_extras]
    extras = dict(zip(form.extras, inputs[len(inputs) - n_extras :], strict=True))
    y = as_number(targets[0] == targets[1]) if form.labels else targets if len(targets) > 1 else targets[0]
    loss = as_number((form.objective or likelihood).loss(y, *heads, **extras))
    weight = weight if form.weighted else 1.0
    total = (apply("sum", loss) if loss.wide else loss) * weight
    return Graph.of([total, *(differentiate(loss, heads, weight * scale) if with_gradient else [])])


class UpdateForm(NamedTuple):
    """Which terms an update has. Their sizes are run-time coefficients, so changing one compiles nothing."""

    optimizer: type[Optimizer]
    n_moments: int
    coefficients: tuple[str, ...]
    clears_gradient: bool


@functools.cache
def update_graph(form: UpdateForm) -> Graph:
    """From (gradient, theta, moments, [average], two bias masks, coefficients) to the new state."""
    n_state = 1 + form.n_moments + ("averaging" in form.coefficients)
    gradient, *inputs = symbols([False] * (1 + n_state + 2 + len(form.coefficients)))
    theta, *remembered = inputs[:n_state]
    is_weight = inputs[n_state] * inputs[n_state + 1]
    c = dict(zip(form.coefficients, inputs[n_state + 2 :], strict=True))
    if "l1" in c:
        gradient = gradient + c["l1"] * is_weight * np.sign(theta)
    if "l2" in c:
        gradient = gradient + 2 * c["l2"] * is_weight * theta
    direction, moments = form.optimizer.direction(gradient, remembered[: form.n_moments], c)
    if "decay" in c:
        direction = direction + c["decay"] * is_weight * theta
    theta = theta - c["rate"] * direction
    if "shrink" in c:
        theta = theta - np.clip(theta, -c["rate"] * c["shrink"], c["rate"] * c["shrink"])
    averages = [average + c["averaging"] * (theta - average) for average in remembered[form.n_moments :]]
    return Graph.of([theta, *moments, *averages, *([0.0] if form.clears_gradient else [])])
