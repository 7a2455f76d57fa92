"""The prediction over a plane of two columns."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from scipy import sparse, stats

from densefit.columns import take_rows
from densefit.plot.canvas import axes_or_new, label, legend, short
from densefit.plot.encoded import Encoded
from densefit.plot.evidence import draw_sample
from densefit.plot.subject import Subject, as_subject

_MOST_POINTS, _MOST_SIDE, _MOST_NAMED = 500, 160, 10


def decision_boundary(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    columns: Sequence[str | int] | None = None,
    target: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The most likely class over two number columns, paler where it is less sure, under a sample of rows.

    `columns` are by default the first two numbers. The others are held at their median or commonest level.
    With `target`, or with several labels, it is one class or label against the rest.
    """
    subject = as_subject(model)
    if subject.kind == "quantities":
        raise ValueError("decision_boundary is for classes; for numbers use partial_dependence")
    output, pair = subject.output(target), _pair(subject, columns)
    sample = draw_sample(subject, X, y, _MOST_POINTS)
    points = [subject.read(sample.X, column)[0].astype(np.float64) for column in pair]
    side = int(subject.affordable_rows(_MOST_SIDE**2, least=30**2) ** 0.5)
    edges = [_span(subject.columns[c].name, values, side) for c, values in zip(pair, points, strict=True)]
    scaled = [subject.scaled(subject.columns[c].scalings[0], at) for c, at in zip(pair, edges, strict=True)]
    plane = Encoded(take_rows(_typical(subject, sample.encoded.features), np.zeros(side**2, int)))
    slots = subject.slots()
    chances = subject.mean(
        plane.fixed([slots[c][0] for c in pair], np.dstack(np.meshgrid(*scaled)).reshape(-1, 2))
    )
    names, actual = subject.outputs, None if y is None else subject.actual(sample.y)
    if target is not None or subject.kind == "labels":
        names, chances = [f"not {names[output]}", names[output]], _against_rest(chances, output)
        actual = None if actual is None else _against_rest(actual, output)

    ax, chances = axes_or_new(ax), chances.reshape(side, side, -1)
    colors = np.array([to_rgb(f"C{k}") for k in range(len(names))])
    if len(names) > _MOST_NAMED:
        colors = colormaps["turbo"](np.linspace(0, 1, len(names)))[:, :3]
    best, runner_up = chances.argmax(axis=2), np.partition(chances, -2, axis=2)[..., -2]
    tint = 0.08 + 0.32 * (chances.max(axis=2) - runner_up)[..., None]
    extent = (edges[0][0], edges[0][-1], edges[1][0], edges[1][-1])
    ax.imshow(
        1 - tint * (1 - colors[best]), origin="lower", extent=extent, aspect="auto", interpolation="bilinear"
    )
    for k in np.unique(best)[1:][: 2 * _MOST_NAMED]:
        lead = chances[..., k] - np.where(best == k, runner_up, chances.max(axis=2))
        ax.contour(*edges, lead, levels=[0], colors="0.2", linewidths=1)
    point_colors: Any = "0.3" if actual is None else colors[actual.argmax(axis=1)]
    ax.scatter(points[0], points[1], 14, point_colors, edgecolors="white", linewidths=0.4)
    if len(names) <= _MOST_NAMED:
        keys = [ax.plot([], [], "o", color=color)[0] for color in colors]
        legend(ax, list(zip(keys, map(short, names), strict=True)), loc="upper right")
    ax.set(xlim=extent[:2], ylim=extent[2:])
    held = "other columns typical, " * (len(slots) > 2)
    label(
        ax,
        short(subject.columns[pair[0]].name),
        short(subject.columns[pair[1]].name),
        held + sample.description,
    )
    return ax


def _pair(subject: Subject, columns: Sequence[str | int] | None) -> list[int]:
    numbers = [position for position, column in enumerate(subject.columns) if column.kind == "number"]
    pair = numbers[:2] if columns is None else list(map(subject.column, columns))
    if len(pair) != 2 or len(set(pair) & set(numbers)) != 2:
        got = ", ".join(f"{subject.columns[c].name!r} (a {subject.columns[c].kind})" for c in pair)
        raise ValueError(f"a decision boundary needs two different number columns, got {got or 'none'}")
    return pair


def _span(name: str, values: np.ndarray, n_steps: int) -> np.ndarray:
    """Even steps over the values, but not out to a few that lie far from the rest."""
    if np.isnan(values).all():
        raise ValueError(f"Column {name!r} is missing in every row that was looked at.")
    least, low, high, most = np.nanquantile(values, [0, 0.02, 0.98, 1])
    if high > low:
        least, most = max(least, low - (high - low) / 2), min(most, high + (high - low) / 2)
    margin = 0.05 * (most - least or abs(most) or 1)
    return np.linspace(least - margin, most + margin, n_steps)


def _typical(subject: Subject, features: Any) -> Any:
    """One row of medians and commonest levels. For sparse rows that is zeros."""
    if sparse.issparse(features):
        return features[:1] * 0
    ordered = np.sort(features, axis=0)
    row = np.take_along_axis(ordered, (~np.isnan(ordered)).sum(axis=0, keepdims=True) // 2, axis=0)
    levels = [slot for slot, feature in enumerate(subject.features) if feature.n_levels]
    if levels:
        row[0, levels] = stats.mode(features[:, levels]).mode
    return row


def _against_rest(values: np.ndarray, output: int) -> np.ndarray:
    return np.column_stack([1 - values[:, output], values[:, output]])
