"""A sample of rows, with what the model expected of them and what happened."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from densefit.columns import count_rows, take_rows
from densefit.distributions import Distribution, UnavailableError
from densefit.estimators.inputs import by_name_or_value
from densefit.network.dataset import as_weights, per_row
from densefit.plot.encoded import Encoded
from densefit.plot.subject import Subject


class Sample(NamedTuple):
    """Rows in random order, so that the first few are a sample too. None has a weight of zero."""

    rows: np.ndarray
    X: Any
    y: Any
    weight: np.ndarray
    encoded: Encoded
    description: str


class Evidence(NamedTuple):
    """`actual` and `expected` have a column for each of the subject's outputs."""

    actual: np.ndarray
    expected: np.ndarray
    weight: np.ndarray
    exposure: np.ndarray | None
    description: str
    distribution: Callable[[], Distribution]


def row_weights(sample_weight: Any, X: Any) -> np.ndarray:
    n_rows = count_rows(X)
    if not n_rows:
        raise ValueError("X has no rows")
    if sample_weight is None:
        return np.ones(n_rows)
    return as_weights(by_name_or_value(sample_weight, X), n_rows)[:, 0]


def matching_targets(subject: Subject, y: Any, n_rows: int) -> np.ndarray:
    targets = subject.targets(y)
    if len(targets) != n_rows:
        raise ValueError(f"X has {n_rows} rows, but y has {len(targets)}")
    return targets


def draw_sample(
    subject: Subject,
    X: Any,
    y: Any,
    size: int,
    sample_weight: Any = None,
    exposure: Any = None,
    held: np.ndarray | None = None,
) -> Sample:
    """Up to `size` rows, from among those that `held` marks if it is given."""
    weight = row_weights(sample_weight, X)
    if held is not None and len(held) != len(weight):
        raise ValueError(f"expected the {len(held):,} rows that were given to fit, got {len(weight):,}")
    eligible = np.flatnonzero(weight if held is None else weight * held)
    rows = np.random.default_rng(0).choice(eligible, min(size, len(eligible)), replace=False)
    if exposure is not None:
        exposure = per_row("exposure", exposure, len(weight), (1, len(subject.outputs)), np.float64)[rows]
    y = None if y is None else matching_targets(subject, y, len(weight))[rows]
    X = take_rows(X, rows)
    description = f"{len(eligible):,} {'rows' if held is None else 'held-out rows'}"
    if len(rows) < len(eligible):
        description = f"{len(rows):,} of {description}"
    return Sample(rows, X, y, weight[rows], subject.encode(X, exposure), description)


def lacks_held_out(model: Any) -> str | None:
    """Why the model has no held-out predictions for the rows given to fit, if it has none."""
    if not hasattr(model, "oof_prediction_"):
        return "this model keeps no held-out predictions"
    if model.scores_.source == "validation":
        return "this model held out a separate validation table"
    return None


def gather(
    model: Any, subject: Subject, X: Any, y: Any, most: int, sample_weight: Any, exposure: Any, held_out: bool
) -> Evidence:
    if y is None:
        raise ValueError("this picture needs y")
    size, held = subject.affordable_rows(most, least=2000), None
    if held_out:
        if reason := lacks_held_out(model):
            raise ValueError(f"held_out=True cannot be used: {reason}. Pass rows that it did not train on.")
        predictions = model.oof_prediction_.reshape(-1, len(subject.outputs))
        held = ~np.isnan(predictions[:, 0])
    sample = draw_sample(subject, X, y, size, sample_weight, exposure, held)

    def distribution() -> Distribution:
        if held is None:
            return subject.distribution(sample.encoded)
        if getattr(model, "oof_dist_", None) is None:
            raise UnavailableError("this model has no distribution for its held-out rows")
        return model.oof_dist_.take(np.cumsum(held)[sample.rows] - 1)

    expected = predictions[sample.rows] if held_out else subject.mean(sample.encoded)
    return Evidence(
        subject.actual(sample.y),
        expected,
        sample.weight,
        sample.encoded.exposure,
        sample.description,
        distribution,
    )
