"""How a network learns: its losses, its activations and its gradients."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from densefit.activations import Activation, as_activation, value_and_slope
from densefit.estimators.base import Estimator
from densefit.network import History
from densefit.plot import canvas
from densefit.plot.canvas import axes_or_new, legend
from densefit.plot.evidence import draw_sample
from densefit.plot.subject import as_subject

_GRADIENT_ROWS = 5000


def learning_curves(source: Any, *, label: str = "", ax: Axes | None = None) -> Axes:
    """Training and held-out loss, with a dot at the lowest held-out loss.

    Args:
        source: The `History` that `Network.fit` returned, several of them, or a fitted estimator.
        label: Names these curves in the legend, where several calls share the axes.
    """
    of_members = isinstance(source, Estimator)
    if of_members and source.members_ and not hasattr(source, "histories_"):
        raise ValueError("this model has no learning curves: only fit records them, and they are not saved")
    histories = source.histories_ if of_members else source if isinstance(source, Sequence) else [source]
    if not histories or not all(isinstance(history, History) for history in histories):
        raise TypeError(f"expected the History that Network.fit returns, or an estimator; got {source!r:.80}")
    ax = axes_or_new(ax)
    lines: dict[str, Line2D] = {}
    for history in histories:
        for name, losses in (("training", history.loss), ("held-out", history.val_loss)):
            if not losses:
                continue
            # Members record their losses at evenly spaced epochs, not at every one.
            steps = np.arange(1, len(losses) + 1) * (100 / len(losses) if of_members else 1)
            color = lines[name].get_color() if name in lines else None
            if label and name == "held-out":
                color = lines["training"].get_color()
            dot = [int(np.argmin(losses))] if name == "held-out" or len(losses) == 1 else []
            style = "--" if label and name == "training" and history.val_loss else "-"
            (lines[name],) = ax.plot(
                steps, losses, style, color=color, marker="o", markevery=dot, alpha=len(histories) ** -0.2
            )
            lines[name].set(markersize=5 * bool(dot), linewidth=1.3)
    if lines:
        words = [
            f"{label}, {name}" if label and len(lines) > 1 else label or name.capitalize() for name in lines
        ]
        legend(ax, list(zip(lines.values(), words, strict=True)))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, nbins="auto", steps=[1, 2, 5, 10]))
    members = f"{len(histories)} member{'s' * (len(histories) > 1)}" if of_members else ""
    canvas.label(ax, "Progress of training (%)" if of_members else "Epoch", "Loss", members)
    return ax


def activations(*choices: str | Activation, limit: float = 4.0, ax: Axes | None = None) -> Axes:
    """Each activation from `-limit` to `limit`, solid, and the derivative that training uses, dashed.

    A choice is a name, an object such as `Softplus(k=5)`, or a NumPy function.
    """
    if not limit > 0:
        raise ValueError(f"limit must be positive, got {limit!r}")
    choices = choices or ("sigmoid", "tanh", "relu")
    positive = np.linspace(limit * 1e-9, limit, 400)
    z = np.concatenate([-positive[::-1], positive])
    curves = [value_and_slope(as_activation(choice)).evaluate(z) for choice in choices]
    ax, entries = axes_or_new(ax), []
    for choice, (value, slope) in zip(choices, curves, strict=True):
        (line,) = ax.plot(z, np.broadcast_to(value, z.shape))
        # The break at zero shows a kink as a jump, with no line across it.
        broken = [
            np.insert(np.broadcast_to(a, z.shape).astype(float), len(positive), np.nan) for a in (z, slope)
        ]
        ax.plot(*broken, "--", color=line.get_color(), linewidth=1.2)
        entries.append((line, getattr(choice, "__name__", str(choice))))
    legend(ax, entries, loc="upper left")
    canvas.label(ax, "z", "Activation (solid) and derivative (dashed)")
    return ax


def gradient_sizes(
    model: Any,
    X: Any,
    y: Any,
    *,
    label: str = "",
    sample_weight: Any = None,
    exposure: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The root mean square of the loss's gradient over each layer's weights, on a logarithmic axis.

    For an estimator it is that of the first member. A layer whose gradient is exactly zero is named.
    """
    subject = as_subject(model)
    sample = draw_sample(subject, X, y, subject.affordable_rows(_GRADIENT_ROWS, 3), sample_weight, exposure)
    gradients, _ = subject.members[0].gradients(
        sample.encoded.features,
        subject.for_networks(sample.y),
        sample.weight,
        exposure=sample.encoded.exposure,
    )
    sizes = np.array([np.sqrt(np.mean(np.square(gradient, dtype=np.float64))) for gradient in gradients])
    ax, layers = axes_or_new(ax), np.arange(1, len(sizes) + 1)
    ax.set_yscale("log")
    (line,) = ax.plot(layers, np.where(sizes > 0, sizes, np.nan), "o-")
    for layer in layers[sizes == 0]:
        ax.text(layer, 0.02, "zero", transform=ax.get_xaxis_transform(), ha="center", color=line.get_color())
    if not any(np.isfinite(other.get_ydata()).any() for other in ax.lines):
        ax.set_ylim(1e-10, 1, auto=None)
    ax.set_xlim(0.5, max(len(sizes) + 0.5, ax.get_xlim()[1]))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if label:
        legend(ax, [(line, label)])
    canvas.label(ax, "Layer, from the inputs", "Size of the weights' gradient", sample.description)
    return ax
