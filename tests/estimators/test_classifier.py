import numpy as np
import pandas as pd
import pytest

from densefit import Classifier, load

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 2))
THREE = np.digitize(X[:, 0] + 0.2 * RNG.normal(size=200), [-0.5, 0.5])
NAMES = np.array(["ant", "bee", "cat"])
QUICK = {"n_members": 2, "hidden": (16,), "epochs": 60, "random_state": 0}


@pytest.fixture(scope="module")
def by_number():
    return Classifier(**QUICK).fit(X, THREE)


@pytest.mark.parametrize(
    "labels",
    [
        NAMES[THREE],
        NAMES[THREE].tolist(),
        pd.Series(NAMES[THREE]),
        pd.Categorical(NAMES[THREE], ["cat", "unused", "ant", "bee"]),
        NAMES[THREE].astype("S"),
        THREE * 2**62 - 2**62,
        THREE * 10.0,
        np.datetime64("2020-01-01") + THREE,
        THREE.astype("m8[D]"),
        NAMES[THREE].astype("T"),
    ],
    ids=["text", "list", "series", "categorical", "bytes", "huge", "floats", "dates", "durations", "utf8"],
)
def test_labels_of_any_type_give_the_same_model_and_come_back(labels, by_number, tmp_path):
    Classifier(**QUICK).fit(X, labels).save(tmp_path / "m")
    model = load(tmp_path / "m")
    assert np.array_equal(model.predict_proba(X), by_number.predict_proba(X))
    assert model.predict(X).tolist() == np.unique(np.asarray(labels))[by_number.predict(X)].tolist()
    assert np.mean(model.predict(X) == np.asarray(labels)) > 0.8


def test_classes_that_are_other_objects_are_saved_as_their_text(tmp_path):
    model = Classifier(**QUICK).fit(X, pd.cut(X[:, 0], [-9, 0, 9]))
    model.save(tmp_path / "m")
    assert load(tmp_path / "m").predict(X).tolist() == list(map(str, model.predict(X)))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["yes"] * 200, "one class only, 'yes'"),
        (X[:, 0], "use Regressor"),
        (np.array([None, "a", "b", "c"] * 50), "a class in every row"),
        (np.array([1, "a"] * 100, object), "mixes text and numbers"),
    ],
)
def test_labels_that_cannot_train_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        Classifier().fit(X, y)


def test_a_class_of_one_row_keeps_its_column():
    model = Classifier(**QUICK).fit(X, np.append(THREE[:-1], 9))
    assert model.classes_.tolist() == [0, 1, 2, 9]
    np.testing.assert_allclose(model.predict_proba(X).sum(axis=1), 1)


def test_declared_classes_keep_their_columns_whatever_a_chunk_holds():
    model = Classifier(random_state=0).partial_fit(X, NAMES[THREE], classes=["dog", "cat", "bee", "ant"])
    before = model.predict_proba(X)
    after = model.partial_fit(X, ["dog"] * 200).predict_proba(X)
    assert model.classes_.tolist() == ["ant", "bee", "cat", "dog"]
    assert before.shape == after.shape == (200, 4)
    assert after[:, 3].mean() > before[:, 3].mean() > 0
    with pytest.raises(ValueError, match="'eel', which is not among the classes"):
        model.partial_fit(X, ["eel"] * 200)


@pytest.mark.parametrize(("class_weight", "share"), [(None, 0.2), ("balanced", 0.5), ({"yes": 16}, 0.8)])
def test_class_weights_shift_the_probabilities(class_weight, share):
    table, y = np.tile(X, (5, 1)), np.repeat(["yes", "no", "no", "no", "no"], 200)
    model = Classifier(class_weight=class_weight, **QUICK | {"epochs": 10}).fit(table, y)
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(share, abs=0.05)


def test_a_misspelled_class_weight_is_refused():
    with pytest.raises(ValueError, match="names 'Ant'"):
        Classifier(class_weight={"Ant": 2}).fit(X, NAMES[THREE])


def test_several_labels_each_get_a_probability():
    y = np.column_stack([X > 0, X.sum(axis=1) > 1]).astype(int)
    model = Classifier(**QUICK).fit(X, y)
    assert np.array_equal(model.predict(X), model.predict_proba(X) > 0.5)
    assert (model.predict(X) == y).mean(axis=0).min() > 0.9


@pytest.mark.parametrize("y", [THREE, THREE > 0], ids=["three", "two"])
def test_input_gradient_is_that_of_the_probabilities(y):
    model, new, step = Classifier(dtype="float64", **QUICK).fit(X, y), 0.77 * X[:20], np.array([1e-7, 0])
    expected = (model.predict_proba(new + step) - model.predict_proba(new - step)) / 2e-7
    expected = expected[:, 1] if len(model.classes_) == 2 else expected
    np.testing.assert_allclose(model.input_gradient(new)[..., 0], expected, atol=1e-6)
