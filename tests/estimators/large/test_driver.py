"""Weights, groups, exposure, order and validation rows mean in a stream what they mean in memory."""

import numpy as np
import pandas as pd
import pytest

from densefit import Classifier, Regressor

SOUND = {"hidden": 16, "epochs": 8, "n_members": 1, "random_state": 0}


@pytest.mark.parametrize("unit", [1.0, 1e-60, 1e60])
def test_weights_count_across_parts_in_any_unit(table, save, unit):
    """The second half is 4 higher and weighs 3 times as much, so the weighted mean is 3 higher."""
    is_late = table.index >= len(table) // 2
    rows = table.assign(y=table["y"] + 4 * is_late, w=np.where(is_late, 3, 1) * unit)
    model = Regressor(**SOUND).fit_files(save(rows), "y", sample_weight="w")
    assert np.mean(model.predict(table) - table["y"]) == pytest.approx(3, abs=0.15)


def test_rows_of_no_weight_have_no_effect(table, save):
    counts = table.index >= 5000
    rows = table.assign(y=np.where(counts, table["y"], 1e6), w=counts * 1.0)
    model = Regressor(**SOUND).fit_files(save(rows), "y", sample_weight="w")
    assert np.sqrt(np.mean((model.predict(table) - table["y"]) ** 2)) < 0.55


def test_balanced_classes_use_the_whole_tables_shares(table, save):
    table["y"] = table.index < 1200
    plain, balanced = (
        Classifier(**SOUND, class_weight=choice).fit_files(save(table, str(choice)), "y").predict_proba(table)
        for choice in (None, "balanced")
    )
    assert plain[:, 1].mean() == pytest.approx(0.1, abs=0.02)
    assert balanced[:, 1].mean() == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("as_text", [False, True])
def test_groups_keep_the_score_honest(save, as_text):
    """A group's target can be learned by heart from `tag`, and says nothing of another group's."""
    generator = np.random.default_rng(0)
    group = generator.integers(60, size=12_000)
    rows = pd.DataFrame({"tag": [f"t{g}" for g in group], "y": generator.normal(size=60)[group]})
    folder = save(rows.assign(shop=rows["tag"] if as_text else group))
    leaking = Regressor(**SOUND).fit_files(folder, "y", drop="shop")
    honest = Regressor(**SOUND).fit_files(folder, "y", groups="shop")
    assert leaking.scores_.model["rmse"] < 0.2
    assert honest.scores_.model["rmse"] > 0.5


def test_exposure_multiplies_the_rate_and_totals_balance(table, save):
    generator = np.random.default_rng(0)
    years = generator.uniform(0.2, 3, len(table))
    rate = 0.1 * np.exp(0.5 * table["a"])
    rows = table.assign(years=years, y=generator.poisson(years * rate)).sort_values("y")
    model = Regressor(**SOUND, exposure="years").fit_files(save(rows), "y")
    predicted = model.predict(rows)
    np.testing.assert_allclose(model.predict(rows.assign(years=2 * rows["years"])), 2 * predicted, rtol=1e-5)
    assert predicted.sum() == pytest.approx(rows["y"].sum(), rel=1e-4)
    assert np.corrcoef(model.predict(table.assign(years=1.0)), rate)[0, 1] > 0.9


def test_censored_rows_count_as_lower_bounds(table, save):
    rows = table.assign(y=table["y"].clip(upper=2), cut=table["y"] > 2)
    model = Regressor(**SOUND).fit_files(save(rows), "y", censored="cut")
    assert model.predict(table[table["y"].between(2, 3)]).mean() > 2.2


def test_ordered_rows_are_scored_on_the_latest_and_then_all_train(table, save):
    is_latest = table.index >= 0.93 * len(table)
    rows = table.assign(y=table["y"] + 5 * is_latest, era=np.where(is_latest, "new", "old"))
    model = Regressor(**SOUND, ordered=True).fit_files(save(rows), "y")
    assert model.scores_.source == "latest"
    assert model.scores_.model["rmse"] > 2
    assert np.abs(model.predict(rows[is_latest]) - rows["y"][is_latest]).mean() < 1.5


def test_validation_files_are_scored_exactly(table, make_table, save):
    held = make_table(600, seed=1)
    folder = save(held[["y", "town", "b", "a"]], "held", "csv")
    model = Regressor(**SOUND).fit_files(save(table), "y", validation=folder)
    assert (model.scores_.source, model.scores_.n_rows) == ("validation", 600)
    expected = np.sqrt(np.mean((model.predict(held) - held["y"]) ** 2))
    assert model.scores_.model["rmse"] == pytest.approx(expected, rel=0.01)


def test_validation_files_need_no_groups_and_keep_their_weights(table, make_table, save):
    held = make_table(600, seed=1).assign(w=np.arange(600) % 2)
    held["y"] += 100 * (held["w"] == 0)
    folder = save(table.assign(w=1, shop=table.index // 10))
    model = Regressor(**SOUND).fit_files(
        folder, "y", sample_weight="w", groups="shop", validation=save(held, "held")
    )
    assert model.scores_.model["rmse"] < 0.6


def test_a_single_group_is_refused(table, save):
    with pytest.raises(ValueError, match="1 group"):
        Regressor(**SOUND).fit_files(save(table.assign(shop=1)), "y", groups="shop")
