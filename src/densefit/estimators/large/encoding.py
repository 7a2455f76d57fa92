"""The second pass over a table: raw batches become shuffled arrays, less the rows that are held out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from densefit.estimators.checkpoint import digest
from densefit.estimators.large.holdout import Holdout
from densefit.estimators.large.parts import Batch, naming_rows
from densefit.estimators.schema import Schema
from densefit.network.dataset import Dataset

if TYPE_CHECKING:
    from densefit.estimators.base import Estimator

Rows = dict[str, np.ndarray]
"""Encoded rows: "X", "y", and any of "weight", "exposure" and "censored". Dask can size and spill these."""


def rows_of(data: Dataset) -> Rows:
    arrays = {"X": data.X, "y": data.y, "weight": data.weight, **data.extras}
    return {name: array for name, array in arrays.items() if array is not None}


def row_bytes(rows: Rows) -> int:
    return sum(array.shape[1] * array.itemsize for array in rows.values())


def take(rows: Rows, indices: np.ndarray) -> Rows:
    return {name: array.take(indices, axis=0) for name, array in rows.items()}


def join(pieces: Sequence[Rows]) -> Rows:
    return {name: np.concatenate([piece[name] for piece in pieces]) for name in pieces[0]}


def as_dataset(rows: Rows, labels: bool, mean_weight: float = 1.0) -> Dataset:
    # An array that has come through a network may lie at any address.
    arrays = {name: np.require(array, requirements=["C", "A"]) for name, array in rows.items()}
    X, y, weight = arrays.pop("X"), arrays.pop("y"), arrays.pop("weight", None)
    return Dataset(X, y, labels, weight, mean_weight, arrays)


def with_unit_weights(rows: Rows) -> Rows:
    """The rows with weights whose mean is 1, as those of a table in memory are."""
    if "weight" not in rows:
        return rows
    return {**rows, "weight": rows["weight"] / float(rows["weight"].mean(dtype=np.float64))}


@dataclass
class Tally:
    """What a pass has left over besides its training rows."""

    n_rows: int = 0
    weight: float = 0.0
    held: list[Rows] = field(default_factory=list)
    fingerprint: str = ""

    @classmethod
    def merge(cls, tallies: Sequence["Tally"]) -> "Tally":
        return cls(
            sum(tally.n_rows for tally in tallies),
            sum(tally.weight for tally in tallies),
            [rows for tally in tallies for rows in tally.held],
            digest(*(tally.fingerprint for tally in tallies)),
        )


@dataclass(frozen=True)
class Encoding:
    """Encodes batches as `fit` encodes a table. It is small, so it can be sent to every worker."""

    estimator: "Estimator"
    schema: Schema
    largest_weight: float
    holdout: Holdout
    fingerprints: bool

    def encode(self, batch: Batch, factor: Any = None) -> Dataset:
        """`factor` multiplies each row's weight."""
        weight = factor
        if "sample_weight" in batch.per_row:
            given = batch.per_row["sample_weight"].astype(np.float64).reshape(-1, 1) / self.largest_weight
            weight = given if factor is None else given * factor
        extras: Any = {name: batch.per_row[name] for name in batch.per_row.keys() & {"censored"}}
        schema = replace(self.schema, scales_weights=False)
        with naming_rows(batch.ids):
            return self.estimator._dataset(schema, batch.X, batch.y, weight, **extras)

    def training_rows(self, batches: Iterable[Batch], tally: Tally) -> Iterator[Rows]:
        """Each batch's training rows in random order. The rest goes to `tally`."""
        for batch in filter(len, batches):
            rows = rows_of(self.encode(batch))
            trains, held = self.holdout.masks(batch)
            if "weight" in rows:
                counts = rows["weight"][:, 0] > 0
                trains, held = trains & counts, held & counts
            if self.fingerprints:
                tally.fingerprint = digest(tally.fingerprint, rows, trains)
            if held.any():
                tally.held.append(take(rows, np.flatnonzero(held)))
            generator = np.random.default_rng([self.holdout.seed, int(batch.ids[0])])
            rows = take(rows, generator.permutation(np.flatnonzero(trains)))
            tally.n_rows += len(rows["X"])
            tally.weight += float(rows["weight"].sum(dtype=np.float64) if "weight" in rows else trains.sum())
            yield rows
