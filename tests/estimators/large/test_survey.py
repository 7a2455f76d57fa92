import numpy as np
import pyarrow as pa
from scipy import stats

from densefit.estimators.large.parts import Batch
from densefit.estimators.large.survey import Survey


def batches(table, y, first=0, size=1000):
    for start in range(0, len(y), size):
        rows = table.slice(start, size)
        yield Batch(rows, y[start : start + size], first + start + np.arange(len(rows)), {})


def test_the_sample_is_bounded_and_uniform_over_a_sorted_table():
    x = np.linspace(0, 1, 50_000)
    survey = Survey(has_classes=False).read(batches(pa.table({"x": x}), x))
    sample = survey.rows.take(survey.in_sample(survey.rows))
    assert (survey.n_rows, len(sample)) == (50_000, 2000)
    assert stats.kstest(sample.y, "uniform").pvalue > 0.01


def test_what_a_single_row_shows_is_kept():
    x, level, y = np.zeros(50_000), np.full(50_000, "usual"), np.zeros(50_000, int)
    x[[101, 20_002, 30_003]], level[40_004], y[45_005] = [-5, np.nan, 9], "rare", 1
    survey = Survey(has_classes=True).read(batches(pa.table({"x": x, "level": level}), y))
    assert {101, 20_002, 30_003, 40_004, 45_005} <= set(survey.rows.ids)
    assert survey.class_weights == {0: 49_999, 1: 1}


def test_surveys_of_parts_merge_into_that_of_the_whole():
    x = np.random.default_rng(0).normal(size=20_000)
    table = pa.table({"x": x})
    whole = Survey(False).read(batches(table, x))
    halves = [
        Survey(False, 0.55).read(batches(table[k : k + 10_000], x[k:][:10_000], k)) for k in (0, 10_000)
    ]
    merged = Survey.merge(halves)
    assert (merged.n_rows, merged.rate) == (whole.n_rows, whole.rate)
    np.testing.assert_array_equal(merged.rows.ids, whole.rows.ids)
