"""Predictions beside what happened."""

from contextlib import suppress
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from densefit.arguments import check_count
from densefit.distributions import UnavailableError
from densefit.plot.canvas import GUIDE, axes_or_new, label, legend, short
from densefit.plot.evidence import Evidence, gather
from densefit.plot.subject import as_subject

_MOST_POINTS = 400
_INTERVAL_ROWS, _CDF_ROWS, _BINNED_ROWS = 5000, 20_000, 200_000


def predicted_vs_actual(
    model: Any,
    X: Any,
    y: Any,
    *,
    coverage: float | None = 0.9,
    target: Any = None,
    sample_weight: Any = None,
    exposure: Any = None,
    held_out: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Each row's actual value against its prediction, on a bar that spans its interval.

    The legend gives the share of rows inside their intervals. There are no bars with `coverage=None`, or
    for a likelihood that predicts only a mean.
    """
    subject = as_subject(model)
    if subject.kind != "quantities":
        raise ValueError(
            "predicted_vs_actual is for numbers; for classes use calibration or confusion_matrix"
        )
    output = subject.output(target)
    evidence = gather(model, subject, X, y, _INTERVAL_ROWS, sample_weight, exposure, held_out)
    actual, expected, ends = evidence.actual[:, output], evidence.expected[:, output], None
    if coverage is not None:
        with suppress(UnavailableError):
            ends = evidence.distribution().interval(coverage).reshape(len(actual), -1, 2)[:, output]
    ax, shown = axes_or_new(ax), slice(_MOST_POINTS)
    outside = np.zeros(len(actual), bool) if ends is None else (actual < ends[:, 0]) | (actual > ends[:, 1])
    ax.scatter(
        expected[shown], actual[shown], 9, np.where(outside[shown], "C3", "C0"), linewidths=0, zorder=3
    )
    _diagonal(ax, expected[shown])
    if ends is not None:
        bars = ax.vlines(expected[shown], *ends[shown].T, color="C0", alpha=0.18, linewidth=1.5)
        inside = np.average(~outside, weights=evidence.weight)
        legend(ax, [(bars, f"{100 * (coverage or 0):g}% intervals, holding {inside:.1%}")], loc="upper left")
    name, drawn = short(subject.outputs[output]), f", {_MOST_POINTS} drawn" * (len(actual) > _MOST_POINTS)
    label(ax, f"Predicted {name}", f"Actual {name}", evidence.description + drawn)
    return ax


def calibration(
    model: Any,
    X: Any,
    y: Any,
    *,
    target: Any = None,
    sample_weight: Any = None,
    exposure: Any = None,
    held_out: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """Stated chances against how often they came true. A calibrated model lies on the diagonal.

    For numbers, the chances are the coverages of central intervals. For classes they are probabilities: of
    `target`, or by default of the second of two classes, of the most likely of more, or of all labels.
    """
    subject = as_subject(model)
    output, of_numbers = subject.output(target), subject.kind == "quantities"
    most = _CDF_ROWS if of_numbers else _BINNED_ROWS
    evidence = gather(model, subject, X, y, most, sample_weight, exposure, held_out)
    actual, expected, weight = evidence.actual, evidence.expected, evidence.weight
    name = short(subject.outputs[output])
    if of_numbers:
        stated = np.linspace(0, 1, 21)
        inside = 2 * np.abs(_ranks(evidence, output) - 0.5) <= stated[:, None]
        ax = axes_or_new(ax)
        ax.plot(stated, np.average(inside, axis=1, weights=weight), "o-", markersize=3)
        label(ax, f"Coverage asked for {name}", "Share of rows inside", evidence.description)
    else:
        if target is None and subject.kind == "labels":
            name, weight = "each label", np.repeat(weight, actual.shape[1])
        else:
            chosen = np.full((len(actual), 1), output)
            if target is None and actual.shape[1] > 2:
                name, chosen = "the most likely class", expected.argmax(axis=1, keepdims=True)
            actual, expected = (np.take_along_axis(values, chosen, 1) for values in (actual, expected))
        stated, observed, _, n_rows = _binned(expected.ravel(), actual.ravel(), weight, 10)
        low, high = _wilson(observed, n_rows)
        ax = axes_or_new(ax)
        ax.errorbar(stated, observed, np.abs([observed - low, high - observed]), fmt="o-", markersize=4)
        label(ax, f"Predicted probability of {name}", "Observed share", evidence.description)
        stated = np.concatenate([stated, low, high])  # Both axes then span the same chances.
    _diagonal(ax, stated)
    return ax


def actual_vs_expected(
    model: Any,
    X: Any,
    y: Any,
    *,
    bins: int = 10,
    target: Any = None,
    sample_weight: Any = None,
    exposure: Any = None,
    held_out: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """The actual and the predicted average in each decile of the prediction, with two standard errors.

    Given an exposure, these are rates, and each decile holds an equal share of the exposure.
    """
    check_count("bins", bins)
    subject = as_subject(model)
    output = subject.output(target)
    evidence = gather(model, subject, X, y, _BINNED_ROWS, sample_weight, exposure, held_out)
    name, size = short(subject.outputs[output]), np.ones(len(evidence.weight))
    what = f"Mean {name}" if subject.kind == "quantities" else f"Share of {name}"
    if evidence.exposure is not None:
        size = np.broadcast_to(evidence.exposure, evidence.actual.shape)[:, output]
        what = f"{name} per unit of {short(subject.exposure_name or 'exposure')}"
    if not (exposed := size > 0).any():
        raise ValueError("the exposure is zero in every row")
    rates = [values[exposed, output] / size[exposed] for values in (evidence.expected, evidence.actual)]
    expected, actual, error, _ = _binned(rates[0], rates[1], (evidence.weight * size)[exposed], bins)
    ax, places = axes_or_new(ax), np.arange(1, len(actual) + 1)
    (line,) = ax.plot(places, expected, "s-", color="C1", markersize=4)
    (points,) = ax.plot(places, actual, "o", color="C0", markersize=5)
    ax.vlines(places, actual - 2 * error, actual + 2 * error, color="C0")
    ax.xaxis.get_major_locator().set_params(integer=True, nbins=12, min_n_ticks=1)  # type: ignore[call-arg]
    legend(ax, [(line, "Expected"), (points, "Actual")], loc="upper left")
    label(ax, f"{'Decile' if len(places) == 10 else 'Group'} of the prediction", what, evidence.description)
    return ax


def _diagonal(ax: Axes, values: np.ndarray) -> None:
    ends = [values.min(), values.max()]
    ax.plot(ends, ends, **GUIDE)


def _ranks(evidence: Evidence, output: int) -> np.ndarray:
    """Where each actual value falls in its own distribution: uniform on (0, 1) if that is right.

    A count or an exact zero spans a stretch of ranks, and gets a random one of them.
    """
    distribution, actual = evidence.distribution(), evidence.actual
    just_below = actual - (0.5 if distribution.is_discrete else 1e-12 * (np.abs(actual).max(axis=0) + 1e-200))
    low, high = (distribution.cdf(at).reshape(actual.shape)[:, output] for at in (just_below, actual))
    return low + (high - low) * np.random.default_rng(1).random(len(actual))


def _binned(expected: np.ndarray, actual: np.ndarray, weight: np.ndarray, n_bins: int) -> list[np.ndarray]:
    """For groups of equal weight: the two means, the actual mean's standard error, and the effective rows."""
    # Equal predictions stay together, so that no difference appears where the model sees none.
    tie = np.unique(expected, return_inverse=True)[1]
    tie_weight = np.bincount(tie, weight)
    middles = (np.cumsum(tie_weight) - tie_weight / 2) / tie_weight.sum()
    group = np.unique(np.minimum(middles * n_bins, n_bins - 1).astype(int), return_inverse=True)[1][tie]
    share = weight / np.bincount(group, weight)[group]
    means = [np.bincount(group, share * values) for values in (expected, actual)]
    variance = np.bincount(group, (share * (actual - expected - (means[1] - means[0])[group])) ** 2)
    return [*means, np.sqrt(variance), 1 / np.bincount(group, share**2)]


def _wilson(share: np.ndarray, n_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Wilson's 95% interval, which keeps its width where the share is 0 or 1."""
    pull = 1.959964**2 / n_rows
    reach = np.sqrt(pull * np.maximum(share * (1 - share), 0) + pull**2 / 4)
    return (share + pull / 2 - reach) / (1 + pull), (share + pull / 2 + reach) / (1 + pull)
