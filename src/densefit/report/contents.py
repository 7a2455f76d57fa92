"""What a report says, and which rows each part of it rests on."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from densefit import __version__, plot
from densefit.atomic import replacing
from densefit.estimators.base import Estimator
from densefit.model.scores import COVERAGE
from densefit.plot.evidence import draw_sample, lacks_held_out, matching_targets, row_weights
from densefit.plot.importance import draw_importance, measure_importance
from densefit.plot.subject import EstimatorSubject
from densefit.report.page import (
    Markup,
    Picture,
    caution,
    document,
    figures,
    gallery,
    paragraph,
    section,
    table,
)
from densefit.report.scoring import score_rows
from densefit.wording import listed, rounded

_MOST_TARGETS, _RANKED_COLUMNS, _TRACED_COLUMNS, _NOVELTY_ROWS = 4, 15, 6, 20_000
_MOSTLY_ZERO = 0.8  # Of rare events, single rows show nothing; only the deciles do.
_HELD_OUT = {
    "out-of-fold": "Each was predicted only by members that never trained on it.",
    "latest": "They are the latest rows, predicted by members trained on the earlier ones.",
    "validation": "They are the validation table, on which no member trained.",
}


def write_report(
    estimator: Estimator,
    X: Any,
    y: Any,
    path: str | os.PathLike[str],
    *,
    title: str | None = None,
    sample_weight: Any = None,
    training: bool = False,
) -> None:
    """Write scores, pictures and the use of each column to one HTML page, which needs no other file.

    Args:
        sample_weight: A weight for each row, or the name of a column of X.
        training: Whether X and y are the rows given to `fit`. The page then uses held-out predictions, and
            warns wherever it has none. Otherwise the rows are taken to be new to the model.
    """
    if not isinstance(estimator, Estimator):
        raise TypeError(f"a report is for a Regressor or a Classifier, got {type(estimator).__name__}")
    report = _Report(estimator, X, y, sample_weight, training)
    parts = [
        report.summary(),
        section("Scores", *report.scores()),
        section("Predictions against what happened", *report.fit()),
        section("What the model relies on", *report.reliance()),
        *report.learning(),
        section("How each column was used", report.columns()),
    ]
    page = document(f"Model of {report.target_names}" if title is None else title, parts)
    with replacing(path) as file:
        file.write(page)


class _Report:
    def __init__(self, estimator: Estimator, X: Any, y: Any, sample_weight: Any, training: bool) -> None:
        self.estimator, self.subject, self.training = estimator, EstimatorSubject(estimator), training
        self.X, self.weight = X, row_weights(sample_weight, X)
        self.y = matching_targets(self.subject, y, len(self.weight))
        self.held_out = training and not lacks_held_out(estimator)
        self.rows = "training rows" if training else "given rows"
        self.target_names = listed(self.subject.model.target.names, _MOST_TARGETS)

    def summary(self) -> Markup:
        subject, n_members = self.subject, len(self.subject.members)
        what = {
            "quantities": f"a number, with the likelihood {type(subject.model.likelihood).__name__}",
            "classes": f"one of {len(subject.outputs):,} classes",
            "labels": "a probability for each label",
        }[subject.kind]
        exposure = f" Its rate is multiplied by {subject.exposure_name}." if subject.exposure_name else ""
        networks = "one network" if n_members == 1 else f"the average of {n_members} networks"
        return paragraph(
            f"It predicts {self.target_names} from {len(subject.slots()):,} of {len(subject.columns):,} "
            f"columns, as {what}.{exposure} It is {networks}. Report by densefit {__version__}."
        )

    def scores(self) -> Iterator[Markup]:
        if self.training and hasattr(self.estimator, "scores_"):
            scores = self.estimator.scores_
            yield paragraph(f"On {scores.n_rows:,} held-out rows. {_HELD_OUT[scores.source]}")
            if scores.caution:
                yield caution(scores.caution)
        elif self.training:
            scores = score_rows(self.subject, self.X, self.y, self.weight)
            yield caution(
                f"In-sample scores, on {scores.n_rows:,} training rows: this model held out none. "
                "Expect worse on new rows."
            )
        else:
            scores = score_rows(self.subject, self.X, self.y, self.weight)
            yield paragraph(
                f"On the {scores.n_rows:,} rows given for this report. It is a fair test only if the model "
                "never trained on them."
            )
            yield from self._strangers()
        constant = "constant rate" if self.subject.exposure_name else "constant"
        yield table(
            ["Score", "Model", f"Baseline (a {constant})", "Better is"],
            [
                [name, rounded(value), rounded(scores.baseline[name]), _better(name)]
                for name, value in scores.model.items()
            ],
        )

    def _strangers(self) -> Iterator[Markup]:
        size = self.subject.affordable_rows(_NOVELTY_ROWS)
        sample = draw_sample(self.subject, self.X, None, size, self.weight)
        among = f"Of {len(sample.rows):,} rows looked at,"
        if self.subject.model.familiar and (n_novel := np.sum(self.estimator.novelty(sample.X) > 1)):
            yield paragraph(
                f"{among} {n_novel:,} lay far from the training rows, where predictions are less sure."
            )
        if unseen := self.subject.model.encoder.count_unseen(sample.X):
            counts = ", ".join(f"{count:,} in {name}" for name, count in list(unseen.items())[:10])
            yield paragraph(f"{among} some had a category not seen in training: {counts}.")

    def fit(self) -> Iterator[Markup]:
        if self.held_out:
            yield paragraph(f"On held-out rows. {_HELD_OUT[self.estimator.scores_.source]}")
        elif self.training:
            yield caution(
                f"These pictures are in-sample: they are on the training rows, because "
                f"{lacks_held_out(self.estimator)}. Expect worse on new rows."
            )
        if getattr(self.estimator, "class_weight", None) is not None:
            yield paragraph("Class weights shift this model's probabilities away from the observed shares.")
        if self.subject.kind != "classes" and len(self.subject.outputs) > _MOST_TARGETS:
            yield paragraph(f"The first {_MOST_TARGETS} of {len(self.subject.outputs):,} targets are drawn.")
        rows = (
            "Held-out rows"
            if self.held_out
            else "Training rows, in-sample"
            if self.training
            else "Given rows"
        )
        options = {"X": self.X, "y": self.y, "sample_weight": self.weight, "held_out": self.held_out}
        pictures = [
            Picture(partial(draw, self.estimator, target=target, **options), f"{rows}. {caption}")
            for draw, target, caption in self._fit_pictures()
        ]
        yield gallery(figures(pictures))

    def _fit_pictures(self) -> Iterator[tuple[Any, str | None, str]]:
        kind, outputs = self.subject.kind, self.subject.outputs
        deciles = "Grouped by prediction: a steep line tells rows apart, and the bars should reach it."
        if kind == "quantities":
            actual = self.subject.actual(self.y)
            for name, values in zip(outputs[:_MOST_TARGETS], actual.T, strict=False):
                if np.mean(values == 0) < _MOSTLY_ZERO:
                    yield plot.predicted_vs_actual, name, "Exact predictions lie on the dashed line."
                yield plot.actual_vs_expected, name, deciles
                yield (
                    plot.calibration,
                    name,
                    "Below the dashed line, intervals are too narrow; above, too wide.",
                )
            return
        for label in outputs[:_MOST_TARGETS] if kind == "labels" else [None]:
            yield plot.confusion_matrix, label, "Right answers lie on the diagonal."
        yield plot.calibration, None, "On the dashed line, probabilities mean what they say."
        if kind == "classes" and len(outputs) == 2:
            yield plot.actual_vs_expected, None, deciles

    def reliance(self) -> Iterator[Markup]:
        if not self.subject.slots():
            yield paragraph("No column is used, so every row gets the same prediction.")
            return
        yield paragraph(
            f"On the {self.rows}. These pictures describe the model, not its accuracy or what causes what. "
            "Columns that carry the same information share the credit."
        )
        targets = self.subject.outputs[:_MOST_TARGETS] if self.subject.kind == "quantities" else [None]
        yield gallery(each for target in targets for each in self._reliance(target, len(targets)))

    def _reliance(self, target: str | None, n_targets: int) -> Iterator[Markup]:
        # On training rows a rise in error would reward memorising, so the prediction alone is watched.
        y, rows = None if self.training else self.y, self.rows.capitalize()
        ranking = measure_importance(self.subject, self.X, y, _RANKED_COLUMNS, target, self.weight)
        caption = f"{rows}. The longer the bar, the more the model needs that column."
        yield from figures([Picture(partial(draw_importance, self.subject, ranking), caption)])
        sample = draw_sample(self.subject, self.X, None, 200, self.weight)
        leaders = {
            position: self.subject.columns[position]
            for position in ranking.columns[: max(2, _TRACED_COLUMNS // n_targets)]
            if not np.isnan(self.subject.read(sample.X, position)[0]).all()
        }
        trace = partial(plot.partial_dependence, self.estimator, self.X, sample_weight=self.weight)
        curves = [
            Picture(
                partial(trace, position, target=target, part=part),
                f"{rows}. The average prediction as \u201c{column.name}\u201d alone changes.",
            )
            for position, column in leaders.items()
            for part in [scaling.part for scaling in column.scalings] or ["value"]
        ]
        # On its own scale, a column's noise would look as large as another's effect.
        yield from figures(curves, share_y=True)
        pair = list(leaders)[:2]
        if self.subject.kind == "classes" and [leaders[each].kind for each in pair] == ["number"] * 2:
            draw = partial(plot.decision_boundary, self.estimator, self.X, self.y, columns=pair)
            caption = (
                f"{rows}. The most likely class over the two leading columns. The others are held at typical "
                "values, so a row may be predicted rightly and yet lie on another colour."
            )
            yield from figures([Picture(draw, caption)])

    def learning(self) -> Iterator[Markup]:
        if hasattr(self.estimator, "histories_"):
            caption = (
                "Each member's loss on its own training and held-out rows, in its own units. "
                "It keeps the weights that it had at the dot."
            )
            yield section(
                "Training",
                gallery(figures([Picture(partial(plot.learning_curves, self.estimator), caption)])),
            )

    def columns(self) -> Markup:
        rows = [[column.name, column.kind, column.description] for column in self.subject.columns]
        if (position := self.subject.model.exposure) is not None:
            rows[position][1:] = "exposure", "multiplies the predicted rate"
        return table(["Column", "Kind", "Use"], rows)


def _better(score: str) -> str:
    return "nearer 0.9" if score.startswith(COVERAGE) else "higher" if score == "accuracy" else "lower"
