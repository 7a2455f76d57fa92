"""Calibrated probabilities and sets of classes, through `Classifier`."""

import numpy as np
import pytest
from scipy import special

from densefit import Classifier, load

SMALL = {"hidden": 16, "epochs": 20, "n_members": 5, "random_state": 0}
NAMES = np.array(["ant", "bee", "cat", "dog"])


def simulate(n_rows, n_classes, seed):
    generator = np.random.default_rng(seed)
    X = generator.normal(size=(n_rows, 4))
    logits = 1.5 * X[:, :n_classes]
    drawn = np.argmax(logits + generator.gumbel(size=logits.shape), axis=1)
    return X, NAMES[drawn], special.softmax(logits, axis=1)


@pytest.fixture(scope="module", params=[2, 4])
def case(request):
    model = Classifier(**SMALL).fit(*simulate(2000, request.param, 0)[:2])
    return model, *simulate(5000, request.param, 1)


def test_probabilities_are_near_the_true_ones(case):
    model, X, _, truth = case
    assert np.abs(model.predict_proba(X) - truth).mean() < 0.04
    assert model.predict_proba(X).max(axis=1).mean() == pytest.approx(truth.max(axis=1).mean(), abs=0.025)


def test_overtrained_members_are_tempered():
    X, y, _ = simulate(2000, 4, 0)
    model = Classifier(recipe="plain", hidden=256, epochs=150, ordered=True, random_state=0)
    model.fit(X[:400], y[:400])
    assert model.predict_proba(X[400:]).max(axis=1).mean() == pytest.approx(
        model.score(X[400:], y[400:]), abs=0.1
    )


@pytest.mark.parametrize("coverage", [0.9, 0.97])
def test_sets_cover_what_was_asked(case, coverage):
    model, X, y, _ = case
    sets = model.predict_set(X, coverage)
    assert (sets.dtype, sets.shape) == (bool, (len(X), len(model.classes_)))
    assert sets[y[:, None] == model.classes_].mean() == pytest.approx(coverage, abs=0.02)


def test_sets_grow_with_coverage_from_the_prediction_alone(case):
    model, X, _, _ = case
    smallest, middle, largest = (model.predict_set(X, coverage) for coverage in (0.1, 0.9, 0.99))
    np.testing.assert_array_equal(smallest, model.predict(X)[:, None] == model.classes_)
    assert (smallest <= middle).all()
    assert (middle <= largest).all()
    with pytest.raises(ValueError, match="between 0 and 1"):
        model.predict_set(X, 90)


def test_sets_survive_saving(case, tmp_path):
    model, X, _, _ = case
    model.save(tmp_path / "m.densefit")
    np.testing.assert_array_equal(load(tmp_path / "m.densefit").predict_set(X), model.predict_set(X))


def test_too_few_rows_give_every_class():
    X, y, _ = simulate(8, 2, 0)
    assert Classifier(**SMALL).fit(X, y).predict_set(X, 0.9).all()


def test_a_set_of_labels_holds_all_the_true_ones():
    generator = np.random.default_rng(0)
    X = generator.normal(size=(5000, 3))
    Y = generator.random(X.shape) < special.expit(2 * X)
    sets = Classifier(**SMALL).fit(X[:2000], Y[:2000]).predict_set(X[2000:], 0.9)
    assert (sets >= Y[2000:]).all(axis=1).mean() == pytest.approx(0.9, abs=0.025)


def test_calibration_keeps_the_shift_of_class_weights():
    X, y, truth = simulate(3000, 2, 0)
    shifted = truth * [1, 4] / (truth @ [1, 4])[:, None]
    model = Classifier(class_weight={"bee": 4}, **SMALL).fit(X, y)
    assert np.abs(model.predict_proba(X) - shifted).mean() < 0.04
