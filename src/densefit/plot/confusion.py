"""Which classes are taken for which."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from densefit.plot.canvas import axes_or_new, label, name_ticks, short
from densefit.plot.evidence import gather
from densefit.plot.subject import as_subject

_MOST_ROWS, _MOST_CLASSES, _MOST_NUMBERED = 200_000, 20, 12


def confusion_matrix(
    model: Any,
    X: Any,
    y: Any,
    *,
    target: Any = None,
    sample_weight: Any = None,
    held_out: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Rows counted by actual and predicted class, and shaded by their share of the actual class.

    With `target`, or with several labels, it is one class or label against the rest. Past 20 classes, the
    rarest share one row and one column. Weights are scaled to a mean of 1.
    """
    subject = as_subject(model)
    if subject.kind == "quantities":
        raise ValueError("confusion_matrix is for classes; for numbers use predicted_vs_actual")
    output = subject.output(target)
    evidence = gather(model, subject, X, y, _MOST_ROWS, sample_weight, None, held_out)
    if subject.kind == "labels":
        pairs = np.array([evidence.actual[:, output], evidence.expected[:, output]]) > 0.5
    else:
        pairs = np.array([evidence.actual.argmax(axis=1), evidence.expected.argmax(axis=1)])
        pairs = pairs if target is None else pairs == output
    names, what = subject.outputs, "class"
    if pairs.dtype == bool:
        names, what, pairs = ["no", "yes"], short(names[output]), pairs.astype(int)
    elif len(names) > _MOST_CLASSES:
        frequency = np.bincount(pairs[0], evidence.weight, len(names))
        kept = np.sort(np.argsort(-frequency, kind="stable")[: _MOST_CLASSES - 1])
        pairs = np.where(np.isin(pairs, kept), np.searchsorted(kept, pairs), len(kept))
        names = [*(names[k] for k in kept), f"({len(names) - len(kept):,} others)"]
    counts = np.zeros((len(names), len(names)))
    np.add.at(counts, tuple(pairs), evidence.weight / evidence.weight.mean())
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300)

    ax, places = axes_or_new(ax), np.arange(len(names))
    ax.pcolormesh(places, places, shares, cmap="Blues", vmin=0, vmax=1)
    ax.set_ylim(len(names) - 0.5, -0.5)
    for row, column in np.ndindex(counts.shape if len(names) <= _MOST_NUMBERED else (0, 0)):
        color, size = "white" if shares[row, column] > 0.55 else "black", 10 if len(names) < 7 else 7
        ax.text(column, row, f"{counts[row, column]:,.0f}", ha="center", va="center", color=color, size=size)
    name_ticks(ax.xaxis, names)
    name_ticks(ax.yaxis, names)
    label(ax, f"Predicted {what}", f"Actual {what}", evidence.description)
    return ax
