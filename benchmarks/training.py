"""Time `Network.fit` beside JAX, PyTorch and scikit-learn, on generated data.

    python benchmarks/training.py [SECTION ...]

Times are microseconds per step in the fastest epoch of three fits (one in the sweep), so compiling is left
out. Every library uses all cores. A speed-up above 1 means that densefit is faster. The peak is measured in
the same run.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import geometric_mean, median

import numpy as np
from peak import peak_flops
from trainers import PAUSE_SECONDS, Workload, with_densefit, with_jax, with_scikit_learn, with_torch

from densefit.activations import ACTIVATIONS
from densefit.engine.target import host
from densefit.engine.threads import usable_threads
from densefit.likelihoods import LIKELIHOODS

SMALL = {
    "tiny": Workload([8, 50, 1], 32, 1000),
    "small": Workload([20, 64, 64, 1], 64, 1000),
    "stock": Workload([50, 100, 1], 200, 500),
}
LARGE = {
    "medium": Workload([54, 256, 256, 256, 1], 256, 100),
    "image": Workload([784, 128, 1], 64, 400),
    "wide": Workload([784, 1024, 1024, 1], 256, 25),
}
WORKLOADS = SMALL | LARGE
LIBRARIES = {
    "densefit": with_densefit,
    "JAX": with_jax,
    "PyTorch": with_torch,
    "scikit-learn": with_scikit_learn,
}
SWEEP_LIKELIHOODS = ["squared_error", "absolute_error", "gaussian", "bernoulli", "categorical", "poisson"]
N_SWEPT, N_ROUNDS = 40, 3


def best_of_rounds(runs):
    """Each run's fastest result. They take turns, since a shared machine changes speed within seconds."""
    rounds = [[run() for run in runs.values()] for _ in range(N_ROUNDS)]
    return dict(zip(runs, map(min, zip(*rounds, strict=True)), strict=True))


def print_table(title, rows):
    print(f"\n### {title}\n\n| {' | '.join(rows[0])} |\n|{'---|' * len(rows[0])}")
    print("\n".join(f"| {' | '.join(map(str, row.values()))} |" for row in rows), flush=True)


def cells(results):
    return {name: f"{result.microseconds:,.1f} ({result.loss:.4f})" for name, result in results.items()}


def share_of_peak(workload, result, bfloat16=False):
    time.sleep(PAUSE_SECONDS)
    peak = peak_flops(usable_threads(None), bfloat16=bfloat16)
    return f"{1e6 * workload.flops / result.microseconds / peak:.0%} of {peak / 1e9:,.0f}"


def in_new_process(script, **variables):
    options = {"cwd": Path(__file__).parent, "env": os.environ | variables, "text": True}
    return subprocess.check_output([sys.executable, "-c", script], **options).strip()


def workloads():
    rows, speed_ups = [], {}
    for name, workload in WORKLOADS.items():
        results = best_of_rounds({library: partial(train, workload) for library, train in LIBRARIES.items()})
        ours = results["densefit"]
        share = share_of_peak(workload, ours)
        speed_ups[name] = results["JAX"].microseconds / ours.microseconds
        shape = {"workload": name, "sizes": "-".join(map(str, workload.sizes)), "batch": workload.batch_size}
        ratios = {"speed-up over JAX": f"{speed_ups[name]:.2f}", "share of peak GFLOP/s": share}
        rows.append(shape | cells(results) | ratios)
    print_table("float32: µs per step (final loss)", rows)
    print(f"\nThe three small ones: {geometric_mean(map(speed_ups.get, SMALL)):.2f} (geometric mean)")


def bfloat16():
    if not host().has("avx512bf16"):
        print("\nThis processor has no bfloat16 instructions.")
        return
    rows = []
    for name, workload in LARGE.items():
        runs = {
            f"{library} {dtype}": partial(LIBRARIES[library], workload, dtype)
            for library in ("densefit", "JAX", "PyTorch")
            for dtype in ("bfloat16", "float32")
        }
        results = best_of_rounds(runs)
        ours, exact, *peers = results.values()
        share = share_of_peak(workload, ours, bfloat16=True)
        ratios = {
            "over JAX float32": f"{results['JAX float32'].microseconds / ours.microseconds:.2f}",
            "over the fastest peer": f"{min(peers).microseconds / ours.microseconds:.2f}",
            "loss against float32": f"{ours.loss / exact.loss - 1:+.1%}",
            "share of bfloat16 peak GFLOP/s": share,
        }
        rows.append({"workload": name} | cells(results) | ratios)
    print_table("bfloat16: µs per step (final loss)", rows)


def random_workload(rng):
    def size(low, high):
        return round(np.exp(rng.uniform(np.log(low), np.log(high))))

    likelihood, activation = str(rng.choice(SWEEP_LIKELIHOODS)), str(rng.choice(list(ACTIVATIONS)))
    n_targets = size(2, 300) if likelihood == "categorical" or rng.random() < 0.3 else 1
    sizes = [size(1, 2000), *(size(4, 1200) for _ in range(rng.integers(5))), n_targets]
    workload = Workload(sizes, size(1, 4096), 1, activation, likelihood)
    cost = (workload.flops + 200 * sum(sizes) * workload.batch_size) * (1 + 40 / workload.batch_size)
    return workload._replace(n_steps=int(np.clip(5e9 / cost, 2, min(2000, 200_000 // workload.batch_size))))


def sweep(seed=0):
    rng, rows = np.random.default_rng(seed), []
    for workload in (random_workload(rng) for _ in range(N_SWEPT)):
        ours, theirs = with_densefit(workload), with_jax(workload)
        row = {"sizes": "-".join(map(str, workload.sizes)), "batch": workload.batch_size}
        row |= {"activation": workload.activation, "likelihood": workload.likelihood}
        row |= cells({"densefit": ours, "JAX": theirs})
        rows.append(row | {"speed-up": round(theirs.microseconds / ours.microseconds, 2)})
    rows.sort(key=lambda row: row["speed-up"])
    print_table("Random networks: µs per step (final loss)", rows)
    speed_ups = [row["speed-up"] for row in rows]
    print(f"\nSpeed-up: least {min(speed_ups):.2f}, geometric mean {geometric_mean(speed_ups):.2f}")


def avx2():
    script = (
        "from training import *; ours = with_densefit(LARGE['medium']);"
        "print(f'{ours.microseconds:,.0f} µs per step,', share_of_peak(LARGE['medium'], ours))"
    )
    figures = in_new_process(script, NUMBA_CPU_NAME="haswell", NUMBA_CPU_FEATURES="+avx,+avx2,+fma")
    print(f"\n### Compiled for AVX2\n\nmedium: {figures} GFLOP/s, that target's peak")


def two_fits():
    def seconds(workload, data, n_at_once):
        networks, start = [workload.network() for _ in range(2)], time.perf_counter()
        with ThreadPoolExecutor(n_at_once) as pool:
            list(pool.map(lambda network: network.fit(*data, None, workload.batch_size, 4), networks))
        return time.perf_counter() - start

    rows = []
    for name, workload in WORKLOADS.items():
        data = workload.data()
        in_turn, at_once = map(
            median, zip(*([seconds(workload, data, n) for n in (1, 2)] for _ in range(3)), strict=True)
        )
        times = {"one after the other, s": f"{in_turn:.3f}", "at once, s": f"{at_once:.3f}"}
        rows.append({"workload": name} | times | {"ratio": f"{at_once / in_turn:.2f}"})
    print_table("Two fits, each asking for every core", rows)


def likelihoods():
    rows, medium = [], LARGE["medium"]._replace(n_steps=20)
    for name in LIKELIHOODS:
        n_targets = 3 if name in ("categorical", "multivariate_gaussian") else 1
        workload = medium._replace(sizes=[*medium.sizes[:-1], n_targets], likelihood=name)
        runs = {"own": partial(with_densefit, workload), "base": partial(with_densefit, medium)}
        own, base = (result.microseconds for result in best_of_rounds(runs).values())
        times = {"µs per step": f"{own:.0f}", "against squared error": f"{own / base - 1:+.1%}"}
        rows.append({"likelihood": name, "targets": n_targets} | times)
    print_table("Likelihoods on the medium workload", rows)


def memory():
    rows = []
    for name, workload in WORKLOADS.items():
        data = workload.data()
        workload.network().fit(*data, None, workload.batch_size, 1)
        tracemalloc.start()
        network = workload.network()
        network.fit(*data, None, workload.batch_size, 1)
        used = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        # Weights and two moments; and for each unit of each row in a batch, its value and its gradient.
        needed = 4 * (3 * network.architecture.n_parameters + 2 * workload.batch_size * sum(workload.sizes))
        sizes = {"used, kB": f"{used / 1e3:,.0f}", "needed, kB": f"{needed / 1e3:,.0f}"}
        rows.append({"workload": name} | sizes | {"ratio": f"{used / needed:.2f}"})
    print_table("Most memory beyond the data, against parameters, optimiser state and one batch", rows)


def compiling():
    script = """
import time, numpy as np, densefit
X = np.random.default_rng(0).normal(size=(500, 8))
model_of = lambda: densefit.{}
model_of()
for _ in range(2):
    start = time.perf_counter()
    model_of().fit(X, X[:, 0])
    print(f"{{time.perf_counter() - start:.2f}}")
"""
    rows = []
    for model in ("Network([8, 64, 64, 1])", "Regressor()"):
        with tempfile.TemporaryDirectory() as cache:
            for when in ("after installing", "later"):
                first, second = in_new_process(script.format(model), DENSEFIT_CACHE_DIR=cache).split()
                rows.append(
                    {"model": f"`{model}`", "process": when, "first fit, s": first, "second, s": second}
                )
    print_table("Compiling", rows)


def main():
    sections = (workloads, bfloat16, sweep, avx2, two_fits, likelihoods, memory, compiling)
    by_name = {section.__name__: section for section in sections}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sections", nargs="*", help=f"any of {', '.join(by_name)}; all by default")
    chosen = parser.parse_args().sections or list(by_name)
    for name in set(chosen) - set(by_name):
        parser.error(f"there is no section {name!r}")
    print(f"Processor: {host().cpu}, {usable_threads(None)} cores")
    for name in chosen:
        by_name[name]()


if __name__ == "__main__":
    main()
