"""Test negative log-likelihood beside NGBoost, and Poisson deviance beside a GLM and LightGBM.

python benchmarks/likelihoods.py DATA [--likelihoods gaussian student_t] [--tables yacht datacar] [--splits 5]
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
from public_tables import geometric_mean, load, split
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import PoissonRegressor
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from densefit import Regressor

# Over all 20 standard splits (5 for protein), as tabulated in the Wasserstein gradient boosting paper.
PUBLISHED = pd.DataFrame(
    {
        "Deep Ensembles": [3.06, 1.38, -1.20, -5.63, 2.79, 2.83, 1.18],
        "NGBoost": [3.04, 0.60, -0.49, -5.34, 2.79, 2.81, 0.20],
        "Wasserstein boosting": [2.83, 0.53, -0.44, -5.47, 2.60, 2.70, 0.16],
    },
    index=["concrete", "energy", "kin8nm", "naval", "power", "protein", "yacht"],
)
EXPOSURES = {"bike_hourly": None, "datacar": "exposure"}


def standard_splits(folder, name, n_splits):
    table = load(folder, name)
    for test in json.loads((folder / f"{name}.splits.json").read_text())[:n_splits]:
        yield table.rows(np.setdiff1d(np.arange(len(table.y)), test)), table.rows(test)


def timed(function, *arguments, **options):
    start = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - start


def densefit_loss(likelihood, train, test, seed):
    model, seconds = timed(Regressor(likelihood, random_state=seed).fit, train.X, train.y)
    return -model.predict_dist(test.X).logpdf(test.y).mean(), seconds


def ngboost_loss(tuned, train, test, seed):
    """At its defaults, or `tuned`: up to 2,000 trees, as many as suit a held-out fifth, then refitted."""
    from ngboost import NGBRegressor

    def fit(X, y):
        options = {"verbose": False, "random_state": seed}
        if tuned:
            X_fit, X_held, y_fit, y_held = train_test_split(X, y, test_size=0.2, random_state=seed)
            trial = NGBRegressor(n_estimators=2000, **options)
            trial.fit(X_fit, y_fit, X_held, y_held, early_stopping_rounds=100)
            options["n_estimators"] = trial.best_val_loss_itr + 1
        return NGBRegressor(**options).fit(X, y)

    model, seconds = timed(fit, train.X.to_numpy(float), train.y.to_numpy(float))
    return -model.pred_dist(test.X.to_numpy(float)).logpdf(test.y.to_numpy(float)).mean(), seconds


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def header(*cells):
    row(*cells)
    print("|---" * ("|".join(cells).count("|") + 1) + "|")


def likelihood_suite(folder, names, likelihoods, n_splits, ngboost):
    methods = {name: (densefit_loss, name) for name in likelihoods}
    if ngboost != "none":
        methods[f"NGBoost, {ngboost}"] = (ngboost_loss, ngboost == "tuned")
    print(f"Test negative log-likelihood and seconds to fit: means over {n_splits} standard split(s).\n")
    header("table", *(f"{method} | s" for method in methods), *(f"published: {p}" for p in PUBLISHED))
    losses, seconds = pd.DataFrame(columns=list(methods)), pd.DataFrame(columns=list(methods))
    for name in names:
        splits = list(enumerate(standard_splits(folder, name, n_splits)))
        runs = [[run(choice, *pair, seed) for seed, pair in splits] for run, choice in methods.values()]
        losses.loc[name], seconds.loc[name] = np.mean(runs, axis=1).T
        measured = (f"{losses.at[name, method]:.3f} | {seconds.at[name, method]:.2f}" for method in methods)
        row(name, *measured, *(f"{value:.2f}" for value in PUBLISHED.loc[name]))
    published = PUBLISHED.loc[names]
    for method in likelihoods:
        below_both = (losses[method] < published[["Deep Ensembles", "NGBoost"]].min(axis=1)).sum()
        below_best = (losses[method] < published["Wasserstein boosting"]).sum()
        print(
            f"\n{method}: below the published Deep Ensembles and NGBoost on {below_both} of {len(names)} "
            f"tables, and below Wasserstein boosting on {below_best}."
        )
        if ngboost != "none":
            ratios = seconds.iloc[:, -1] / seconds[method]
            print(
                f"It is below this run's NGBoost on {(losses[method] < losses.iloc[:, -1]).sum()}, and fits "
                f"{geometric_mean(ratios):.1f} times as fast (geometric mean; at least {ratios.min():.1f})."
            )


def densefit_counts(train, X, exposure):
    return Regressor("poisson", exposure=exposure, random_state=0).fit(train.X, train.y).predict(X)


def peer_counts(model, weight_name):
    """A rate weighted by its exposure has the same Poisson likelihood as a count with an offset."""

    def fit_and_predict(train, X, exposure):
        both = pd.concat([train.X, X])
        exposed = both.pop(exposure).to_numpy() if exposure else np.ones(len(both))
        both = both.astype(dict.fromkeys(both.select_dtypes(exclude=["number", "bool"]), "category"))
        n = len(train.y)
        model.fit(both.iloc[:n], train.y / exposed[:n], **{weight_name: exposed[:n]})
        return model.predict(both.iloc[n:]) * exposed[n:]

    return fit_and_predict


def count_suite(folder, names):
    from lightgbm import LGBMRegressor

    encoder = make_column_transformer(
        (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_include="category")),
        remainder=StandardScaler(),
    )
    glm = make_pipeline(encoder, PoissonRegressor(alpha=1e-4, solver="newton-cholesky"))
    methods = {
        "densefit": densefit_counts,
        "Poisson GLM": peer_counts(glm, "poissonregressor__sample_weight"),
        "LightGBM": peer_counts(LGBMRegressor(objective="poisson", verbose=-1), "sample_weight"),
    }
    print("\nMean Poisson deviance on the test rows, and seconds to fit and predict.\n")
    header("table", "training rows", *(f"{method} | s" for method in methods))
    for name in names:
        table = load(folder, name)
        capped, test = split(table)
        for train in (capped, table.rows(~table.y.index.isin(test.y.index))):
            runs = [timed(method, train, test.X, EXPOSURES[name]) for method in methods.values()]
            cells = (f"{mean_poisson_deviance(test.y, means):.4f} | {seconds:.2f}" for means, seconds in runs)
            row(name, f"{len(train.y):,}", *cells)


def main():
    tables = [*PUBLISHED.index, *EXPOSURES]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--likelihoods", nargs="+", default=["gaussian"])
    parser.add_argument("--tables", nargs="+", choices=tables, default=tables)
    parser.add_argument("--splits", type=int, choices=range(1, 6), default=5)
    parser.add_argument("--ngboost", choices=["defaults", "tuned", "none"], default="defaults")
    arguments = parser.parse_args()

    X = np.random.default_rng(0).normal(size=(200, 4))
    fits = [timed(Regressor(name).fit, X, X[:, 0])[1] for name in arguments.likelihoods]
    print(f"A first small fit, which compiles or loads machine code, took {sum(fits):.1f} s.\n")
    if names := [name for name in arguments.tables if name in PUBLISHED.index]:
        likelihood_suite(arguments.data, names, arguments.likelihoods, arguments.splits, arguments.ngboost)
    if names := [name for name in arguments.tables if name in EXPOSURES]:
        count_suite(arguments.data, names)


if __name__ == "__main__":
    main()
