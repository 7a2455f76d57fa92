"""One file, so that one cluster of two worker processes on loopback serves every test."""

import itertools
import logging
import os
import pickle
import signal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from sklearn.base import clone
from sklearn.metrics import log_loss

from densefit import Classifier, Regressor, load
from densefit.cli import main
from densefit.dask import DaskClassifier, DaskRegressor
from densefit.estimators import checkpoint
from densefit.estimators.large import cluster

QUICK = {"hidden": 16, "epochs": 2, "n_members": 1, "random_state": 0}
SOUND = QUICK | {"epochs": 12}
FEATURES = ["a", "b", "town"]


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    options = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.CRITICAL}
    # The scheduler serves health checks over HTTP even without a dashboard, by default on a fixed port.
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    folder = tmp_path_factory.mktemp("workers")
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, local_directory=folder, **options) as workers,
        Client(workers, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def _few_rounds(monkeypatch):
    monkeypatch.setattr(cluster, "_LEAST_ROUNDS", 6)


def make_table(n_rows=8000, seed=0):
    """The noise has a standard deviation of 0.5."""
    generator = np.random.default_rng(seed)
    a, b, noise = generator.normal(size=(3, n_rows))
    town = generator.choice(["Ede", "Urk", "Epe"], n_rows)
    return pd.DataFrame({"a": a, "b": b, "town": town, "y": 2 * a + np.abs(b) + (town == "Urk") + noise / 2})


TRAIN, TEST = make_table(), make_table(seed=1)


def spread(rows):
    return dd.from_pandas(rows.reset_index(drop=True), npartitions=4)


def fit(model, frame, **options):
    return model.fit(frame.drop(columns="y"), frame["y"], **options)


def rmse(model):
    return np.sqrt(np.mean((model.predict(TEST[FEATURES]) - TEST["y"]) ** 2))


def before_round(monkeypatch, number, action):
    counter, train = itertools.count(), cluster.Shards.train

    def watched(*arguments):
        if next(counter) == number:
            action()
        return train(*arguments)

    monkeypatch.setattr(cluster.Shards, "train", watched)
    return counter


@pytest.fixture(scope="module")
def regressor(client):
    return fit(DaskRegressor(**SOUND, client=client), spread(TRAIN))


def test_two_workers_train_as_well_as_one_machine(regressor):
    assert rmse(regressor) < min(1.02 * rmse(fit(Regressor(**SOUND), TRAIN)), 0.54)


def test_partitions_sorted_by_class_train_as_well_as_one_machine(client):
    train, test = (
        rows.assign(y=np.array(["low", "mid", "high"])[np.digitize(rows["y"], [0, 2])])
        for rows in (TRAIN, TEST)
    )
    model = fit(DaskClassifier(**SOUND, client=client), spread(train.sort_values("y")))
    probabilities = client.compute(model.predict_proba(spread(test[FEATURES])), sync=True)
    alone = fit(Classifier(**SOUND), train).predict_proba(test[FEATURES])
    assert log_loss(test["y"], probabilities) < 1.04 * log_loss(test["y"], alone)
    local = model.to_local()
    assert type(local) is Classifier
    labels = client.compute(model.predict(spread(test[FEATURES])), sync=True)
    np.testing.assert_array_equal(labels, local.predict(test[FEATURES]))


def test_the_result_is_an_ordinary_regressor(regressor, tmp_path):
    regressor.save(tmp_path / "m.densefit")
    assert isinstance(regressor, Regressor)
    for local in (regressor.to_local(), load(tmp_path / "m.densefit")):
        assert type(local) is Regressor
        np.testing.assert_array_equal(local.predict_interval(TEST), regressor.predict_interval(TEST))
    assert pickle.loads(pickle.dumps(regressor)).client is None
    assert clone(regressor).get_params() == regressor.get_params()


def test_predictions_are_lazy_and_equal_the_local_ones(client, regressor):
    frame = spread(TEST.sort_values("a"))
    frame = frame[frame["a"] > 0.1]  # This empties two partitions.
    rows = TEST[TEST["a"] > 0.1].sort_values("a")
    for method, *arguments in [
        ["predict"],
        ["predict_interval", 0.8],
        ["predict_quantiles", [0.1, 0.5, 0.7]],
    ]:
        lazy = getattr(regressor, method)(frame, *arguments)
        assert isinstance(lazy, da.Array)
        expected = getattr(regressor.to_local(), method)(rows, *arguments)
        np.testing.assert_allclose(client.compute(lazy, sync=True), expected, atol=1e-5)


def test_the_score_keeps_shuffled_rows_with_their_targets(regressor):
    frame = spread(TEST).shuffle("b", shuffle_method="p2p")
    expected = regressor.to_local().score(TEST, TEST["y"])
    assert regressor.score(frame[FEATURES], frame["y"]) == pytest.approx(expected)


def test_arrays_with_unlike_chunks_and_weights(client):
    """Odd rows are 4 higher and weigh 3 times as much, so the weighted mean is 3 higher."""
    X, is_odd = np.c_[TRAIN[["a", "b"]], TRAIN["town"] == "Urk"].astype(float), np.arange(len(TRAIN)) % 2
    y, weight = da.from_array(TRAIN["y"].to_numpy() + 4 * is_odd, 3000), da.from_array(1 + 2 * is_odd, 5000)
    model = DaskRegressor(**SOUND, client=client).fit(da.from_array(X, (2000, 2)), y, weight)
    predicted = model.predict(da.from_array(X, (3000, 1)))
    assert predicted.chunks == ((3000, 3000, 2000),)
    assert np.mean(client.compute(predicted, sync=True) - TRAIN["y"]) == pytest.approx(3, abs=0.15)


def test_rows_keep_their_targets_through_parquet_and_a_shuffle(client, tmp_path):
    for number in range(8):
        TRAIN[number::8].assign(key=np.arange(1000)).to_parquet(tmp_path / f"{number}.parquet")
    frame = dd.read_parquet(tmp_path)
    for rows in (frame, frame.shuffle("key", npartitions=4, shuffle_method="p2p")):
        model = DaskRegressor(**QUICK | {"epochs": 6}, client=client).fit(rows[FEATURES], rows["y"])
        assert rmse(model) < 0.7
    assert client.compute(model.predict(frame[["a", "b", "town"]]), sync=True).shape == (len(TRAIN),)


@pytest.mark.parametrize("kind", ["frame", "array"])
def test_persisted_partitions_train_on_the_workers_that_hold_them(client, monkeypatch, kind):
    layouts, plan = [], cluster.plan_layout
    monkeypatch.setattr(cluster, "plan_layout", lambda *given: layouts.append(plan(*given)) or layouts[0])
    first, second = sorted(client.nthreads())
    rows = TRAIN[["a", "b", "y"]]
    halves = [
        client.persist(
            dd.from_pandas(half, 1) if kind == "frame" else da.from_array(half.to_numpy()), workers=at
        )
        for half, at in ((rows[:4000], second), (rows[4000:], first))
    ]
    if kind == "frame":
        fit(DaskRegressor(**QUICK, client=client), dd.concat(halves))
    else:
        table = da.concatenate(halves)
        DaskRegressor(**QUICK, client=client).fit(table[:, :2], table[:, 2])
    assert layouts[0].targets == [[1], [0]]


def test_partitions_may_be_empty_or_differ_in_their_levels_and_gaps(client):
    rows = TRAIN.sort_values("town").reset_index(drop=True)
    rows["day"] = pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(rows.index % 50, "D")
    rows["rooms"] = pd.Series(rows.index % 4, dtype="Int64").mask(rows.index < 2000)
    rows["note"] = pd.Series(np.where(rows.index % 2, "odd", "even"), dtype=object).mask(rows.index < 2000)
    frame = dd.from_pandas(rows, chunksize=1000).astype({"town": "category"})
    frame = frame[frame.index.to_series() // 1000 != 3]
    model = fit(DaskRegressor(**SOUND, client=client), frame)
    assert model.model_.notes["n_rows"] == 7000
    assert model.score(rows, rows["y"]) > 0.93


def test_exposure_groups_and_validation_rows(client):
    years = np.random.default_rng(0).uniform(0.2, 3, len(TRAIN))
    counts = np.random.default_rng(1).poisson(years * np.exp(TRAIN["a"] / 2))
    rows = TRAIN.assign(years=years, shop=TRAIN.index // 20, y=counts)
    model = DaskRegressor(**QUICK, exposure="years", client=client)
    assert fit(model, spread(rows), groups="shop").predict(rows).sum() == pytest.approx(
        counts.sum(), rel=1e-4
    )
    held = spread(rows[:500])
    fit(model, spread(rows), X_val=held.drop(columns="y"), y_val=held["y"])
    assert (model.scores_.source, model.scores_.n_rows) == ("validation", 500)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_the_command_uses_a_running_scheduler(client, tmp_path, monkeypatch, suffix):
    monkeypatch.chdir(tmp_path)
    for number in range(4):
        getattr(TRAIN[number::4], f"to_{suffix}")(f"{number}.{suffix}", index=False)
    rounds = before_round(monkeypatch, None, None)
    flags = ["--hidden", "16", "--epochs", "6", "--members", "1", "--scheduler", client.scheduler.address]
    assert main(["fit", f"*.{suffix}", "--target", "y", "-o", "m.densefit", "--seed", "0", *flags]) == 0
    assert next(rounds) > 0
    assert rmse(load("m.densefit")) < 0.7


def test_an_interrupted_fit_resumes_to_the_same_bits(client, tmp_path, monkeypatch):
    def interrupt():
        raise KeyboardInterrupt

    model = DaskRegressor(**QUICK, client=client)
    unbroken = fit(model, spread(TRAIN)).predict(TEST)
    monkeypatch.setattr(checkpoint, "_LEAST_SECONDS", 0)
    monkeypatch.setattr(checkpoint, "_WORK_PER_SAVE", 0)
    rounds = before_round(monkeypatch, 4, interrupt)
    with pytest.raises(KeyboardInterrupt):
        fit(model, spread(TRAIN), checkpoint=tmp_path)
    np.testing.assert_array_equal(fit(model, spread(TRAIN), checkpoint=tmp_path).predict(TEST), unbroken)
    assert next(rounds) == 6 + 1  # The interrupted round is the only one that is started twice.


def test_bad_input_is_refused_with_its_cause(client):
    model, frame = DaskRegressor(**QUICK, client=client), spread(TRAIN)
    with pytest.raises(TypeError, match="X must be a Dask"):
        fit(model, TRAIN)
    with pytest.raises(ValueError, match="X has 4 partitions, but y has 2"):
        model.fit(frame[FEATURES], frame["y"].repartition(npartitions=2))
    with pytest.raises(ValueError, match="data row 1001 of partition 2"):
        fit(model, spread(TRAIN.assign(y=TRAIN["y"].mask(TRAIN.index == 5000))))
    with pytest.raises(ValueError, match="there is no Dask cluster"):
        fit(DaskRegressor(), frame)


def test_a_worker_killed_in_mid_fit_changes_no_bit(client, monkeypatch):
    model = DaskRegressor(**QUICK, client=client)
    unbroken = fit(model, spread(TRAIN)).predict(TEST)
    address, process = min(client.run(os.getpid).items())
    before_round(monkeypatch, 3, lambda: os.kill(process, getattr(signal, "SIGKILL", signal.SIGTERM)))
    np.testing.assert_array_equal(fit(model, spread(TRAIN)).predict(TEST), unbroken)
    assert address not in client.nthreads()
