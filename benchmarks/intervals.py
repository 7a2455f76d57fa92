"""How many test rows the default Regressor's intervals cover, on random splits and in the future.

python benchmarks/intervals.py DATA [--tables abalone power] [--likelihood student_t]
"""

import argparse
from pathlib import Path

import numpy as np
from public_tables import ACCURACY_SUITE, load, split

from densefit import Regressor

COVERAGES = (0.5, 0.8, 0.9, 0.95, 0.99)
COLUMNS = ["test rows", *(f"{c:.0%}" for c in COVERAGES), "90% width / std of y", "order noticed"]


def print_header(first):
    print(f"| {first} | {' | '.join(COLUMNS)} |\n{'|---' * (len(COLUMNS) + 1)}|")


def report(name, model, train, test):
    model.fit(train.X, train.y)
    y, distribution = test.y.to_numpy(), model.predict_dist(test.X)
    ends = {coverage: distribution.interval(coverage).T for coverage in COVERAGES}
    shares = " | ".join(f"{np.mean((low <= y) & (y <= high)):.1%}" for low, high in ends.values())
    width, noticed = np.mean(ends[0.9][1] - ends[0.9][0]) / y.std(), "yes" if model.scores_.caution else "no"
    print(f"| {name} | {len(y):,} | {shares} | {width:.3f} | {noticed} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tables", nargs="+", default=ACCURACY_SUITE)
    parser.add_argument("--likelihood")
    arguments = parser.parse_args()

    print_header("table")
    for name in arguments.tables:
        table = load(arguments.data, name)
        if not table.is_classification:
            report(name, Regressor(arguments.likelihood, random_state=0), *split(table))
    if "bike_hourly" in arguments.tables:
        table = load(arguments.data, "bike_hourly")
        cut = len(table.y) * 3 // 4
        past, future = table.rows(slice(cut)), table.rows(slice(cut, None))
        print("\nTrained on the first three quarters of bike_hourly, and tested on the last.\n")
        print_header("fit")
        for ordered in (False, True):
            model = Regressor(arguments.likelihood, ordered=ordered, random_state=0)
            report(f"ordered={ordered}", model, past, future)


if __name__ == "__main__":
    main()
