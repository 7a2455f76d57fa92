"""`densefit predict`."""

import sys
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from densefit.atomic import replacing
from densefit.cli.console import remark
from densefit.cli.flags import PredictionFlags, ReadingFlags, check_share, split_numbers
from densefit.cli.new_table import NewTable
from densefit.cli.outputs import check_outputs
from densefit.cli.saved import Saved, open_model
from densefit.columns.arrow import take
from densefit.model import Classes
from densefit.tables import write_csv
from densefit.tables.arrays import constant, strings
from densefit.tables.files import format_of
from densefit.wording import counted

Columns = list[tuple[str, pa.Array]]


def run(path: Path, source: str, output: Path | None, wanted: PredictionFlags, reading: ReadingFlags) -> None:
    saved = open_model(path)
    _check_request(saved, wanted)
    table = NewTable(saved, source, reading)
    check_outputs([output], [path, *table.files])
    if output and (format_of(output) in ("json", "workbook") or output.suffix.lower() in (".gz", ".tsv")):
        raise ValueError(f"Predictions are written as CSV or Parquet; name {output} .csv or .parquet.")
    n_rows = 0

    def results() -> Iterator[pa.Table]:
        nonlocal n_rows
        for result in _results(saved, table, wanted):
            n_rows += len(result)
            yield result

    _write(results(), output)
    if output:
        remark(f"Wrote {counted(n_rows, 'row')} to {output}.")
    table.remark_on_strangers(n_rows, "" if wanted.novelty else " --novelty shows which.")


def _check_request(saved: Saved, wanted: PredictionFlags) -> None:
    target = saved.model.target
    if isinstance(target, Classes) and (wanted.interval is not None or wanted.quantiles is not None):
        raise ValueError("This model predicts classes, which have no intervals or quantiles. Use --set 0.9.")
    if wanted.sets is not None and not isinstance(target, Classes):
        raise ValueError("--set is for classes, and this model predicts numbers. Use --interval 0.9.")
    if wanted.sets is not None and len(target.names) > 1:
        raise ValueError("--set is for one column of classes, and this model predicts several labels.")
    if wanted.rate and saved.exposure is None:
        raise ValueError("--rate is for a model that was fitted with --exposure.")
    shares = [("--interval", wanted.interval), ("--set", wanted.sets)]
    for flag, share in shares + [("--quantiles", level) for level in _levels(wanted)]:
        if share is not None:
            check_share(flag, share)


def _levels(wanted: PredictionFlags) -> list[float]:
    given = () if wanted.quantiles is None else split_numbers("--quantiles", wanted.quantiles)
    return list(dict.fromkeys(given))


def _results(saved: Saved, table: NewTable, wanted: PredictionFlags) -> Iterator[pa.Table]:
    header = table.header
    kept = [*header.unnamed, *header.names] if wanted.keep_all else header.several(wanted.keep)
    copies = table.copies(kept) if kept else None
    predict = _classes if isinstance(saved.model.target, Classes) else _quantities
    for rows in table.batches({}, wanted.rate):
        if saved.exposure is not None:
            rows.amounts(saved.exposure, "an exposure", ("rate", True))
        X = table.features(rows)
        # Only typing finds a last row of sums, so the copies may hold one row more.
        columns = list(zip(kept, next(copies)[: len(rows)].columns, strict=True)) if copies else []
        columns += predict(saved, X, wanted)
        novelty = table.watch(X, wanted.novelty)
        if wanted.novelty:
            columns.append(("novelty", _numbers(novelty)))
        names = [name for name, _ in columns]
        if repeated := [name for name, uses in Counter(names).items() if uses > 1]:
            raise ValueError(f"The output would have two columns named {repeated[0]!r}; rename the table's.")
        yield pa.table([cells for _, cells in columns], names=names)


def _quantities(saved: Saved, X: pa.Table, wanted: PredictionFlags) -> Columns:
    model, targets = saved.model, saved.model.target.names
    found = {"prediction": model.mean(X)}
    if wanted.interval is not None or wanted.quantiles is not None:
        distribution = model.distribution(X)
        if wanted.interval is not None:
            found["lower"], found["upper"] = np.moveaxis(distribution.interval(wanted.interval), -1, 0)
        if levels := _levels(wanted):
            quantiles = np.moveaxis(distribution.quantiles(levels), -1, 0)
            found |= {f"quantile_{level}": values for level, values in zip(levels, quantiles, strict=True)}
    return [
        (f"{name}_{target}" if len(targets) > 1 else name, _numbers(values.reshape(-1, len(targets))[:, j]))
        for j, target in enumerate(targets)
        for name, values in found.items()
    ]


def _classes(saved: Saved, X: pa.Table, wanted: PredictionFlags) -> Columns:
    model, labels = saved.model, saved.labels
    assert isinstance(model.target, Classes)
    probabilities, spelled = model.mean(X), strings(labels)
    if model.target.multilabel:
        names = model.target.names
        pairs = zip(names, probabilities.T, strict=True)
        columns = [(f"prediction_{name}", take(spelled, chance > 0.5)) for name, chance in pairs]
    else:
        names, columns = labels, [("prediction", take(spelled, probabilities.argmax(axis=1)))]
    columns += [(f"probability_{name}", _numbers(probabilities[:, j])) for j, name in enumerate(names)]
    if wanted.sets is not None:
        columns.append(("set", _spell_sets(model.prediction_sets(X, wanted.sets), probabilities, spelled)))
    return columns


def _spell_sets(members: np.ndarray, probabilities: np.ndarray, labels: pa.Array) -> pa.Array:
    """Each row's classes, the likeliest first, with bars between."""
    order = np.argsort(-probabilities, axis=1, kind="stable")
    chosen = take(labels, order[np.take_along_axis(members, order, axis=1)])
    offsets = _from_numpy(np.concatenate([[0], members.sum(axis=1).cumsum()]), np.int32)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, chosen), constant("|"))


def _numbers(values: np.ndarray) -> pa.Array:
    return _from_numpy(values, np.float64)


def _from_numpy(values: np.ndarray, dtype: type) -> pa.Array:
    """`pyarrow.array` would import pandas."""
    buffer = pa.py_buffer(np.ascontiguousarray(values, dtype))
    return pa.Array.from_buffers(pa.from_numpy_dtype(dtype), len(values), [None, buffer])


def _write(results: Iterator[pa.Table], output: Path | None) -> None:
    if output is None:
        write_csv(results, sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return
    with replacing(output) as file:
        if format_of(output) != "parquet":
            write_csv(results, file)
            return
        from pyarrow.parquet import ParquetWriter

        first = next(results)
        with ParquetWriter(file, first.schema) as writer:
            for result in chain([first], results):
                writer.write_table(result)
