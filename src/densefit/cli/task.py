"""Choose between regression and classification, and choose the likelihood."""

import json
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densefit.cli.flags import TaskFlags, split_numbers
from densefit.columns import numeric_column
from densefit.likelihoods import LIKELIHOODS, Likelihood
from densefit.tables import TableError

_FOR_CLASSES = ("bernoulli", "categorical")
_SETTINGS = {
    "power": ("tweedie", "power"),
    "levels": ("quantile", "levels"),
    "components": ("gaussian_mixture", "n_components"),
    "covariance": ("multivariate_gaussian", "covariance"),
}
# Unlike "None" or "-", these are seldom the name of a class.
_NO_CLASS = frozenset(["na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "\\n", "?"])
MOST_CLASSES = 10_000


@dataclass(frozen=True)
class Task:
    """`name` is None while it is still to be inferred. The likelihood is for a regression."""

    name: str | None
    likelihood_name: str
    likelihood: Likelihood
    is_default: bool


def read_task_flags(flags: TaskFlags, has_exposure: bool, has_censoring: bool) -> Task:
    name, settings = flags.likelihood, {}
    for flag, (family, setting) in _SETTINGS.items():
        if (given := getattr(flags, flag)) is not None:
            if (name := name or family) != family:
                raise ValueError(f"--{flag} is a setting of --likelihood {family}, not of {name}.")
            settings[setting] = _read_setting(flag, given)
    if name is not None and name not in LIKELIHOODS:
        raise ValueError(f"--likelihood must be one of {', '.join(LIKELIHOODS)}; got {name!r}.")
    # Proportions make a regression with the Bernoulli likelihood, so that one implies nothing.
    implied = {
        f"--task {flags.task}": flags.task,
        f"--likelihood {name}": "classification" if name == "categorical" else None,
        "--balanced": "classification" if flags.balanced else None,
        "--exposure": "regression" if has_exposure else None,
        "--censored": "regression" if has_censoring else None,
    }
    if name not in (None, *_FOR_CLASSES):
        implied[f"--likelihood {name}"] = "regression"
    causes = {task: flag for flag, task in implied.items() if task}
    if len(causes) > 1:
        raise ValueError(f"{causes['regression']} cannot go with {causes['classification']}.")
    family = name or ("poisson" if has_exposure else "gaussian")
    for extra, is_given in (("exposure", has_exposure), ("censored", has_censoring)):
        if is_given and extra not in LIKELIHOODS[family].extras:
            able = ", ".join(other for other, kind in LIKELIHOODS.items() if extra in kind.extras)
            raise ValueError(f"--{extra} needs one of the likelihoods {able}; got {family}.")
    return Task(next(iter(causes), None), family, LIKELIHOODS[family](**settings), name is None)


def _read_setting(flag: str, given: Any) -> Any:
    if flag == "levels":
        return split_numbers("--levels", given)
    if flag == "covariance" and given.startswith("["):
        try:
            return json.loads(given)
        except ValueError:
            raise ValueError(
                f"--covariance takes a matrix such as [[1,0.5],[0.5,2]]; got {given!r}."
            ) from None
    return given


@dataclass
class Survey:
    """A target column's type and its distinct values."""

    name: str
    arrow_type: pa.DataType
    values: set[Any] = field(default_factory=set)
    n_rows: int = 0

    def add(self, cells: pa.ChunkedArray) -> None:
        self.values.update(pc.unique(cells).drop_null()[: MOST_CLASSES + 1].to_pylist())
        self.n_rows += len(cells) - cells.null_count

    @property
    def is_quantity(self) -> bool:
        return self.arrow_type == pa.float64() and len(self.values) > 2

    @property
    def has_fractions(self) -> bool:
        return self.arrow_type == pa.float64() and any(value % 1 for value in self.values)

    def marks_for_missing(self) -> list[str]:
        """Cells such as NA and ?, which stand in a column of classes for a row without one."""
        if self.arrow_type != pa.string():
            return []
        marks = {value for value in self.values if value.lower() in _NO_CLASS}
        others = self.values - marks
        if "NA" in marks and others and all(len(other) == 2 and other.isupper() for other in others):
            raise TableError(
                f"Column {self.name!r}: beside {min(others)!r}, 'NA' could be a class or stand for missing",
                ("missing", ["NA"]),
                ("types", {self.name: "text"}),
            )
        return sorted(marks)


def survey_targets(tables: Iterable[pa.Table], targets: list[str], task: str | None) -> list[Survey]:
    """Reads on until the targets prove to be quantities, since a table may be sorted by them."""
    surveys: dict[str, Survey] = {}
    for table in tables:
        for name in targets:
            surveys.setdefault(name, Survey(name, table[name].type)).add(table[name])
        found = surveys.values()
        is_regression = task == "regression" or (task is None and any(s.is_quantity for s in found))
        if all(s.n_rows for s in found) and (
            is_regression or any(len(s.values) > MOST_CLASSES for s in found)
        ):
            break
    return list(surveys.values())


def infer_task(surveys: list[Survey], task: str | None) -> str:
    chosen = task or ("regression" if any(survey.is_quantity for survey in surveys) else "classification")
    for survey in surveys:
        name, n_values = survey.name, len(survey.values)
        if not survey.n_rows:
            raise ValueError(f"No row has a value for the target {name!r}.")
        if pa.types.is_temporal(survey.arrow_type):
            problem = f"The target {name!r} holds dates or times; expected numbers or classes"
            raise TableError(problem, ("types", {name: "text"}))
        if chosen == "regression" and survey.arrow_type == pa.string():
            raise ValueError(f"The target {name!r} holds text, and a regression needs numbers.")
        if chosen == "regression":
            continue
        if n_values > MOST_CLASSES:
            raise ValueError(
                f"The target {name!r} has more than {MOST_CLASSES:,} classes, which is the limit."
            )
        if task is None and n_values > max(20, survey.n_rows / 2):
            raise ValueError(
                f"The target {name!r} is text with {n_values:,} values in {survey.n_rows:,} rows, as an "
                f"identifier is. Use --task classification or --type {shlex.quote(f'{name}=number')}."
            )
        if n_values < 2 and len(surveys) == 1:
            raise ValueError(f"The target {name!r} is {next(iter(survey.values))!r} in every row.")
    return chosen


def suggest_count_family(table: pa.Table, targets: list[str]) -> str | None:
    """Prices and ratings are whole numbers too, but they keep away from zero or vary too little."""
    y = np.column_stack([numeric_column(table, name) for name in targets])
    y = y[~np.isnan(y).any(axis=1)]
    if not len(y) or (y < 0).any() or (y % 1).any():
        return None
    mean, variance = y.mean(axis=0), y.var(axis=0)
    if not ((y.min(axis=0) <= 1) | ((mean < 1000) & (variance > 0.7 * mean))).all():
        return None
    return "poisson or --likelihood negative_binomial" if (variance > 1.5 * mean).any() else "poisson"
