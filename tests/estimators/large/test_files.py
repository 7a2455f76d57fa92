"""`fit_files` as users call it: where the rows come from, and in which order."""

import threading

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss

from densefit import Classifier, Regressor, load
from densefit.cli import main
from densefit.estimators.large import survey

QUICK = {"hidden": 16, "epochs": 2, "n_members": 1, "random_state": 0}
SOUND = QUICK | {"epochs": 8}


def rmse(model, test):
    return np.sqrt(np.mean((model.predict(test.drop(columns="y")) - test["y"]) ** 2))


def test_sorted_and_shuffled_streams_train_as_well_as_memory(table, make_table, save):
    test = make_table(seed=1)
    in_memory = rmse(Regressor(**SOUND).fit(table.drop(columns="y"), table["y"]), test)
    for name, rows in {"shuffled": table, "sorted": table.sort_values("y")}.items():
        model = Regressor(**SOUND).fit_files(save(rows, name), "y")
        assert rmse(model, test) < min(1.02 * in_memory, 0.53)
        low, high = model.predict_interval(test.drop(columns="y"), 0.9).T
        assert test["y"].between(low, high).mean() == pytest.approx(0.9, abs=0.03)


def test_a_table_sorted_by_class_trains_as_well_as_a_shuffled_one(table, make_table, save):
    train, test = (
        rows.assign(y=np.array(["low", "mid", "high"])[np.digitize(rows["y"], [0, 2])])
        for rows in (table, make_table(seed=1))
    )
    shuffled, by_class = (
        log_loss(test["y"], Classifier(**SOUND).fit_files(source, "y").predict_proba(test.drop(columns="y")))
        for source in (save(train, "shuffled"), save(train.sort_values("y"), "sorted"))
    )
    assert by_class == pytest.approx(shuffled, rel=0.03)
    assert by_class < 0.35


def test_files_folders_and_globs_of_either_format_give_one_model(table, save):
    parquet, csv = save(table, "p"), save(table, "c", "csv", n_parts=4)
    table.to_csv("whole.csv", index=False)
    table.to_parquet("whole.parquet", row_group_size=700)
    sources = [parquet, csv, "p/*.parquet", "c/*.csv", "whole.csv", "whole.parquet"]
    first, *others = (Regressor(**QUICK).fit_files(s, "y").predict(table[:50]) for s in sources)
    for other in others:
        np.testing.assert_array_equal(other, first)


def test_threads_change_nothing_and_none_is_left_running(table, save):
    folder, before = save(table), set(threading.enumerate())
    one, two = (Regressor(**QUICK | {"n_members": 2}, n_jobs=n).fit_files(folder, "y") for n in (1, 2))
    np.testing.assert_array_equal(one.predict(table), two.predict(table))
    assert not [thread for thread in set(threading.enumerate()) - before if "densefit" in thread.name]


def test_a_table_that_fits_in_the_sample_is_fitted_as_in_memory(table, save):
    rows = table[:1000]
    streamed = Regressor(**QUICK).fit_files(save(rows), "y")
    in_memory = Regressor(**QUICK).fit(rows.drop(columns="y"), rows["y"])
    np.testing.assert_array_equal(streamed.predict(rows), in_memory.predict(rows))


def test_the_result_is_an_ordinary_estimator(table, save):
    model = Regressor(**QUICK).fit_files(save(table.assign(note="x")), "y", drop="note")
    assert list(model.feature_names_in_) == ["a", "b", "town"]
    assert model.model_.notes["n_rows"] == len(table)
    model.save("m.densefit")
    loaded = load("m.densefit")
    assert type(loaded) is Regressor
    np.testing.assert_array_equal(loaded.predict(table), model.predict(table))


def test_the_command_streams_the_same_model(table, save):
    folder = save(table)
    flags = ["--stream", "--hidden", "16", "--epochs", "2", "--members", "1", "--seed", "0"]
    assert main(["fit", str(folder), "--target", "y", "-o", "m.densefit", *flags]) == 0
    expected = Regressor(**QUICK).fit_files(folder, "y").predict(table)
    np.testing.assert_array_equal(load("m.densefit").predict(table), expected)


def test_rows_without_a_target_are_left_out_and_counted(table, save):
    table.loc[:3999, "y"] = np.nan
    notes = Regressor(**QUICK).fit_files(save(table, suffix="csv"), "y").model_.notes
    assert (notes["n_rows"], notes["n_without_target"]) == (8000, 4000)


def test_a_class_of_one_late_row_is_known_and_whole_numbers_stay_whole(table, save):
    table["y"] = np.r_[(table["y"][:-1] > 1).astype(int), 7]
    classes = Classifier(**QUICK).fit_files(save(table, suffix="csv"), "y").classes_
    assert (classes.tolist(), classes.dtype.kind) == ([0, 1, 7], "i")


def test_several_targets(table, save):
    table["z"] = -10 * table["y"]
    model = Regressor(**SOUND).fit_files(save(table), ["y", "z"])
    errors = (model.predict(table) - table[["y", "z"]]).std()
    np.testing.assert_allclose(errors, [0.5, 5], rtol=0.1)


def test_several_labels(table, save):
    labels = pd.DataFrame({"left": table["a"] < 0, "near": table["b"].abs() < 1})
    model = Classifier(**SOUND).fit_files(save(table.join(labels)), ["left", "near"], drop="y")
    assert (model.predict(table) == labels.to_numpy()).mean() > 0.97


def test_a_column_in_the_folders_names_is_a_feature(table, make_table):
    table.to_parquet("by_town", partition_cols=["town"])
    assert rmse(Regressor(**SOUND).fit_files("by_town", "y"), make_table(seed=1)) < 0.53


def test_a_time_limit_ends_a_long_schedule_with_a_trained_model(table, save):
    model = Regressor(**QUICK | {"epochs": 1_000_000}, time_limit=0.5).fit_files(save(table), "y")
    assert model.model_.notes["kept_epochs"][0] < 1_000_000
    assert rmse(model, table) < table["y"].std() * 1.01


@pytest.mark.parametrize("column", ["y", "w"])
def test_a_bad_value_is_named_by_its_row_in_the_table(table, save, column):
    table = table.assign(y=table["y"].abs().round(), w=1.0)
    table.loc[9000, column] = -1
    with pytest.raises(ValueError, match="data row 9001"):
        Regressor("poisson", **QUICK).fit_files(save(table), "y", sample_weight="w")


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"target": "price"}, ValueError, "price"),
        ({"target": []}, ValueError, "at least one column"),
        ({"target": "y", "drop": "y"}, ValueError, "two roles"),
        ({"target": "y", "sample_weight": "y"}, ValueError, "two roles"),
        ({"target": "y", "sample_weight": [1, 2]}, TypeError, "name of a column"),
    ],
)
def test_bad_arguments_are_refused(table, save, arguments, error, message):
    with pytest.raises(error, match=message):
        Regressor(**QUICK).fit_files(save(table[:30]), **arguments)


def test_a_bad_setting_is_refused_before_the_table_is_read(table, save, monkeypatch):
    monkeypatch.delattr(survey.Survey, "read")
    for name, value in {"epochs": 0, "n_members": 0, "likelihood": "gama", "dtype": "float8"}.items():
        with pytest.raises(ValueError, match=name):
            Regressor(**{name: value}).fit_files(save(table[:30], name), "y")


def test_a_table_without_any_target_is_refused(table, save):
    with pytest.raises(ValueError, match="no rows with a value for 'y'"):
        Regressor(**QUICK).fit_files(save(table.assign(y=np.nan)), "y")
