"""Groups of flags. Each is a dataclass, which a command takes as one argument."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass, is_dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Option

from densefit.tables.options import ReadOptions

Names = list[str] | None


def column(flag: str, help: str) -> Any:
    return Option(flag, metavar="COLUMN", help=help)


def value(metavar: str, help: str, *flags: str, **limits: Any) -> Any:
    return Option(*flags, metavar=metavar, help=help, **limits)


def switch(flag: str, help: str) -> Any:
    return Option(flag, help=help, show_default=False)


@dataclass(kw_only=True)
class ColumnFlags:
    """What each column is for."""

    targets: Annotated[
        list[str], value("COLUMN", "What to predict. Repeat it for several.", "--target", "-t")
    ]
    drop: Annotated[Names, column("--drop", "Leave a column out. Repeatable.")] = None
    weight: Annotated[str | None, column("--weight", "How much each row counts.")] = None
    exposure: Annotated[str | None, column("--exposure", "Multiplies each row's rate, as years do.")] = None
    groups: Annotated[str | None, column("--groups", "Rows that share a value are held out together.")] = None
    censored: Annotated[str | None, column("--censored", "True where the target is a lower bound.")] = None
    order_by: Annotated[str | None, column("--order-by", "Sort by time, and score the latest rows.")] = None
    ordered: Annotated[bool, switch("--ordered", "The rows are in time order already.")] = False


@dataclass(kw_only=True)
class TaskFlags:
    """How the target is distributed."""

    task: Annotated[
        Literal["regression", "classification"] | None,
        value("TASK", "regression or classification. By default, it follows from the target."),
    ] = None
    likelihood: Annotated[
        str | None,
        value(
            "NAME",
            "gaussian (the default), squared_error, absolute_error, laplace, student_t, gaussian_mixture, "
            "quantile, multivariate_gaussian, poisson, negative_binomial, zero_inflated_poisson, gamma, "
            "lognormal, tweedie, beta, bernoulli or categorical.",
        ),
    ] = None
    power: Annotated[float | None, value("P", "For tweedie: between 1 and 2.")] = None
    levels: Annotated[str | None, value("LIST", "For quantile: such as 0.1,0.5,0.9.")] = None
    components: Annotated[int | None, value("N", "For gaussian_mixture: how many.")] = None
    covariance: Annotated[
        str | None, value("FORM", "For multivariate_gaussian: per_row, learned, or [[1,0.5],[0.5,2]].")
    ] = None
    balanced: Annotated[bool, switch("--balanced", "Give each class the same total weight.")] = False


@dataclass(kw_only=True)
class TrainingFlags:
    """How to train."""

    validation: Annotated[str | None, value("TABLE", "Rows that stop, score and calibrate the fit.")] = None
    seed: Annotated[int, value("N", "The same seed gives the same model.", min=0)] = 0
    epochs: Annotated[int | None, value("N", "Passes over the table.", min=1)] = None
    members: Annotated[int | None, value("N", "How many networks are averaged.", min=1)] = None
    hidden: Annotated[
        str | None, value("LIST", "Widths of the hidden layers, such as 64,64; 0 for none.")
    ] = None
    time_limit: Annotated[float | None, value("SECONDS", "Hurry training to end by then.", min=0)] = None
    dtype: Annotated[
        Literal["float32", "float64", "bfloat16"], value("NAME", "float32, float64 or bfloat16.")
    ] = "float32"
    jobs: Annotated[int | None, value("N", "The most threads to use.", min=1)] = None
    progress: Annotated[
        bool | None, switch("--progress/--no-progress", "By default, a terminal shows a bar.")
    ] = None
    stream: Annotated[bool, switch("--stream", "Train on a table that is larger than memory.")] = False
    checkpoint: Annotated[
        Path | None, value("FOLDER", "Keep progress here. The same command resumes from it.")
    ] = None
    scheduler: Annotated[str | None, value("ADDRESS", "Stream on a running Dask cluster.")] = None

    @property
    def streams(self) -> bool:
        return self.stream or self.scheduler is not None

    @property
    def widths(self) -> tuple[int, ...] | None:
        if self.hidden is None:
            return None
        widths = split_numbers("--hidden", self.hidden, int)
        if widths != (0,) and min(widths) < 1:
            raise ValueError(f"--hidden takes widths of 1 or more, or 0 alone; got {self.hidden!r}.")
        return () if widths == (0,) else widths


@dataclass(kw_only=True)
class PredictionFlags:
    """What to write beside each prediction."""

    interval: Annotated[
        float | None, value("COVERAGE", "Add `lower` and `upper`, for a coverage such as 0.9.")
    ] = None
    quantiles: Annotated[str | None, value("LIST", "Add quantiles, such as 0.1,0.5,0.9.")] = None
    sets: Annotated[
        float | None, value("COVERAGE", "Add the `set` of classes that holds the truth this often.", "--set")
    ] = None
    novelty: Annotated[bool, switch("--novelty", "Add `novelty`; above 1, a row is novel.")] = False
    rate: Annotated[bool, switch("--rate", "Predict for one unit of exposure.")] = False
    keep: Annotated[Names, column("--keep", "Copy a column, such as an identifier. Repeatable.")] = None
    keep_all: Annotated[bool, switch("--keep-all", "Copy every column.")] = False


@dataclass(kw_only=True)
class ReadingFlags:
    """The fields of `ReadOptions`. Where a file needs one, the reader's error names it."""

    types: Annotated[
        Names, value("COLUMN=KIND", "number, text (a category), date, duration or boolean.", "--type")
    ] = None
    missing: Annotated[Names, value("CELL", "Another spelling of a missing value, such as -200.")] = None
    units: Annotated[Names, value("UNIT", "Remove this unit from numbers.", "--unit")] = None
    decimal: Annotated[str | None, value("MARK", "'.' or ',', for numbers such as 1,234.")] = None
    date_order: Annotated[str | None, value("ORDER", "dmy, mdy or ymd, for dates such as 01/02/03.")] = None
    date_format: Annotated[str | None, value("PATTERN", "A strptime pattern, or 'serial'.")] = None
    totals: Annotated[str | None, value("ACTION", "drop or keep rows that look like totals.")] = None
    header: Annotated[bool | None, switch("--header/--no-header", "Whether a row names the columns.")] = None
    skip: Annotated[int | None, value("N", "How many rows lie above the header.")] = None
    drop_rows: Annotated[list[int] | None, value("N", "Leave out a data row, from 1.", "--drop-row")] = None
    pad_rows: Annotated[bool, switch("--pad-rows", "Read what a short row lacks as missing.")] = False
    separator: Annotated[str | None, value("CHARACTER", "What stands between cells.")] = None
    encoding: Annotated[str | None, value("NAME", "Such as cp1252, for text that is not UTF-8.")] = None
    sheet: Annotated[str | None, value("NAME", "The sheet of a workbook.")] = None

    def added_to(self, options: ReadOptions) -> ReadOptions:
        given = {name: flag for name, flag in asdict(self).items() if flag is not None}
        given["types"] = {**options.types, **dict(map(_split_type, self.types or ()))}
        given["missing"] = [*options.missing, *(self.missing or ())]
        given["units"] = [*options.units, *(self.units or ())]
        return replace(options, **given)


def _split_type(text: str) -> tuple[str, str]:
    name, equals, kind = text.rpartition("=")
    if not equals:
        raise ValueError(f"--type takes COLUMN=KIND, such as zip=text; got {text!r}.")
    return name, "text" if kind == "category" else kind


def split_numbers(flag: str, text: str, kind: type = float) -> tuple[Any, ...]:
    try:
        return tuple(map(kind, text.split(",")))
    except ValueError:
        example = "64,64" if kind is int else "0.1,0.9"
        raise ValueError(
            f"{flag} takes numbers with commas between, such as {example}; got {text!r}."
        ) from None


def check_share(flag: str, share: float) -> None:
    if not 0 < share < 1:
        raise ValueError(f"{flag} must be between 0 and 1, such as 0.9; got {share:g}.")


def spread_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer each field of a dataclass argument as an argument of its own."""
    own = inspect.signature(command).parameters
    groups = {name: inspect.signature(p.annotation).parameters for name, p in own.items() if _is_group(p)}

    def run(**given: Any) -> None:
        for name, fields in groups.items():
            given[name] = own[name].annotation(**{field: given.pop(field) for field in fields})
        command(**given)

    spread = [field for name in own for field in groups.get(name, {name: own[name]}).values()]
    functools.update_wrapper(run, command)
    vars(run)["__signature__"] = inspect.Signature([p.replace(kind=p.KEYWORD_ONLY) for p in spread])
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in spread}
    return run


def _is_group(parameter: inspect.Parameter) -> bool:
    return is_dataclass(parameter.annotation)
