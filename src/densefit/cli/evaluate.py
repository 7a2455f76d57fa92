"""`densefit evaluate`."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from densefit.cli import summary
from densefit.cli.console import remark, show
from densefit.cli.flags import ReadingFlags, check_share
from densefit.cli.known_rows import Known, KnownRows, Sample
from densefit.cli.new_table import NewTable
from densefit.cli.outputs import check_outputs
from densefit.cli.saved import Saved, open_model
from densefit.distributions import UnavailableError
from densefit.model import Classes
from densefit.model.scores import COVERAGE, distribution_totals, finish_scores, in_network_units, score_totals
from densefit.wording import counted


def run(
    path: Path,
    source: str,
    as_json: bool,
    report: Path | None,
    coverage: float,
    targets: list[str] | None,
    weight: str | None,
    censored: str | None,
    reading: ReadingFlags,
) -> None:
    check_share("--interval", coverage)
    saved = open_model(path)
    table = NewTable(saved, source, reading)
    check_outputs([report], [path, *table.files])
    rows, tally, sample = (
        KnownRows(saved, table, targets, weight, censored),
        _Tally(saved, coverage),
        Sample(),
    )
    for known in rows:
        table.watch(known.X)
        tally.add(known)
        if report:
            sample.add(known)
    file_name = table.header.file_name
    if not tally.weight:
        raise ValueError(f"{file_name} has no row to score: none has a known target and a weight above zero.")
    if rows.n_without_target:
        remark(f"Left out {counted(rows.n_without_target, 'row')} of {file_name} with no target.")
    if tally.n_censored:
        remark(f"Only the negative log-likelihood counts the {counted(tally.n_censored, 'censored row')}.")
    table.remark_on_strangers(tally.n_rows)
    scores = tally.scores()
    facts = {**scores, "n_without_target": rows.n_without_target}
    show(*(summary.as_json(facts) if as_json else summary.score_lines(saved, scores)))
    if report:
        sample.write_report(saved, report, f"{path.name} on {file_name}")


class _Tally:
    """Weighted sums over the rows so far."""

    def __init__(self, saved: Saved, coverage: float) -> None:
        self._model, self._coverage = saved.model, coverage
        self._level = f"{100 * coverage:g}%"
        self._constant = np.array(saved.model.notes["constant"])
        self._totals: dict[str, Any] = {side: Counter() for side in ("model", "baseline", "spread")}
        self.n_rows = self.n_censored = 0
        self.weight = self._weight_with_censored = 0.0

    def add(self, known: Known) -> None:
        model, target = self._model, self._model.target
        weight = (known.weight * ~known.censored)[:, None]
        self.n_rows += len(known.y)
        self.n_censored += int(known.censored.sum())
        self.weight += float(weight.sum())
        self._weight_with_censored += float(known.weight.sum())
        y, means = known.y, in_network_units(target, model.mean(known.X).reshape(len(known.y), -1))
        if not isinstance(target, Classes):
            y = target.encode(y)
            self._add_spread(known)
        exposure = model.exposure_of(known.X)
        constant = self._constant if exposure is None else self._constant * exposure
        for side, predicted in (("model", means), ("baseline", constant)):
            self._totals[side].update(score_totals(target, model.likelihood, y, predicted, weight))

    def _add_spread(self, known: Known) -> None:
        """Scores of the whole distribution, as far as the likelihood defines them."""
        y, target, totals = known.y, self._model.target, self._totals["spread"]
        with suppress(UnavailableError), np.errstate(divide="ignore"):
            distribution = self._model.distribution(known.X)
            found = distribution_totals(
                target, distribution, y, known.weight[:, None], known.censored[:, None]
            )
            totals.update({name: total for name, total in found.items() if not name.startswith(COVERAGE)})
            lower, upper = np.moveaxis(distribution.interval(self._coverage).reshape(*y.shape, 2), -1, 0)
            for label, values in {"coverage": (lower <= y) & (y <= upper), "width": upper - lower}.items():
                for name, total in zip(target.names, known.weight @ values, strict=True):
                    suffix = f" ({name})" if target.size > 1 else ""
                    totals[f"{self._level} {label}{suffix}"] += float(total)

    def scores(self) -> dict[str, Any]:
        model, baseline = (finish_scores(self._totals[side], self.weight) for side in ("model", "baseline"))
        spread = finish_scores(self._totals["spread"], self._weight_with_censored)
        if self.n_censored:  # Whether an interval holds a censored target is not known.
            spread = {name: score for name, score in spread.items() if not name.startswith(self._level)}
        return {"n_rows": self.n_rows, "model": model | spread, "baseline": baseline}
