"""Default estimators beside CatBoost's defaults: error, and seconds to fit from the raw frame.

python benchmarks/accuracy.py DATA [--seed N] [--others] [--tables NAME ...]
"""

import argparse
import time

import public_tables as tables

from densefit import Classifier, Regressor


def fit_densefit(train, **options):
    kind = Classifier if train.is_classification else Regressor
    return kind(random_state=0, verbose=False, **options).fit(train.X, train.y)


def measure(fit, table, seed):
    train, test = tables.split(table, seed)
    start = time.perf_counter()
    model = fit(train)
    seconds = time.perf_counter() - start
    return tables.error(model, test), seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder of public tables")
    parser.add_argument("--seed", type=int, default=0, help="of the split")
    parser.add_argument("--others", action="store_true", help="the tables outside the accuracy suite")
    parser.add_argument("--tables", nargs="+")
    arguments = parser.parse_args()
    names = arguments.tables or (tables.OTHER_TABLES if arguments.others else tables.ACCURACY_SUITE)
    print("| table | error | CatBoost's error | error ratio | seconds | CatBoost's seconds | time ratio |")
    print("|---|" + "--:|" * 6)
    errors, times = [], []
    for name in names:
        table = tables.first_target(tables.load(arguments.data, name))
        # Compiled code is cached on disk, so compiling belongs to installation and not to a fit.
        fit_densefit(tables.split(table, arguments.seed)[0], epochs=1)
        ours, our_time = measure(fit_densefit, table, arguments.seed)
        theirs, their_time = measure(tables.fit_catboost, tables.for_catboost(table), arguments.seed)
        errors.append(tables.relative(ours, theirs))
        times.append(our_time / their_time)
        print(
            f"| {name} | {ours:.4f} | {theirs:.4f} | {errors[-1]:.3f} "
            f"| {our_time:.2f} | {their_time:.2f} | {times[-1]:.2f} |",
            flush=True,
        )
    summary = [f"**{tables.geometric_mean(ratios):.3f}**" for ratios in (errors, times)]
    print(f"| **geometric mean** | | | {summary[0]} | | | {summary[1]} |")


if __name__ == "__main__":
    main()
