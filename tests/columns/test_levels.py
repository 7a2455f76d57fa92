from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from densefit.columns import Encoder


def codes(seen, new):
    encoder = Encoder.fit(pd.DataFrame({"c": seen}), categorical=["c"])
    return encoder.transform(pd.DataFrame({"c": new})).ravel().tolist()


def test_codes_follow_frequency_then_value():
    assert codes(["b", "10", "z", "z", "9", "a"], ["z", "9", "10", "a", "b", "new"]) == [1, 2, 3, 4, 5, 0]


@pytest.mark.parametrize("repeat", [1, 20])
@pytest.mark.parametrize(
    "spellings",
    [
        [[1, 2], [1.0, 2.0], ["1", " 2 "], ["1.0", "2.00"], ["01", "02"], pd.Categorical([1, 2], [2, 1])],
        [[False, True], ["false", "true"], ["False", "TRUE"], [0, 1]],
        [[0.1, 0.7], np.float32([0.1, 0.7]), ["0.1", ".70"]],
        [[2**60, 2**60 + 1], [str(2**60), str(2**60 + 1)]],
        [
            [date(2020, 1, 1), date(2021, 1, 1)],
            np.array(["2020", "2021"], "M8[s]"),
            ["2020-01-01", "2021-01-01"],
        ],
    ],
)
def test_levels_match_by_value_across_types(spellings, repeat):
    for seen in spellings:
        for new in spellings:
            assert codes(pd.Series(seen).repeat(repeat), pd.Series(new).repeat(repeat))[::repeat] == [1, 2]


def test_loose_matches_count_only_when_unique():
    seen = ["Red", "red", "blue", "1.1", "1.10"]
    assert codes(seen, ["1.1", "1.10", "Red", "red ", "RED", "BLUE"]) == [1, 2, 3, 5, 0, 4]


def test_gaps_are_a_level_only_if_seen():
    assert codes(["a", "a", None], [np.nan, pd.NA, " ", "n/a", "a"]) == [2, 2, 2, 2, 1]
    assert codes(["NA", "ZA"], [None, "NA"]) == [0, 1]


def test_rare_levels_are_pooled_only_among_many_and_are_not_unseen():
    assert codes(["a"] * 500 + ["b"], ["b"]) == [2]
    encoder = Encoder.fit(pd.DataFrame({"c": ["a"] * 500 + [f"r{i}" for i in range(60)] + [None]}))
    new = pd.DataFrame({"c": ["a", "r7", None, "new", "new"]})
    assert encoder.transform(new).ravel().tolist() == [1, 0, 2, 0, 0]
    assert encoder.count_unseen(new) == {"c": 2}
    assert encoder.count_unseen(new[:3]) == {}


def test_hundred_thousand_levels():
    X = pd.DataFrame({"c": pd.Categorical([f"L{i:06}" for i in range(100_000)] * 2)})
    encoder = Encoder.fit(X)
    assert encoder.features[0].n_levels == 100_001
    np.testing.assert_array_equal(encoder.transform(X[-40:]).ravel(), np.arange(99_961, 100_001))


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.none() | st.text("aA1. ", max_size=3), min_size=1, max_size=30), st.randoms())
def test_row_order_and_type_do_not_change_the_codes(values, random):
    shuffled = random.sample(values, len(values))
    assert codes(pd.Categorical(shuffled), values) == codes(values, values)
