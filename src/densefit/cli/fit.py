"""`densefit fit`."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from densefit.cli import summary
from densefit.cli.console import remark, show
from densefit.cli.extras import require_extra
from densefit.cli.flags import ColumnFlags, ReadingFlags, TaskFlags, TrainingFlags
from densefit.cli.known_rows import KnownRows, Sample
from densefit.cli.new_table import NewTable
from densefit.cli.outputs import check_outputs
from densefit.cli.saved import Saved
from densefit.cli.task import Task, read_task_flags, suggest_count_family
from densefit.cli.training_table import TrainingTable
from densefit.columns import raw_column
from densefit.model import Quantities
from densefit.tables import ReadOptions
from densefit.tables.files import find_parts
from densefit.wording import counted, listed

_CONNECT_SECONDS = 10


def run(
    source: str,
    output: Path,
    report: Path | None,
    columns: ColumnFlags,
    task_flags: TaskFlags,
    training: TrainingFlags,
    reading: ReadingFlags,
) -> None:
    task = read_task_flags(task_flags, columns.exposure is not None, columns.censored is not None)
    sources = [source, *filter(None, [training.validation])]
    check_outputs([output, report], [path for source in sources for path in find_parts(source)])
    _check_flags(columns, training)
    data = TrainingTable(source, reading.added_to(ReadOptions()), columns, task, training.streams)
    train = _fit_stream if training.streams else _fit_in_memory
    estimator, report_rows = train(data, _Plan(data, task, task_flags, columns, training))
    model = estimator.model_
    if isinstance(model.target, Quantities) and model.target.size == 1:
        model.target = replace(model.target, flat=True)  # Loaded in Python, it predicts one number a row.
    model.notes |= {"reading": data.reading_notes(), "file_columns": _file_columns(data)}
    if data.task == "classification":
        model.notes["labels"] = data.spellings(model.target.classes)
    estimator.save(output)
    remark(f"Saved {output}.")
    saved = Saved(model, output)
    title = f"{listed(model.target.names)} from {data.header.file_name}"
    # The report is written first, so that a reader who closes the pipe early loses nothing.
    if report and report_rows:
        from densefit.report import write_report

        write_report(estimator, **report_rows, path=report, title=title)
        remark(f"Wrote {report}.")
    elif report:
        sample = Sample()
        for known in KnownRows(saved, NewTable(saved, sources[-1], reading)):
            sample.add(known)
        sample.write_report(saved, report, title + ("" if training.validation else ", on its training rows"))
    show("", *summary.score_lines(saved, model.notes["scores"]), "", *summary.column_lines(saved))


def _check_flags(columns: ColumnFlags, training: TrainingFlags) -> None:
    if columns.order_by and training.streams:
        raise ValueError("A stream cannot be sorted. Sort the table first and use --ordered, not --order-by.")
    if training.scheduler is not None:
        require_extra("dask", "distributed", "--scheduler")
    if training.checkpoint and training.checkpoint.is_file():
        raise ValueError(f"--checkpoint takes a folder, and {training.checkpoint} is a file.")


class _Plan:
    """The estimator that the flags describe, and the arguments that both ways of fitting it take."""

    def __init__(
        self, data: TrainingTable, task: Task, flags: TaskFlags, columns: ColumnFlags, training: TrainingFlags
    ) -> None:
        self._data, self._task, self._flags, self.training = data, task, flags, training
        self._settings: dict[str, Any] = {
            "categorical": data.categorical or None,
            "ordered": columns.ordered or columns.order_by is not None,
            "hidden": training.widths,
            "epochs": training.epochs,
            "n_members": training.members,
            "time_limit": training.time_limit,
            "dtype": training.dtype,
            "n_jobs": training.jobs,
            "verbose": training.progress,
            "random_state": training.seed,
        }
        roles = data.roles
        self.arguments = {
            "sample_weight": roles.weight,
            "groups": roles.groups,
            "checkpoint": training.checkpoint,
        }
        if data.task == "regression":
            self.arguments["censored"] = roles.censored

    def announce(self, rows: str) -> None:
        data, task = self._data, self._task
        targets = listed([repr(name) for name in data.roles.targets])
        family = f" with the {task.likelihood_name} likelihood" if data.task == "regression" else ""
        remark(f"Fitting a {data.task} of {targets}{family}, on {rows}.")
        is_open = (
            data.task == "regression" and task.is_default and not (data.roles.exposure or data.roles.censored)
        )
        if is_open and (family := suggest_count_family(data.table, data.roles.targets) or ""):
            remark(f"If the target is a count, try --likelihood {family}.")

    def estimator(self) -> Any:
        from densefit.estimators import Classifier, Regressor

        if self._data.task == "classification":
            return Classifier(class_weight="balanced" if self._flags.balanced else None, **self._settings)
        return Regressor(self._task.likelihood, exposure=self._data.roles.exposure, **self._settings)


def _fit_in_memory(data: TrainingTable, plan: _Plan) -> tuple[Any, dict[str, Any] | None]:
    """Returns the estimator, and the rows for its report."""
    rows = shown = data.usable_rows(data.table, data.reader)
    X, y = data.split(rows)
    validation = {}
    if plan.training.validation:
        reader = data.reader_for(plan.training.validation)
        shown = data.usable_rows(reader.read(), reader)
        validation["X_val"], validation["y_val"] = data.split(shown)
    plan.announce(counted(len(rows), "row"))
    estimator = plan.estimator().fit(X, y, **validation, **plan.arguments)
    X, y = data.split(shown)
    weight = data.roles.weight and raw_column(X, data.roles.weight)
    return estimator, {"X": X, "y": y, "sample_weight": weight, "training": not validation}


def _fit_stream(data: TrainingTable, plan: _Plan) -> tuple[Any, dict[str, Any] | None]:
    training, targets = plan.training, data.roles.targets
    with _connect(training.scheduler) as client:
        plan.announce(f"a stream from {counted(len(data.reader.files), 'file')}")
        estimator = plan.estimator().fit_files(
            data.reader,
            targets if len(targets) > 1 else targets[0],
            validation=data.reader_for(training.validation) if training.validation else None,
            client=client,
            **plan.arguments,
        )
    if n_left_out := estimator.model_.notes.get("n_without_target"):
        remark(f"Left out {counted(n_left_out, 'row')} with no target.")
    return estimator, None


def _connect(address: str | None) -> Any:
    if address is None:
        return nullcontext()
    from distributed import Client

    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ConnectionError(f"Cannot reach a Dask scheduler at {address}: {error}") from None


def _file_columns(data: TrainingTable) -> list[list[str]]:
    """Pairs of a name and its roles, since a saved dictionary loses its order."""
    roles, features = data.roles, set(data.feature_names)

    def roles_of(name: str) -> str:
        played = [
            role for role in ("weight", "exposure", "groups", "censored") if getattr(roles, role) == name
        ]
        if played or name in roles.targets:
            return ", ".join(played) or "target"
        return "feature" if name in features else "dropped" if name in roles.dropped else "unnamed"

    return [[name, roles_of(name)] for name in [*data.header.unnamed, *data.header.names]]
