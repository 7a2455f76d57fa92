"""What each ingredient of the default recipe is worth: the error without it, over the error with it.

python benchmarks/ablation.py DATA [--seeds N ...]
"""

import argparse
from functools import partial
from unittest import mock

import numpy as np
import pandas as pd
import public_tables as tables
from accuracy import fit_densefit, measure
from sklearn.datasets import load_breast_cancer, make_classification, make_friedman1

from densefit.estimators.recipe import CANDIDATES


def patched(name, value):
    """For an ingredient that no argument turns off."""

    def fit(train):
        with mock.patch(f"densefit.estimators.{name}", value):
            return fit_densefit(train)

    return fit


def changed(**options):
    return partial(fit_densefit, **options)


def without(name):
    return changed(recipe=[each for each in CANDIDATES if each != name])


ABLATIONS = {
    "choice: `detailed` alone": changed(recipe="detailed"),
    **{f"`{name}`": without(name) for name in CANDIDATES},
    "the choice of length": patched("selection.length_for", lambda best_at: 1.0),
    "curves": changed(recipe={"n_quantiles": 0}),
    "waves": changed(recipe={"waves": (0, 0, 0, 0)}),
    "knots at splits": changed(recipe={"n_splits": 0}),
    "the gates' penalty": changed(recipe={"gate_penalty": 0}),
    "weight decay": changed(recipe={"weight_decay": 0}),
    "weight averaging": changed(recipe={"averaging": False}),
    "judging under a logit factor": patched("judging._LOGIT_FACTORS", [1.0]),
    "preferring late epochs": patched("members._SLACK", 0.0),
    "calibration of probabilities": patched("calibration.temper", lambda model, sample: 1.0),
    "bagging: one member": changed(n_members=1),
}


def wide_tables():
    """The public tables have few useless columns, so these have many."""
    yield "breast_cancer", tables.Table(*load_breast_cancer(return_X_y=True, as_frame=True), True)
    generator = np.random.default_rng(0)
    flags = generator.random((3000, 150)) < 0.15
    rule = flags[:, :2].all(axis=1) | flags[:, 2] | (flags[:, 3:13].sum(axis=1) > 3)
    yield "flags", tables.Table(pd.DataFrame(flags), pd.Series(rule ^ (generator.random(3000) < 0.03)), True)
    X, y = make_friedman1(2000, n_features=100, noise=1, random_state=0)
    yield "friedman", tables.Table(pd.DataFrame(X), pd.Series(y), False)
    X, y = make_classification(2000, n_features=100, n_informative=5, n_clusters_per_class=4, random_state=0)
    yield "clusters", tables.Table(pd.DataFrame(X), pd.Series(y), True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder of public tables")
    parser.add_argument("--seeds", type=int, nargs="+", default=[3, 4], help="of the splits")
    arguments = parser.parse_args()
    public = tables.ACCURACY_SUITE + tables.OTHER_TABLES
    named = [(name, tables.first_target(tables.load(arguments.data, name))) for name in public]
    names, loaded = zip(*named, *wide_tables(), strict=True)

    def run(fit):
        return np.array([[measure(fit, table, seed)[0] for table in loaded] for seed in arguments.seeds])

    errors = run(fit_densefit)
    print("| without | error | the table that loses most |\n|---|--:|---|")
    for ingredient, fit in ABLATIONS.items():
        ratios = np.exp(np.log(tables.relative(run(fit), errors)).mean(axis=0))
        print(
            f"| {ingredient} | {tables.geometric_mean(ratios):.3f} "
            f"| {names[ratios.argmax()]}, {ratios.max():.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
