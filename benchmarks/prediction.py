"""Time prediction beside ONNX Runtime on the same network, and one raw row beside CatBoost.

    python benchmarks/prediction.py DATA [--threads 2]

DATA holds manifest.json and a Parquet file per table. Each time is the best of several rounds, after a call
that warms up. A speed-up above 1 means that densefit is faster.
"""

import argparse
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import onnxruntime
import public_tables
from peak import peak_flops

from densefit import Classifier, Network, Regressor
from densefit.engine.threads import usable_threads

WORKLOADS = {
    "tiny": [8, 50, 1],
    "small": [20, 64, 64, 1],
    "stock": [50, 100, 1],
    "medium": [54, 256, 256, 256, 1],
    "image": [784, 128, 1],
    "wide": [784, 1024, 1024, 1],
}
TABLES = ("california", "adult", "telco_churn")
BATCH_ROWS = 20_000
# ONNX Runtime is often faster on slices whose activations stay in the cache, so it gets its best size.
SLICE_ROWS = (BATCH_ROWS, 4096, 1024)
N_ROUNDS, ROUND_SECONDS = 5, 0.1
# ONNX Runtime's threads spin for a while after a call, and would take cores from the next timing.
PAUSE_SECONDS = 0.3


def seconds_per_call(call):
    time.sleep(PAUSE_SECONDS)
    call()
    rounds = []
    for _ in range(N_ROUNDS):
        start, n_calls = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < ROUND_SECONDS:
            call()
            n_calls += 1
        rounds.append(elapsed / n_calls)
    return min(rounds)


def open_session(network, n_threads):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = n_threads
    with tempfile.TemporaryDirectory() as folder:
        network.to_onnx(path := Path(folder) / "network.onnx")
        return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def run_in_slices(session, X, n_rows):
    return np.concatenate([session.run(None, {"X": X[i : i + n_rows]})[0] for i in range(0, len(X), n_rows)])


def time_network(sizes, n_threads):
    """Seconds for densefit and for ONNX Runtime: on a batch, then on one row."""
    network = Network(sizes, "relu", random_state=0)
    X = np.random.default_rng(0).standard_normal((BATCH_ROWS, sizes[0]), np.float32)
    session, predict = open_session(network, n_threads), partial(network.predict, n_jobs=n_threads)
    np.testing.assert_allclose(run_in_slices(session, X, BATCH_ROWS), predict(X), atol=1e-4)
    batch = (
        seconds_per_call(partial(predict, X)),
        min(seconds_per_call(partial(run_in_slices, session, X, n_rows)) for n_rows in SLICE_ROWS),
    )
    sessions = (session, open_session(network, 1))
    row = (
        seconds_per_call(partial(predict, X[:1])),
        min(seconds_per_call(partial(each.run, ["prediction"], {"X": X[:1]})) for each in sessions),
    )
    return batch, row


def time_raw_row(folder, name):
    """Seconds for one row of a frame. CatBoost gets its categories already turned into text."""
    train, test = public_tables.split(public_tables.load(folder, name))
    ours = (Classifier if train.is_classification else Regressor)(random_state=0).fit(train.X, train.y)
    theirs = public_tables.fit_catboost(public_tables.for_catboost(train))
    method = "predict_proba" if train.is_classification else "predict"
    return [
        seconds_per_call(partial(getattr(model, method), table.X.iloc[:1]))
        for model, table in ((ours, test), (theirs, public_tables.for_catboost(test)))
    ]


def print_table(title, peer, unit, times, **more_columns):
    scale = {"ms": 1e3, "µs": 1e6}[unit]
    headings = ["", f"densefit, {unit}", f"{peer}, {unit}", "speed-up", *more_columns]
    print(f"\n{title}\n\n| {' | '.join(headings)} |\n|{'---|' * len(headings)}")
    for name, (ours, theirs) in times.items():
        cells = [name, f"{ours * scale:,.2f}", f"{theirs * scale:,.2f}", f"{theirs / ours:.2f}"]
        print(f"| {' | '.join([*cells, *(column[name] for column in more_columns.values())])} |")
    print(f"\nGeometric mean speed-up: {geometric_mean(b / a for a, b in times.values()):.2f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--threads", type=int, default=usable_threads(None, 1024))
    arguments = parser.parse_args()

    batches, rows, peak = {}, {}, 0.0
    for name, sizes in WORKLOADS.items():
        time.sleep(PAUSE_SECONDS)
        peak = max(peak, peak_flops(arguments.threads))
        batches[name], rows[name] = time_network(sizes, arguments.threads)
    flops = {name: 2 * BATCH_ROWS * np.dot(sizes[:-1], sizes[1:]) for name, sizes in WORKLOADS.items()}
    shares = {name: f"{flops[name] / seconds / peak:.0%}" for name, (seconds, _) in batches.items()}
    print(
        f"ONNX Runtime {onnxruntime.__version__}, {arguments.threads} threads, peak {peak / 1e9:.0f} GFLOP/s"
    )
    title = f"`Network.predict` on {BATCH_ROWS:,} rows"
    print_table(title, "ONNX Runtime", "ms", batches, **{"share of peak": shares})
    print_table("`Network.predict` on one row", "ONNX Runtime", "µs", rows)
    raw_rows = {name: time_raw_row(arguments.data, name) for name in TABLES}
    print_table("A default estimator on one row of a pandas frame", "CatBoost", "µs", raw_rows)


if __name__ == "__main__":
    main()
