"""The commands' names, arguments and help."""

from pathlib import Path
from typing import Annotated, Any

import typer

from densefit import __version__
from densefit.cli.console import show
from densefit.cli.flags import (
    ColumnFlags,
    PredictionFlags,
    ReadingFlags,
    TaskFlags,
    TrainingFlags,
    column,
    spread_groups,
    switch,
    value,
)

# Rich's formatting takes longer to import than all the rest of `--help`.
app = typer.Typer(add_completion=False, rich_markup_mode=None)

Table = Annotated[str, typer.Argument(help="A CSV, TSV, Parquet, JSON Lines or xlsx file, folder or glob.")]
ModelFile = Annotated[Path, typer.Argument(help="A file that `densefit fit` wrote.")]
Report = Annotated[Path | None, value("FILE", "Also write a page of charts, as one HTML file.")]
AsJson = Annotated[bool, switch("--json", "Print JSON.")]


def invoke(words: list[str]) -> int:
    """Typer's own dispatch would import its validators, which doubles the time of `fit --help`."""
    command: Any = typer.main.get_command(app)
    name = "densefit"
    if words[0] in command.commands:
        command, name, words = command.commands[words[0]], f"{name} {words[0]}", words[1:]
    layout = {"help_option_names": ["--help", "-h"], "max_content_width": 110}
    # With no arguments of its own, Typer expands globs on Windows; the reader does that itself.
    return command.main(words, name, standalone_mode=False, **layout) or 0


def _show_version(wanted: bool) -> None:
    if wanted:
        show(f"densefit {__version__}")
        raise typer.Exit


@app.callback()
def densefit(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_show_version)
    ] = False,
) -> None:
    """Fit neural networks to tables, and predict with calibrated uncertainty.

    \b
    densefit fit homes.csv --target price -o homes.densefit
    densefit predict homes.densefit new.csv --interval 0.9
    """


@app.command()
@spread_groups
def fit(
    table: Table,
    *,
    output: Annotated[Path, value("FILE", "Where to save the model.", "--output", "-o")],
    columns: ColumnFlags,
    report: Report = None,
    task: TaskFlags,
    training: TrainingFlags,
    reading: ReadingFlags,
) -> None:
    """Train a model on a table, score it and save it."""
    from densefit.cli.fit import run

    run(table, output, report, columns, task, training, reading)


@app.command()
@spread_groups
def predict(
    model: ModelFile,
    table: Table,
    *,
    output: Annotated[
        Path | None, value("FILE", "A CSV or Parquet file. By default, CSV goes to stdout.", "--output", "-o")
    ] = None,
    wanted: PredictionFlags,
    reading: ReadingFlags,
) -> None:
    """Write a prediction for each row of a table, in order."""
    from densefit.cli.predict import run

    run(model, table, output, wanted, reading)


@app.command()
@spread_groups
def evaluate(
    model: ModelFile,
    table: Table,
    *,
    as_json: AsJson = False,
    report: Report = None,
    interval: Annotated[float, value("COVERAGE", "The intervals whose coverage is checked.")] = 0.9,
    target: Annotated[list[str] | None, column("--target", "If its name differs from the fit's.")] = None,
    weight: Annotated[str | None, column("--weight", "By default, the fit's if the table has it.")] = None,
    censored: Annotated[str | None, column("--censored", "By default, the fit's.")] = None,
    reading: ReadingFlags,
) -> None:
    """Score a model on a table that holds the true targets."""
    from densefit.cli.evaluate import run

    run(model, table, as_json, report, interval, target, weight, censored, reading)


@app.command()
def inspect(model: ModelFile, as_json: AsJson = False) -> None:
    """Show what a model predicts, how well, and from which columns."""
    from densefit.cli.inspect import run

    run(model, as_json)


@app.command()
def export(
    model: ModelFile, output: Annotated[Path, value("FILE", "Where to write it.", "--output", "-o")]
) -> None:
    """Write a model as ONNX, with one input for each column."""
    from densefit.cli.export import run

    run(model, output)
