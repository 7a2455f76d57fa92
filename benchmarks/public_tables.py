"""The public tables, how they are split, and how errors on them are summarised."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

ACCURACY_SUITE = [
    "adult",
    "credit_g",
    "phoneme",
    "magic",
    "online_shoppers",
    "bank_marketing",
    "telco_churn",
    "pendigits",
    "hypothyroid",
    "california",
    "abalone",
    "concrete",
    "kin8nm",
    "power",
    "protein",
    "bike_hourly",
]
OTHER_TABLES = ["energy", "yacht", "naval", "wine_red", "datacar", "jura", "yeast", "emotions"]


class Table(NamedTuple):
    X: pd.DataFrame
    y: pd.Series | pd.DataFrame
    is_classification: bool

    def rows(self, positions):
        return self._replace(X=self.X.iloc[positions], y=self.y.iloc[positions])


def load(folder, name):
    (entry,) = (e for e in json.loads((Path(folder) / "manifest.json").read_text()) if e["name"] == name)
    frame = pd.read_parquet(Path(folder) / f"{name}.parquet")
    is_classification = entry["task"] in ("binary", "multiclass", "multilabel")
    return Table(frame.drop(columns=entry["target"]), frame[entry["target"]], is_classification)


def first_target(table):
    return table._replace(y=table.y.iloc[:, 0]) if table.y.ndim == 2 else table


def split(table, seed=0):
    """Training and test rows: a quarter tests, and neither part has more than 10,000."""
    order = np.random.default_rng(seed).permutation(len(table.y))
    n_test = min(len(order) // 4, 10_000)
    return table.rows(order[n_test : n_test + 10_000]), table.rows(order[:n_test])


def error(model, test):
    """Log loss, or RMSE over the test targets' standard deviation."""
    y = test.y.to_numpy()
    if not test.is_classification:
        return float(np.sqrt(np.mean((model.predict(test.X) - y) ** 2)) / y.std())
    of_truth = (model.predict_proba(test.X) * (y[:, None] == model.classes_)).sum(axis=1)
    return float(-np.log(np.clip(of_truth, 1e-7, 1)).mean())


def relative(ours, theirs):
    return (ours + 0.01) / (theirs + 0.01)


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def fit_catboost(train):
    from catboost import CatBoostClassifier, CatBoostRegressor

    kind = CatBoostClassifier if train.is_classification else CatBoostRegressor
    categories = list(train.X.select_dtypes(exclude=["number", "bool"]).columns)
    return kind(verbose=False, allow_writing_files=False, cat_features=categories).fit(train.X, train.y)


def for_catboost(table):
    """CatBoost wants categories as text without gaps."""
    categories = table.X.select_dtypes(exclude=["number", "bool"]).columns
    return table._replace(
        X=table.X.assign(**{c: table.X[c].astype(object).fillna("?").astype(str) for c in categories})
    )
