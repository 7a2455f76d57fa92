import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from densefit.names import find_name, match_names


def test_exact_match_beats_loose():
    assert match_names(["Age", "age"], ["x", "age", "Age"]) == [2, 1]
    assert find_name("age", ["Age", "age"]) == 1


def test_case_and_spaces_are_forgiven():
    assert match_names(["Total charges", "id"], ["ID", " total  CHARGES "]) == [1, 0]


def test_loose_match_skips_columns_claimed_exactly():
    assert match_names(["age", "Age"], ["AGE", "age"]) == [1, 0]


@pytest.mark.parametrize(
    ("wanted", "available", "message"),
    [
        (["prise"], ["area", "price"], "'prise' is missing.*'price'"),
        (["age"], ["Age", "AGE"], "ambiguous"),
        (["age"], ["age", "age"], "ambiguous"),
        (["age", "Age"], ["age"], "'Age' is missing"),
        (["age", "Age"], ["AGE"], "another column"),
        (["age"], [], "no columns"),
    ],
)
def test_absent_and_ambiguous_names_are_refused(wanted, available, message):
    with pytest.raises(ValueError, match=message):
        match_names(wanted, available)


def test_find_name_gives_none_without_a_unique_match():
    assert find_name("age", ["Age", "AGE"]) is None
    assert find_name("age", ["height"]) is None


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.text("aA b", max_size=3), unique=True), st.data())
def test_any_order_of_the_same_names_matches(names, data):
    shuffled = data.draw(st.permutations(names))
    assert [shuffled[i] for i in match_names(names, shuffled)] == names
