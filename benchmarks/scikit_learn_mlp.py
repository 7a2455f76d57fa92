"""Time and score densefit's MLPClassifier and MLPRegressor beside scikit-learn's, at default parameters.

    python benchmarks/scikit_learn_mlp.py DATA [FASHION_MNIST] [--seeds 5]

DATA holds manifest.json and a Parquet file per table. Debian's dataset-fashion-mnist installs FASHION_MNIST
as /usr/share/datasets/fashion-mnist. Scores are accuracy or R² on held-out rows, as mean ± standard
deviation over seeds. Times are medians over seeds; the speed-up is their ratio. Each case starts with a
one-epoch fit, timed apart, which includes any compiling.
"""

import argparse
import gzip
import json
import time
import warnings
from pathlib import Path
from statistics import geometric_mean

import numpy as np
import pandas as pd
import sklearn.neural_network
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

import densefit.neural_network

TABLES = ("phoneme", "pendigits", "concrete", "kin8nm")
DTYPES = ("float32", "float64")
FASHION_SEEDS = 3
# BLAS threads spin for a while after scikit-learn's last product, and would take cores from the next fit.
PAUSE_SECONDS = 0.3


def standardised(train, test):
    scaler = StandardScaler().fit(train.reshape(len(train), -1))
    return [scaler.transform(part.reshape(len(part), -1)).reshape(part.shape) for part in (train, test)]


def split(X, y, estimator):
    X_train, X_test, *targets = train_test_split(X, y, random_state=0)
    return *standardised(X_train, X_test), *(
        standardised(*targets) if estimator == "MLPRegressor" else targets
    )


def tables(folder):
    yield "digits", "MLPClassifier", split(*load_digits(return_X_y=True), "MLPClassifier")
    manifest = {entry["name"]: entry for entry in json.loads((folder / "manifest.json").read_text())}
    for name in TABLES:
        frame = pd.read_parquet(folder / f"{name}.parquet")
        y = frame.pop(manifest[name]["target"]).to_numpy()
        estimator = "MLPRegressor" if manifest[name]["task"] == "regression" else "MLPClassifier"
        yield name, estimator, split(frame.to_numpy(float), y, estimator)


def fashion_mnist(folder):
    def read(name, header_size):
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header_size)

    parts = ("train", "t10k")
    images = [read(f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, 784) / 255 for part in parts]
    return *images, *(read(f"{part}-labels-idx1-ubyte.gz", 8) for part in parts)


def seconds_to_fit(model, X, y):
    start = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - start


def measure(estimator, data, dtype, n_seeds, options):
    X_train, X_test, y_train, y_test = data
    X_train, X_test = (np.ascontiguousarray(X, dtype) for X in (X_train, X_test))
    time.sleep(PAUSE_SECONDS)
    first = seconds_to_fit(estimator(max_iter=1), X_train, y_train)
    models = [estimator(random_state=seed, **options) for seed in range(n_seeds)]
    seconds = np.median([seconds_to_fit(model, X_train, y_train) for model in models])
    scores = [model.score(X_test, y_test) for model in models]
    epochs = np.median([model.n_iter_ for model in models])
    return seconds, f"{np.mean(scores):.4f} ± {np.std(scores):.4f} | {epochs:g} | {seconds:.3f} | {first:.3f}"


def compare(name, estimator, data, dtype, n_seeds, **options):
    (ours, our_cells), (theirs, their_cells) = (
        measure(getattr(library, estimator), data, dtype, n_seeds, options)
        for library in (densefit.neural_network, sklearn.neural_network)
    )
    print(f"| {name} | {dtype} | {our_cells} | {their_cells} | {theirs / ours:.1f} |", flush=True)
    return theirs / ours


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("fashion_mnist", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, default=5, help=f"Fashion-MNIST takes at most {FASHION_SEEDS}")
    parser.add_argument("--fashion-epochs", type=int, default=8, help="max_iter of both libraries there")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", ConvergenceWarning)

    columns = "score | epochs | fit, s | first epoch, s"
    print(f"| table | dtype | densefit: {columns} | scikit-learn: {columns} | speed-up |\n{'|---' * 11}|")
    cases = list(tables(arguments.data))
    speed_ups = {dtype: [compare(*case, dtype, arguments.seeds) for case in cases] for dtype in DTYPES}
    if arguments.fashion_mnist:
        data, n_seeds = fashion_mnist(arguments.fashion_mnist), min(arguments.seeds, FASHION_SEEDS)
        for dtype in DTYPES:
            compare("Fashion-MNIST", "MLPClassifier", data, dtype, n_seeds, max_iter=arguments.fashion_epochs)
    for dtype, ratios in speed_ups.items():
        print(f"\n{dtype}: {geometric_mean(ratios):.1f} times faster (geometric mean, without Fashion-MNIST)")


if __name__ == "__main__":
    main()
