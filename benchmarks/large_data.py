"""Streaming and Dask: memory and time as a table grows, and each beside a fit in memory on one machine.

    python benchmarks/large_data.py [--rows 2000000 20000000] [--cluster-rows 2000000] [--only dask]

The tables are synthetic, with 20 columns, and are written to a temporary folder. Every fit has the default
settings and a process of its own, and is timed from the Parquet files to the calibrated model. A small fit
comes first, so that compiling is not timed. Peak memory is the process's largest resident size.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from densefit import Classifier, Regressor

N_COLUMNS, N_CLASSES = 20, 4
PART_ROWS, TEST_ROWS, WARM_UP_ROWS = 250_000, 200_000, 5000
TEST_SEED, WARM_UP_SEED = 1_000_000, 1_000_001
LINK_BYTES_PER_SECOND = {"1 Gbit/s": 125e6, "10 Gbit/s": 1250e6}


def make_rows(n_rows, seed, classes=False):
    """Waves, products and thresholds of the columns. The noise is small, so a worse fit shows."""
    generator = np.random.default_rng(seed)
    x = generator.standard_normal((N_COLUMNS, n_rows), np.float32)
    y = np.sin(x[0:5] + x[1:6]).sum(0) + 0.5 * (x[6:10] * x[10:14]).sum(0) + np.abs(x[14] - x[15])
    y += (x[16] > 0.5) * x[17] + 0.5 * generator.standard_normal(n_rows, np.float32)
    y = np.digitize(y, [-0.3, 1.1, 2.5]) if classes else y
    return pa.table({f"x{j}": column for j, column in enumerate(x)} | {"y": y})


def write_table(folder, n_rows, classes=False, by_target=False):
    sizes = np.diff([*range(0, n_rows, min(PART_ROWS, -(-n_rows // 8))), n_rows])
    parts = (make_rows(size, seed, classes) for seed, size in enumerate(sizes))
    if by_target:
        whole = pa.concat_tables(parts).sort_by("y")
        parts = (whole.slice(stop - size, size) for stop, size in zip(sizes.cumsum(), sizes, strict=True))
    folder.mkdir()
    for number, part in enumerate(parts):
        pq.write_table(part, folder / f"{number:05}.parquet", use_dictionary=False)
    return folder


def fit_table(model, table):
    return model.fit(table.drop_columns("y"), table["y"].to_numpy())


def error_on_new_rows(model):
    """The root mean squared error, or the log loss."""
    test = make_rows(TEST_ROWS, TEST_SEED, isinstance(model, Classifier))
    X, y = test.drop_columns("y"), test["y"].to_numpy()
    if isinstance(model, Classifier):
        return float(-model.predict_log_proba(X)[np.arange(len(y)), y].mean())
    return float(np.sqrt(np.mean((model.predict(X) - y) ** 2)))


class Rounds(NamedTuple):
    """Medians over the rounds of a fit on a cluster."""

    count: int
    loopback_bytes: float
    seconds: float
    task_seconds: float
    n_parameters: int


class Fit(NamedTuple):
    seconds: float
    error: float
    peak_bytes: float = 0.0
    recipe: object = None
    rounds: Rounds | None = None


def fit_locally(folder, streams, classes=False, recipe="auto"):
    estimator = Classifier if classes else Regressor
    fit_table(estimator(epochs=1, n_members=2), make_rows(WARM_UP_ROWS, WARM_UP_SEED, classes))
    model, start = estimator(recipe=recipe, random_state=0, verbose=False), time.perf_counter()
    model.fit_files(folder, "y") if streams else fit_table(model, pq.read_table(folder))
    seconds = time.perf_counter() - start
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Fit(seconds, error_on_new_rows(model), peak, model.recipes_[0])


def fit_on_cluster(folder, n_workers):
    import dask.dataframe as dd
    from distributed import Client, LocalCluster, get_task_stream

    from densefit.dask import DaskClassifier

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with LocalCluster(n_workers=n_workers, **options) as cluster, Client(cluster):
        small = dd.from_pandas(make_rows(WARM_UP_ROWS, WARM_UP_SEED, True).to_pandas(), npartitions=2)
        DaskClassifier(epochs=1, n_members=1, verbose=False).fit(small.drop(columns="y"), small["y"])
        with get_task_stream() as tasks, watch_rounds() as rounds:
            start, table = time.perf_counter(), dd.read_parquet(folder)
            model = DaskClassifier(random_state=0, verbose=False).fit(table.drop(columns="y"), table["y"])
            seconds = time.perf_counter() - start
    spans = [span for task in tasks.data if "densefit-round" in task["key"] for span in task["startstops"]]
    in_task = np.median([span["stop"] - span["start"] for span in spans if span["action"] == "compute"])
    n_parameters = sum(member.state.parameters.flat.size for member in model.members_)
    measured = Rounds(len(rounds), *np.median(rounds, axis=0), in_task, n_parameters)
    return Fit(seconds, error_on_new_rows(model.to_local()), rounds=measured)


@contextmanager
def watch_rounds():
    """Yields a list that gets each round's bytes on the loopback interface, and its seconds."""
    import psutil

    from densefit.estimators.large.cluster import Shards

    def counters():
        interfaces = psutil.net_io_counters(pernic=True)
        return np.array([interfaces["lo0" if sys.platform == "darwin" else "lo"][0], time.perf_counter()])

    def watched(*arguments):
        before, losses = counters(), train(*arguments)
        rounds.append(counters() - before)
        return losses

    rounds, train = [], Shards.train
    with patch.object(Shards, "train", watched):
        yield rounds


def alone(function, *arguments, **options):
    """A child starts with its parent's peak memory, so the parent does no work of its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments, **options).result()


def show_table(title, header, rows):
    print(f"\n### {title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(cells) + " |", flush=True)


def target(name, value, low=-np.inf, high=np.inf, layout="{:.2f}x"):
    limit = f"at least {layout.format(low)}" if np.isfinite(low) else f"at most {layout.format(high)}"
    return [name, layout.format(value), limit, "met" if low <= value <= high else "MISSED"]


def error_target(name, fit, reference):
    return target(name, fit.error / reference.error - 1, high=0.02, layout="{:+.1%}")


def compare_streaming(root, sizes):
    """Prints the fits and returns the targets."""
    tables = [alone(write_table, root / f"shuffled-{k}", n_rows) for k, n_rows in enumerate(sizes)]
    in_memory = alone(fit_locally, tables[0], False)
    by_target = alone(fit_locally, alone(write_table, root / "sorted", sizes[0], by_target=True), True)
    streamed = [alone(fit_locally, table, True) for table in tables]
    # By default a fit in memory also tries several recipes, which would flatter the stream's throughput.
    same_work = alone(fit_locally, tables[0], False, recipe=streamed[0].recipe)
    fits = [
        ("in memory", sizes[0], in_memory),
        ("in memory, with the stream's recipe", sizes[0], same_work),
        ("streamed, sorted by target", sizes[0], by_target),
        *(("streamed", n_rows, fit) for n_rows, fit in zip(sizes, streamed, strict=True)),
    ]
    show_table(
        "Streaming a regression",
        ["fit", "rows", "seconds", "µs per row", "peak GB", "test RMSE"],
        [
            [name, f"{n:,}", f"{s:.1f}", f"{1e6 * s / n:.2f}", f"{peak / 1e9:.2f}", f"{error:.4f}"]
            for name, n, (s, error, peak, *_) in fits
        ],
    )
    first, last, span = streamed[0], streamed[-1], f"{sizes[0]:,} to {sizes[-1]:,} rows"
    return [
        target(f"peak memory, {span}", last.peak_bytes / first.peak_bytes, high=1.5),
        target("largest peak", max(fit.peak_bytes for fit in streamed) / 1e9, high=1.5, layout="{:.2f} GB"),
        target(f"time per row, {span}", last.seconds / sizes[-1] / (first.seconds / sizes[0]), high=1.1),
        target(
            "streamed throughput against the same work in memory", same_work.seconds / first.seconds, low=0.7
        ),
        error_target("streamed error against in memory", first, in_memory),
        error_target("streamed and sorted error against in memory", by_target, in_memory),
    ]


def compare_clusters(root, n_rows):
    """Prints the fits and returns the targets. One worker mixes all rows, so their order is nothing to it."""
    shuffled = write_table(root / "classes", n_rows, classes=True)
    by_class = write_table(root / "sorted-classes", n_rows, classes=True, by_target=True)
    single, one = alone(fit_locally, shuffled, False, True), alone(fit_on_cluster, shuffled, 1)
    pairs = {
        "two workers": alone(fit_on_cluster, shuffled, 2),
        "two workers, sorted by class": alone(fit_on_cluster, by_class, 2),
    }
    fits = {"one machine, in memory, all cores": single, "one worker": one, **pairs}
    show_table(
        f"Dask: {N_CLASSES} classes, {n_rows:,} rows, one thread per worker",
        ["fit", "seconds", "test log loss"],
        [[name, f"{fit.seconds:.1f}", f"{fit.error:.4f}"] for name, fit in fits.items()],
    )
    show_rounds(pairs["two workers"].rounds, 2)
    return [
        *(target(f"speed of {name}, against one", one.seconds / f.seconds, 1.5) for name, f in pairs.items()),
        *(error_target(f"error of {name}, against one machine", f, single) for name, f in pairs.items()),
    ]


def show_rounds(rounds, n_workers):
    """A worker's state crosses the scheduler's link twice in each direction; loopback counts all four."""
    per_worker = rounds.loopback_bytes / n_workers
    handling = (rounds.seconds - rounds.task_seconds) / n_workers
    rows = [
        ["rounds", f"{rounds.count}"],
        ["parameters of all members", f"{rounds.n_parameters:,}"],
        ["those, their average and two moments, in float32", f"{16 * rounds.n_parameters / 1e6:.2f} MB"],
        ["traffic per round and worker, over all links", f"{per_worker / 1e6:.2f} MB"],
        ["training per round", f"{1e3 * rounds.task_seconds:.0f} ms"],
        ["the rest of a round, per worker", f"{1e3 * handling:.1f} ms"],
    ]
    for link, speed in LINK_BYTES_PER_SECOND.items():
        n_even = rounds.task_seconds / (handling + per_worker / speed)
        rows.append([f"estimate: workers that wait half the time, at {link}", f"{n_even:.0f}"])
    show_table(f"Rounds on {n_workers} workers", ["quantity", "value"], rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, nargs=2, default=[2_000_000, 20_000_000], help="to stream")
    parser.add_argument("--cluster-rows", type=int, default=2_000_000)
    parser.add_argument("--only", choices=["streaming", "dask"])
    options, targets = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as root:
        if options.only != "dask":
            targets += compare_streaming(Path(root), sorted(options.rows))
        if options.only != "streaming":
            targets += compare_clusters(Path(root), options.cluster_rows)
    show_table("Targets", ["target", "measured", "limit", "result"], targets)


if __name__ == "__main__":
    main()
