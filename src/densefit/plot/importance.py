"""Which columns a model relies on."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from densefit.arguments import check_count
from densefit.plot.canvas import axes_or_new, label, name_ticks, short
from densefit.plot.encoded import Encoded
from densefit.plot.evidence import draw_sample
from densefit.plot.subject import Subject, as_subject

_MOST_ROWS, _REPEATS = 2000, 3


class Importance(NamedTuple):
    """Columns, most important first, and what each of several shuffles did."""

    columns: list[int]
    effects: np.ndarray
    measure: str
    description: str


def permutation_importance(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    top: int = 15,
    target: Any = None,
    sample_weight: Any = None,
    exposure: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """How much the error rises when one column is shuffled: the mean and the range of three shuffles.

    Give rows that the model did not train on. Without `y` it shows how far the prediction moves instead,
    which suits training rows too. Of more than `3 * top` columns, groups are shuffled first to find those
    that move the prediction most.
    """
    subject = as_subject(model)
    importance = measure_importance(subject, X, y, top, target, sample_weight, exposure)
    return draw_importance(subject, importance, axes_or_new(ax))


def measure_importance(
    subject: Subject, X: Any, y: Any, top: int, target: Any, sample_weight: Any, exposure: Any = None
) -> Importance:
    check_count("top", top)
    output, slots, generator = subject.output(target), subject.slots(), np.random.default_rng(0)
    if not slots:
        raise ValueError("the model uses no column")
    size = subject.affordable_rows(_MOST_ROWS, _REPEATS * min(len(slots), 3 * top))
    sample = draw_sample(subject, X, y, size, sample_weight, exposure)
    rows, weight = sample.encoded, sample.weight
    watched = [output] if subject.kind == "quantities" or target is not None else slice(None)

    def movement(changed: Encoded, before: np.ndarray, member: int | None = None) -> float:
        moved = np.abs(subject.mean(changed, member) - before)[:, watched].max(axis=1)
        return float(np.average(moved, weights=weight))

    columns, before = np.array(list(slots)), subject.mean(rows, 0)
    while len(slots) > 3 * top and len(columns) > top:
        # The `top` best columns lie in at most `top` groups, so each round can drop two groups in three.
        groups = np.array_split(generator.permutation(columns), min(3 * top, len(columns)))
        donors = generator.permutation(len(weight))
        moved = [movement(rows.mixed([s for c in g for s in slots[c]], donors), before, 0) for g in groups]
        columns = np.concatenate([groups[k] for k in np.argsort(moved)[-top:]])

    shuffles = [generator.permutation(len(weight)) for _ in range(_REPEATS)]
    shuffled = (rows.mixed(slots[column], donors) for column in columns for donors in shuffles)
    if y is None:
        what = short(subject.outputs[output]) if subject.kind == "quantities" else "probability"
        measure, before = f"Mean change in predicted {what}", subject.mean(rows)
        effects = [movement(changed, before) for changed in shuffled]
    else:
        truth = subject.for_networks(sample.y)
        name, error = subject.error(rows, truth, weight, output)
        measure = f"Rise in {short(name)}"
        effects = [subject.error(changed, truth, weight, output)[1] - error for changed in shuffled]
    by_column = np.reshape(effects, (len(columns), _REPEATS))
    order = np.argsort(-by_column.mean(axis=1), kind="stable")[:top]
    some = f"top {len(order)} of {len(slots):,} columns, " * (len(order) < len(slots))
    return Importance(columns[order].tolist(), by_column[order], measure, some + sample.description)


def draw_importance(subject: Subject, importance: Importance, ax: Axes) -> Axes:
    effects, places = importance.effects, np.arange(len(importance.columns))
    ax.barh(places, effects.mean(axis=1), height=0.7)
    ax.hlines(places, effects.min(axis=1), effects.max(axis=1), color="0.15", linewidth=1)
    ax.set_ylim(len(places) - 0.4, -0.6)
    name_ticks(ax.yaxis, [subject.columns[column].name for column in importance.columns])
    label(ax, importance.measure, "Column shuffled", importance.description)
    return ax
