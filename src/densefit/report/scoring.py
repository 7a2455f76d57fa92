"""Scores on every row of a table, a batch at a time."""

from collections import Counter
from typing import Any

import numpy as np

from densefit.columns import take_rows
from densefit.model.scores import Scores, finish_scores, score_totals
from densefit.plot.subject import EstimatorSubject

_BATCH_ROWS = 100_000


def score_rows(subject: EstimatorSubject, X: Any, y: np.ndarray, weight: np.ndarray) -> Scores:
    """The baseline is the constant that was best on the training rows."""
    model, usable = subject.model, np.flatnonzero(weight)
    constant, size = np.array(model.notes["constant"]), subject.affordable_rows(_BATCH_ROWS)
    ours: Counter[str] = Counter()
    baseline: Counter[str] = Counter()
    for start in range(0, len(usable), size):
        rows = usable[start : start + size]
        encoded, truth = subject.encode(take_rows(X, rows)), subject.for_networks(y[rows])
        constants = constant if encoded.exposure is None else constant * encoded.exposure
        ours.update(subject.totals(subject.mean(encoded), truth, weight[rows]))
        baseline.update(score_totals(model.target, model.likelihood, truth, constants, weight[rows, None]))
    return Scores(
        "given",
        len(usable),
        finish_scores(dict(ours), weight.sum()),
        finish_scores(dict(baseline), weight.sum()),
    )
