"""How the prediction depends on one column."""

from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes

from densefit.columns import Column, take_rows
from densefit.plot.canvas import axes_or_new, label, legend, legend_above, name_ticks, short
from densefit.plot.encoded import Encoded
from densefit.plot.evidence import draw_sample
from densefit.plot.subject import Subject, as_subject

_GRID_ROWS, _AVERAGED_ROWS = 5000, 400
_MOST_POINTS, _MOST_LEVELS, _MOST_LINES = 32, 12, 6
_BANDS = {"members": "Range of members", "rows": "Middle 80% of rows"}
_PARTS = {"value": "", "month": " (month)", "weekday": " (weekday, Monday is 0)", "hour": " (hour, UTC)"}


def partial_dependence(
    model: Any,
    X: Any,
    column: str | int,
    *,
    target: Any = None,
    band: str | None = "auto",
    part: str = "value",
    sample_weight: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """The average prediction when `column` is set to each value in turn. Given an exposure, it is the rate.

    Numbers run from their 1st to their 99th percentile, and a dotted line gives the prediction for a gap.
    A category shows its 12 commonest levels. Without `target`, up to six classes or labels get a line each.

    Args:
        band: "members" spans the ensemble's members, and so shows what the data leave uncertain. "rows" spans
            the middle 80% of the rows' own curves, each moved to the same mean, and so shows interactions.
            "auto" is the first if there are several members.
        part: What to vary of a date: its "value", which is the trend, or its "month", "weekday" or "hour".
    """
    subject = as_subject(model)
    if band == "auto":
        band = "members" if len(subject.members) > 1 else "rows"
    if band is not None and band not in _BANDS:
        raise ValueError(f'band must be "auto", "members", "rows" or None; got {band!r}')
    position, outputs = subject.column(column), [subject.output(target)]
    record = subject.columns[position]
    parts = [scaling.part for scaling in record.scalings] or ["value"]
    if part not in parts:
        raise ValueError(f"part must be one of {parts} for the column {record.name!r}; got {part!r}")
    index = parts.index(part)
    sample = draw_sample(subject, X, None, subject.affordable_rows(_GRID_ROWS, least=1000), sample_weight)
    grid, names = _grid(record, subject.read(sample.X, position)[index])

    averaged = slice(subject.affordable_rows(_AVERAGED_ROWS, 8 * len(grid), least=50))
    rows, weight = Encoded(take_rows(sample.encoded.features, averaged)), sample.weight[averaged]
    if target is None and (
        subject.kind == "labels" or (subject.kind == "classes" and len(subject.outputs) > 2)
    ):
        outputs = sorted(np.argsort(-subject.mean(rows).mean(axis=0))[:_MOST_LINES].tolist())
    values = subject.scaled(record.scalings[index] if record.scalings else None, grid)
    curves, low, high = _curves(
        subject, rows, weight, subject.slots()[position][index], values, outputs, band
    )

    ax, known, entries = axes_or_new(ax), ~np.isnan(grid), []
    as_dates = record.kind == "date" and part == "value"
    places = (grid[known] * 1e6).astype("M8[us]") if as_dates else grid[known]
    for k, output in enumerate(outputs):
        shade: Any
        if names:
            places = np.arange(len(names)) + 0.6 * ((k + 0.5) / len(outputs) - 0.5)
            (line,) = ax.plot(places, curves[:, k], "o", markersize=5)
            shade = ax.vlines(places, low[:, k], high[:, k], color=line.get_color(), alpha=0.25, linewidth=7)
        else:
            (line,) = ax.plot(places, curves[known, k], "o-" if len(places) < 13 else "-", markersize=4)
            ends = low[known, k], high[known, k]
            shade = ax.fill_between(places, *ends, color=line.get_color(), alpha=0.2, linewidth=0)
        if len(outputs) > 1:
            entries.append((line, short(subject.outputs[output])))
        if not known.all():
            gap = ax.axhline(curves[-1, k], color=line.get_color(), linestyle=":")
    entries += [(shade, _BANDS[band])] if band else []
    entries += [] if known.all() else [(gap, "When missing")]
    if len(outputs) > 1:  # Several lines leave no corner free.
        legend_above(ax, entries)
    elif entries:
        legend(ax, entries)
    if names:
        name_ticks(ax.xaxis, names)
        ax.set_xlim(-0.5, len(names) - 0.5)
    elif as_dates:
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(ax.xaxis.get_major_locator()))
    unit = " (seconds)" if record.kind == "duration" else " (trend)" if as_dates else _PARTS[part]
    label(ax, short(record.name) + unit, _quantity(subject, outputs), f"average over {len(weight):,} rows")
    return ax


def _grid(record: Column, values: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """The values to try, ending in NaN if there are gaps; and for a category, their names."""
    if record.levels is not None:
        names = [name or "(missing)" for name in record.levels.names[:_MOST_LEVELS]]
        return (np.arange(1.0, len(names) + 1), names) if names else (np.zeros(1), ["(rare levels)"])
    present = values[~np.isnan(values)].astype(np.float64)
    if not len(present):
        raise ValueError(f"Column {record.name!r} is missing in every row that was looked at.")
    grid = np.unique(present)
    if len(grid) > _MOST_POINTS:
        # Quantiles follow the crowded stretches, and even steps the thin ones.
        ranked = np.quantile(present, np.linspace(0.01, 0.99, _MOST_POINTS // 2), method="nearest")
        grid = np.union1d(ranked, np.linspace(ranked[0], ranked[-1], _MOST_POINTS // 2))
    return np.append(grid, [np.nan] * (len(present) < len(values))), []


def _curves(
    subject: Subject,
    rows: Encoded,
    weight: np.ndarray,
    slot: int,
    values: np.ndarray,
    outputs: list[int],
    band: str | None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The average prediction and the band's ends, each shaped (n_values, n_outputs)."""
    members = range(len(subject.members)) if band == "members" else [None]
    changed = (rows.fixed([slot], value) for value in values)
    means = np.array([[subject.mean(each, member)[:, outputs] for member in members] for each in changed])
    averages = np.average(means, axis=2, weights=weight)
    if band != "rows":
        return averages.mean(axis=1), averages.min(axis=1), averages.max(axis=1)
    moved = means[:, 0] - means[:, 0].mean(axis=0) + averages[:, 0].mean(axis=0)
    low, high = np.quantile(moved, [0.1, 0.9], axis=1, weights=weight, method="inverted_cdf")
    return averages[:, 0], low, high


def _quantity(subject: Subject, outputs: list[int]) -> str:
    name = short(subject.outputs[outputs[0]])
    if subject.kind != "quantities":
        return "Probability" if len(outputs) > 1 else f"Probability of {name}"
    return (
        f"{name} per unit of {short(subject.exposure_name)}" if subject.exposure_name else f"Predicted {name}"
    )
