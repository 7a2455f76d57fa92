"""Dask collections as the parts of a large table, and predictions for their partitions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pyarrow as pa
from dask.optimization import cull
from dask.sizeof import sizeof
from distributed import futures_of, wait

from densefit.columns import raw_column
from densefit.estimators.large.cluster import Cluster, near, running_workers
from densefit.estimators.large.parts import Batch, Roles, batch_rows


@dataclass(frozen=True)
class Partition:
    """One partition of X with those of y and of the per-row arguments. A string names a column of X."""

    X: Any
    y: Any
    per_row: dict[str, Any]

    def __call__(self, first_id: int) -> Iterator[Batch]:
        size = batch_rows(self.X.shape[1])
        for start in range(0, len(self.X), size):
            rows = slice(start, start + size)
            X = _slice(self.X, rows)
            X = X if isinstance(X, np.ndarray) else pa.Table.from_pandas(X, preserve_index=False, nthreads=1)
            per_row = {
                name: raw_column(X, given) if isinstance(given, str) else np.asarray(_slice(given, rows))
                for name, given in self.per_row.items()
            }
            yield Batch(X, np.asarray(_slice(self.y, rows)), first_id + start + np.arange(len(X)), per_row)

    def __len__(self) -> int:
        return len(self.X)

    def __sizeof__(self) -> int:
        """Dask moves tasks to large inputs, and spills those first."""
        return sizeof([self.X, self.y])


def _slice(values: Any, rows: slice) -> Any:
    return getattr(values, "iloc", values)[rows]


def _partition(names: tuple[str, ...], named: dict[str, str], X: Any, *others: Any) -> Partition:
    if hasattr(X, "tocsr"):
        raise TypeError("X has sparse chunks; Dask fits take dense arrays and DataFrames")
    given = dict(zip(names, others, strict=True))
    for name, values in given.items():
        if len(values) != len(X):
            raise ValueError(f"a partition of X has {len(X)} rows, but that of {name} has {len(values)}")
    return Partition(X, given.pop("y"), {**named, **given})


def spread(client: Any, X: Any, y: Any, per_row: dict[str, Any]) -> tuple[Cluster, Roles]:
    """Compute the partitions. Those that are on workers already stay there, and others are dealt in turn."""
    named = {name: value for name, value in per_row.items() if isinstance(value, str)}
    given = {"y": y, **{name: v for name, v in per_row.items() if v is not None and name not in named}}
    tables = _delayed("X", X, X)
    columns = [_delayed(name, values, X) for name, values in given.items()]
    for name, column in zip(given, columns, strict=True):
        if len(column) != len(tables):
            raise ValueError(f"X has {len(tables)} partitions, but {name} has {len(column)}")
    gather = dask.delayed(partial(_partition, tuple(given), named), name="densefit-partition")
    lazy = [gather(*pieces) for pieces in zip(tables, *columns, strict=True)]
    parts, homes = list(lazy), _homes(client, X, tables)
    for worker in sorted(set(homes)):
        numbers = [number for number, home in enumerate(homes) if home == worker]
        for number, part in zip(
            numbers, client.compute([lazy[n] for n in numbers], **near(worker)), strict=True
        ):
            parts[number] = part
    sizes = client.gather(client.map(len, parts))
    return Cluster(client, parts, sizes, homes), Roles(_target_names(y), named)


def _homes(client: Any, X: Any, tables: list[Any]) -> list[str]:
    """For each partition, the worker that holds all that it is computed from, or else the next in turn."""
    workers = running_workers(client)
    homes = [workers[number % len(workers)] for number in range(len(tables))]
    if futures := futures_of(X):
        with client.as_current():
            wait(futures)
        holders, graph = client.who_has(futures), dict(tables[0].dask)
        for number, table in enumerate(tables):
            sources = {min(holders[key]) for key in cull(graph, table.key)[0] if holders.get(key)}
            if len(sources) == 1:
                homes[number] = sources.pop()
    return homes


def _delayed(name: str, values: Any, X: Any) -> list[Any]:
    if not dask.is_dask_collection(values):
        raise TypeError(f"{name} must be a Dask DataFrame, Series or array, got {type(values).__name__}")
    if name == "X" and values.ndim != 2:
        raise ValueError(f"X must be a table of rows and columns, got {values.ndim} dimension(s)")
    if isinstance(values, da.Array):
        is_aligned = isinstance(X, da.Array) and values.shape[0] == X.shape[0]
        values = _whole_rows(values.rechunk({0: X.chunks[0]}) if is_aligned else values)
    # Optimised apart, X and y would be cut at different rows, and each would get a shuffle of its own.
    pieces = values.to_delayed(optimize_graph=False)
    return pieces.ravel().tolist() if isinstance(values, da.Array) else pieces


def collect(client: Any, *columns: Any) -> list[Any]:
    """Bring collections into memory, with their rows in step. Anything else is returned as it is."""
    lazy = [
        dask.delayed(_join)(_delayed("y", values, None)) if dask.is_dask_collection(values) else values
        for values in columns
    ]
    return client.compute(lazy, sync=True, traverse=False)


def _join(pieces: list[Any]) -> Any:
    return np.concatenate(pieces) if isinstance(pieces[0], np.ndarray) else pd.concat(pieces)


def _whole_rows(array: da.Array) -> da.Array:
    return array.rechunk({1: -1}) if array.ndim == 2 and array.numblocks[1] > 1 else array


def _target_names(y: Any) -> list[str]:
    if hasattr(y, "columns"):
        return list(map(str, y.columns))
    if isinstance(y, da.Array):
        return [f"y{column}" for column in range(y.shape[1])] if y.shape[1:] > (1,) else ["y"]
    return [str(y.name or "y")]


def map_rows(predict: Callable[[Any], np.ndarray], X: Any, example: np.ndarray) -> da.Array:
    """A lazy array with a chunk for each partition of X. `example` is a result for no rows."""
    # As a task of its own, the model travels to each worker once.
    job = dask.delayed(partial(_predict, predict, example), pure=False, traverse=False)
    lengths = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * X.npartitions
    chunks = [
        da.from_delayed(dask.delayed(_call)(job, table), (length, *example.shape[1:]), meta=example)
        for table, length in zip(_delayed("X", X, X), lengths, strict=True)
    ]
    return da.concatenate(chunks)


def _call(job: Callable[[Any], np.ndarray], table: Any) -> np.ndarray:
    return job(table)


def _predict(predict: Callable[[Any], np.ndarray], example: np.ndarray, table: Any) -> np.ndarray:
    return predict(table) if table.shape[0] else example
