"""What `Regressor` and `Classifier` share: held-out rows, continuing, limits on time, and failing cleanly."""

import itertools
import pickle
import time

import numpy as np
import pandas as pd
import pytest
from sklearn.exceptions import NotFittedError

from densefit import Classifier, DivergenceError, Regressor, load
from densefit.estimators import base

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 3))
Y = X[:, 0] - 2 * X[:, 1] + 0.3 * RNG.normal(size=300)
QUICK = {"n_members": 2, "hidden": (16,), "epochs": 30, "random_state": 0}
EACH_KIND = pytest.mark.parametrize(
    ("kind", "y"), [(Regressor, Y), (Classifier, Y > 0)], ids=["real", "class"]
)


def mean_of(model, table):
    return model.predict_proba(table) if isinstance(model, Classifier) else model.predict(table)


def rmse(predicted, y):
    return np.sqrt(np.mean((predicted - y) ** 2))


def test_the_score_is_that_of_the_exposed_out_of_fold_predictions():
    model = Regressor(**QUICK).fit(X, Y)
    held = ~np.isnan(model.oof_prediction_)
    assert (model.scores_.source, model.scores_.n_rows) == ("out-of-fold", held.sum())
    assert model.scores_.model["rmse"] == pytest.approx(rmse(model.oof_prediction_[held], Y[held]), rel=1e-4)


@pytest.mark.parametrize(("kind", "score"), [(Regressor, "rmse"), (Classifier, "log loss")])
def test_a_shuffled_target_scores_no_better_than_a_constant(kind, score):
    ratios = []
    for seed in range(4):
        generator = np.random.default_rng(seed)
        table, y = generator.normal(size=(200, 12)), generator.normal(size=200)
        scores = kind(hidden=(32,), random_state=seed).fit(table, y if kind is Regressor else y > 0).scores_
        ratios.append(scores.model[score] / scores.baseline[score])
    assert np.mean(ratios) > 0.985


def test_validation_rows_are_the_ones_scored():
    model = Regressor(**QUICK).fit(X[:200], Y[:200], X_val=X[200:], y_val=Y[200:])
    assert (model.scores_.source, model.scores_.n_rows) == ("validation", 100)
    assert model.scores_.model["rmse"] == pytest.approx(rmse(model.oof_prediction_, Y[200:]), rel=1e-4)
    assert model.scores_.model["rmse"] == pytest.approx(rmse(model.predict(X[200:]), Y[200:]), rel=0.15)


def test_with_validation_rows_every_training_row_trains():
    """Each row has a column of its own, so nothing else can teach its target."""
    table, y = np.eye(30), np.tile([-1.0, 1.0], 15)
    model = Regressor(recipe="plain", epochs=300, random_state=0).fit(table, y, X_val=table, y_val=y)
    np.testing.assert_allclose(model.predict(table), y, atol=0.1)


def test_validation_needs_both_halves():
    with pytest.raises(ValueError, match="X_val and y_val must be given together"):
        Regressor().fit(X, Y, X_val=X)


def test_groups_keep_copies_of_a_row_out_of_its_score():
    customer = np.repeat(np.arange(60), 5)
    table, y = pd.DataFrame(X[customer], columns=list("abc")), RNG.normal(size=60)[customer]
    options = {"hidden": (64,), "n_members": 5, "random_state": 0}
    leaky = Regressor(**options).fit(table, y).scores_
    by_value = Regressor(**options).fit(table, y, groups=customer)
    assert leaky.model["rmse"] < 0.7 * leaky.baseline["rmse"]
    assert by_value.scores_.model["rmse"] > 0.9 * by_value.scores_.baseline["rmse"]
    by_name = Regressor(**options).fit(table.assign(customer=customer), y, groups="customer")
    assert by_name.columns_[-1].kind == "excluded"
    assert np.array_equal(by_name.predict(table), by_value.predict(table))


def test_ordered_rows_are_scored_on_the_latest_and_then_all_train():
    late = np.arange(300) >= 240
    table, y = np.column_stack([X, late]), Y + 6 * late
    model = Regressor(ordered=True, **QUICK | {"epochs": 100}).fit(table, y)
    assert model.scores_.source == "latest"
    assert np.array_equal(~np.isnan(model.oof_prediction_), late)
    assert rmse(model.predict(table[late]), y[late]) < 0.6 * model.scores_.model["rmse"]


@EACH_KIND
def test_rows_without_weight_teach_nothing(kind, y):
    weight = np.arange(300) % 3 * 1.0
    spoiled = np.where(weight > 0, y, y[::-1])
    fits = [kind(**QUICK).fit(X, target, sample_weight=weight) for target in (y, spoiled)]
    assert np.array_equal(mean_of(fits[0], X), mean_of(fits[1], X))


@pytest.mark.parametrize("batch_size", [1, 64])
def test_weights_take_effect_at_any_batch_size(batch_size):
    y, weight = np.tile([0.0, 1.0, 50.0], 100), np.tile([0.1, 10.0, 0.0], 100)
    model = Regressor(recipe={"batch_size": batch_size}, **QUICK | {"epochs": 8}).fit(X, y, weight)
    assert model.predict(X).mean() == pytest.approx(10 / 10.1, abs=0.05)


def test_weights_may_be_a_column_and_have_any_unit():
    table, weight = pd.DataFrame(X, columns=list("abc")), RNG.uniform(0.1, 10, 300)
    by_value = Regressor(**QUICK).fit(table, Y, weight)
    by_name = Regressor(**QUICK).fit(table.assign(w=weight * 2.0**60), Y, "w")
    assert np.array_equal(by_name.predict(table), by_value.predict(table))


@EACH_KIND
def test_saving_between_fit_and_partial_fit_changes_nothing(kind, y, tmp_path):
    kept = kind(**QUICK).fit(X[:200], y[:200])
    for chunk in (slice(200, 250), slice(250, 300)):
        kept.save(tmp_path / "m")
        twins = [load(tmp_path / "m"), pickle.loads(pickle.dumps(kept))]
        before = mean_of(kept, X)
        for model in (kept, *twins):
            model.partial_fit(X[chunk], y[chunk])
        assert not np.array_equal(mean_of(kept, X), before)
        assert all(np.array_equal(mean_of(twin, X), mean_of(kept, X)) for twin in twins)


def test_partial_fit_continues_from_the_weights_that_early_stopping_kept():
    noisy = Y + 3 * RNG.normal(size=300)
    model = Regressor(n_members=1, hidden=(64,), epochs=300, random_state=0).fit(X, noisy)
    assert model.histories_[0].best_epoch < len(model.histories_[0].val_loss) / 2
    kept = model.predict(X)
    assert rmse(model.partial_fit(X[:20], noisy[:20]).predict(X), kept) < 0.1 * kept.std()


def test_partial_fit_alone_learns():
    model = Regressor(hidden=(16,), random_state=0)
    for _ in range(60):
        for chunk in np.split(np.arange(300), 3):
            model.partial_fit(X[chunk], Y[chunk])
    assert model.score(X, Y) > 0.9


def test_a_time_limit_ends_a_fit_with_a_usable_model(monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks) / 100)
    model = Regressor(time_limit=10, n_jobs=1, **QUICK | {"epochs": 10**7}).fit(X, Y)
    assert time.monotonic() < 11
    assert model.score(X, Y) > 0.9


@pytest.mark.parametrize(("verbose", "shown"), [(True, True), (False, False), (None, False)])
def test_progress_stays_out_of_logs_unless_asked_for(verbose, shown, capsys):
    Regressor(verbose=verbose, **QUICK).fit(X, Y)
    printed = capsys.readouterr()
    assert (printed.out, "%|" in printed.err) == ("", shown)


def test_progress_shows_on_a_terminal(monkeypatch, capsys):
    ticks = itertools.count()
    monkeypatch.setattr("tqdm.std.time", lambda: next(ticks))
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    Regressor(**QUICK).fit(X, Y)
    assert "%|" in capsys.readouterr().err


def test_choices_can_be_overridden_and_read_back():
    model = Regressor(recipe={"dropout": 0.25}, **QUICK).fit(X, Y)
    assert {(recipe.hidden, recipe.epochs, recipe.dropout) for recipe in model.recipes_} == {
        ((16,), 30, 0.25)
    }
    assert [member.sizes for member in model.members_] == [(3, 16, 1)] * 2


@EACH_KIND
def test_two_rows_train_and_one_is_refused(kind, y):
    rows = [np.argmin(y), np.argmax(y)]
    assert np.isfinite(mean_of(kind(random_state=0).fit(X[rows], y[rows]), X)).all()
    with pytest.raises(ValueError, match=r"1 sample|one class"):
        kind().fit(X[:1], y[:1])


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_divergence_is_named_even_after_a_single_step(method):
    with pytest.raises(DivergenceError, match="diverged with learning rate"):
        getattr(Regressor(recipe={"learning_rate": 1e15}, **QUICK), method)(X[:10], Y[:10])


@EACH_KIND
@pytest.mark.parametrize("failure", [MemoryError, KeyboardInterrupt])
def test_a_fit_that_fails_at_its_last_step_changes_nothing(kind, y, failure, monkeypatch):
    fresh, fitted = kind(**QUICK), kind(**QUICK).fit(X, y)
    before, conclude = pickle.dumps(fitted), base.conclude

    def conclude_and_fail(*arguments):
        conclude(*arguments)
        raise failure

    monkeypatch.setattr(base, "conclude", conclude_and_fail)
    for model in (fresh, fitted):
        with pytest.raises(failure):
            model.fit(X[:, :2], y)
    assert pickle.dumps(fitted) == before
    assert vars(fresh) == vars(kind(**QUICK))
    with pytest.raises(NotFittedError):
        fresh.predict(X)


def test_a_refused_chunk_changes_nothing():
    model, twin = (Regressor(**QUICK).partial_fit(X, Y) for _ in range(2))
    with pytest.raises(ValueError, match="must be finite"):
        model.partial_fit(X, Y * np.nan)
    assert np.array_equal(model.partial_fit(X, Y).predict(X), twin.partial_fit(X, Y).predict(X))
