"""A Dask cluster: each worker trains on the rows that it holds, and the results are averaged each round."""

import math
import pickle
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from operator import getitem
from typing import Any
from uuid import uuid4

import cloudpickle
import dask
import numpy as np
from distributed import as_completed, get_worker

from densefit.engine.threads import usable_threads
from densefit.estimators.crew import Crew
from densefit.estimators.large.encoding import Encoding, Rows, Tally, join, rows_of, take
from densefit.estimators.large.lanes import Layout, Trained, average, plan_layout, useful_lanes
from densefit.estimators.large.parts import PART_SHIFT, Part
from densefit.estimators.large.rounds import Result, Round
from densefit.estimators.large.survey import Survey
from densefit.network.settings import Settings

ROUND_STEPS = 256
_LEAST_ROUNDS = 32
_WORKER_WAIT_SECONDS = 30


def running_workers(client: Any) -> list[str]:
    """The workers' addresses, in a fixed order."""
    try:
        client.wait_for_workers(1, timeout=_WORKER_WAIT_SECONDS)
    except TimeoutError:
        raise TimeoutError("the Dask cluster has no workers; start some with `dask worker ADDRESS`") from None
    return sorted(client.nthreads())


def near(worker: str) -> dict[str, Any]:
    """Options that place a task on a worker, or anywhere once that worker has died."""
    return {"workers": [worker], "allow_other_workers": True}


class Cluster:
    """Where a distributed fit reads and trains."""

    is_cluster = True

    def __init__(
        self, client: Any, parts: Sequence[Any], sizes: Sequence[int], homes: Sequence[str] | None = None
    ) -> None:
        """`parts` are `Part`s or futures of them, `sizes` are in any unit, and `homes` are workers."""
        self._client, self._parts, self._sizes = client, parts, sizes
        self._workers = running_workers(client)
        self._homes = homes or [self._workers[k % len(self._workers)] for k in range(len(parts))]

    def survey(self, has_classes: bool, crew: Crew) -> Survey:
        total = max(sum(self._sizes), 1)
        jobs = [partial(_survey, has_classes, min(1.1 * size / total, 1)) for size in self._sizes]
        surveys = _gather(self._client, self._on_parts("survey", jobs), crew, "surveying")
        self._n_rows = [survey.n_rows for survey in surveys]
        return Survey.merge(surveys)

    @contextmanager
    def store(self, encoding: Encoding, survey: Survey, crew: Crew) -> Iterator["Shards"]:
        sample = survey.rows.take(survey.in_sample(survey.rows))
        rows, workers = rows_of(encoding.encode(sample)), self._workers
        recipe = encoding.estimator._first_recipe(survey.n_rows)
        n_lanes = min(len(workers), useful_lanes(recipe, survey.n_rows))
        owners = [workers.index(home) % n_lanes if home in workers else 0 for home in self._homes]
        layout = plan_layout(rows, sample.ids >> PART_SHIFT, self._n_rows, owners, n_lanes)
        if crew.checkpoint:
            layout = Layout(*crew.checkpoint.recall("layout", layout))
            crew.checkpoint.require_same_data(len(layout.targets) == len(self._parts))
        lanes = [workers[lane % len(workers)] for lane in range(layout.n_lanes)]
        tallies, shards = self._deal(encoding, layout, lanes, empty=take(rows, np.zeros(0, int)))
        try:
            tally = Tally.merge(_gather(self._client, tallies, crew, "encoding"))
            # A large network is meant to travel with each round's tasks.
            with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
                yield Shards(self._client, shards, lanes, tally, encoding)
        finally:
            self._client.cancel([*shards, *tallies])

    def _deal(self, encoding: Encoding, layout: Layout, lanes: list[str], empty: Rows) -> tuple[list, list]:
        """Futures of each part's tally, and of each shard."""
        client, seed = self._client, encoding.holdout.seed
        encoded = self._on_parts("encode", [partial(_encode, encoding, len(to)) for to in layout.targets])
        pieces: list[list[Any]] = [[] for _ in range(layout.n_lanes * layout.n_shards)]
        for future, targets, home in zip(encoded, layout.targets, self._homes, strict=True):
            dealt = client.map(getitem, [future] * len(targets), range(1, len(targets) + 1), **near(home))
            for shard, piece in zip(targets, dealt, strict=True):
                pieces[shard].append(piece)
        shards = [
            _submit(client, "shard", partial(_shuffle, empty, [seed, k]), each, lanes[k // layout.n_shards])
            for k, each in enumerate(pieces)
        ]
        return client.map(getitem, encoded, [0] * len(encoded)), shards

    def _on_parts(self, name: str, jobs: list[Any]) -> list[Any]:
        return [
            _submit(self._client, name, partial(job, number << PART_SHIFT), [part], home)
            for number, (job, part, home) in enumerate(zip(jobs, self._parts, self._homes, strict=True))
        ]


class Shards:
    """Shuffled rows on workers. Each lane has the same number of shards, and normally a worker to itself."""

    def __init__(self, client: Any, shards: list, lanes: list[str], tally: Tally, encoding: Encoding) -> None:
        self._client, self._shards, self._lanes, self.tally = client, shards, lanes, tally
        self._seed, self._n_jobs = encoding.holdout.seed, encoding.estimator.n_jobs
        self._per_lane = len(shards) // len(lanes)

    def rounds_per_epoch(self, settings: Settings, n_epochs: int) -> int:
        n_steps = self.tally.n_rows / len(self._shards) / (settings.batch_size or 1)
        slices = max(n_steps / ROUND_STEPS, min(_LEAST_ROUNDS / n_epochs / self._per_lane, n_steps))
        return self._per_lane * math.ceil(slices)

    def train(self, work: Round, epoch: int, index: int, n_rounds: int) -> np.ndarray:
        """Tasks keep nothing between rounds, so Dask can run one again wherever it likes."""
        generator = np.random.default_rng([self._seed, epoch])
        piece, shard = divmod(int(generator.permutation(n_rounds)[index]), self._per_lane)
        span = (generator.random(), piece, n_rounds // self._per_lane)
        job = partial(_train, cloudpickle.dumps(work), span, self._n_jobs)
        self._replace_dead_workers()
        futures = [
            _submit(self._client, "round", job, [rows], lane)
            for rows, lane in zip(self._shards[shard :: self._per_lane], self._lanes, strict=True)
        ]
        return average(work, [result for result in self._client.gather(futures) if result])

    def _replace_dead_workers(self) -> None:
        living = self._client.nthreads()
        idle = [worker for worker in living if worker not in self._lanes]
        self._lanes = [lane if lane in living or not idle else idle.pop() for lane in self._lanes]

    def map(self, function: Callable[[Rows], Result]) -> list[Result]:
        futures = self._client.map(partial(_unless_empty, function), self._shards, pure=False)
        return [result for result in self._client.gather(futures) if result is not None]


def _submit(client: Any, name: str, job: Callable[..., Any], arguments: list[Any], worker: str) -> Any:
    return client.submit(job, *arguments, key=f"densefit-{name}-{uuid4().hex}", **near(worker))


def _gather(client: Any, futures: list[Any], crew: Crew, what: str) -> list[Any]:
    with crew.bar(what + " {percentage:3.0f}%|{bar}| {elapsed}<{remaining}", len(futures)) as bar:
        for future in as_completed(futures, loop=client.loop):
            if future.status == "error":
                future.result()
            bar.update()
    return client.gather(futures)


def _survey(has_classes: bool, share: float, first_id: int, part: Part) -> Survey:
    return Survey(has_classes, share).read(part(first_id))


def _encode(encoding: Encoding, n_pieces: int, first_id: int, part: Part) -> list[Any]:
    """The part's tally, then its training rows dealt into pieces, each a list of `Rows`."""
    tally = Tally()
    pieces: list[list[Rows]] = [[] for _ in range(n_pieces)]
    for rows in encoding.training_rows(part(first_id), tally):
        for number, piece in enumerate(pieces):
            start = (number - tally.n_rows) % n_pieces
            piece.append({name: np.ascontiguousarray(array[start::n_pieces]) for name, array in rows.items()})
    return [tally, *pieces]


def _shuffle(empty: Rows, seed: list[int], *pieces: list[Rows]) -> Rows:
    rows = join([empty, *(rows for piece in pieces for rows in piece)])
    return take(rows, np.random.default_rng(seed).permutation(len(rows["X"])))


def _train(message: bytes, span: tuple[float, int, int], n_jobs: int | None, shard: Rows) -> Trained | None:
    """Train on one of equal slices of a shard. `turn` moves their edges from one epoch to the next."""
    (turn, piece, n_pieces), n_rows = span, len(shard["X"])
    places = np.arange(piece * n_rows // n_pieces, (piece + 1) * n_rows // n_pieces)
    if not len(places):
        return None
    work: Round = pickle.loads(message)
    n_threads = usable_threads(n_jobs or -1, get_worker().state.nthreads)
    losses = work.train(take(shard, (places + int(turn * n_rows)) % n_rows), n_threads)
    return Trained(len(places), losses, work.networks)


def _unless_empty(function: Callable[[Rows], Result], rows: Rows) -> Result | None:
    return function(rows) if len(rows["X"]) else None
