import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from densefit.tables import TableError, read_table

MANY = [f"{i * 7.25}" for i in range(1, 60)]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.5", "NA", "n/a", "?", " ", "", "NaN", "nUll", " 2e3 "], [1.5, *[None] * 7, 2000]),
        (["1,234.5", "12", "1,234,567"], [1234.5, 12, 1234567]),
        (["1.234,5", "12", "0,25"], [1234.5, 12, 0.25]),
        (["1\u00a0234,5", "1'000"], [1234.5, 1000]),
        (["12,34,567", "5"], [1234567, 5]),
        (["\u22123.5", "(4.5)", "5.5-"], [-3.5, -4.5, -5.5]),
        (["1.234", "5.678"], [1.234, 5.678]),
    ],
)
def test_spellings(read_cells, cells, expected):
    assert read_cells(cells) == expected


@pytest.mark.parametrize(
    "cells",
    [
        ["0", "1", "2", "3+"],
        ["2", "3", "4", "5more"] * 3,
        ["1", "2", "other"] * 4,
        ["None", "Brick", "NA", "Stone"],
        ["007", "012", "113"],
        ["9007199254740993", "12"],
        ["36 months", "60 months"] * 4,
        ["1st", "2nd", "3rd", "4th"],
        [str(113000 + i) for i in range(75)] + [f"PC {17000 + i}" for i in range(25)],
        ["fine", "3 of them were late", "12", "ok"],
        ["10.0.0.1", "192.168.100.200", "172.16.0.9"],
        ["1.2.3", "1.10.0", "2.0.1"],
    ],
)
def test_text_columns_need_no_option(read_cells, cells):
    assert read_cells(cells) == cells


@pytest.mark.parametrize(
    ("cells", "odd"),
    [([*MANY, "about 5", "1.5"], "about 5"), ([*"12345" * 20, "x", "1"], "x"), (MANY + ["unk"] * 200, "unk")],
)
def test_an_odd_cell_never_makes_a_category(read_cells, refusal, cells, odd):
    error = refusal(read_cells, cells)
    assert f"data row {cells.index(odd) + 1}, column 'x': {odd!r}" in str(error)
    assert error.fixes == (("missing", [odd]), ("types", {"x": "text"}))
    assert read_cells(cells, missing=[odd]) == [None if cell == odd else float(cell) for cell in cells]
    assert read_cells(cells, types={"x": "text"}) == cells


@pytest.mark.parametrize(("form", "unit"), [("{} kg", "kg"), ("${}", "$"), ("{}%", "%"), ("{} m2", "m2")])
def test_a_unit_must_be_named(read_cells, refusal, form, unit):
    cells = [form.format(cell) for cell in MANY]
    assert refusal(read_cells, cells).fixes[0] == ("units", [unit])
    assert read_cells(cells, units=[unit]) == list(map(float, MANY))


@pytest.mark.parametrize("cells", [["$5", "$10", "$20"] * 9, ["5 kg", "6 lb", "7.5 kg"]])
def test_units_are_noticed_on_few_values(read_cells, refusal, cells):
    assert refusal(read_cells, cells).fixes[0][0] == "units"


def test_another_unit_at_prediction_is_refused(read_cells, refusal):
    assert "'3 lb'" in str(refusal(read_cells, ["3 lb"], units=["kg"], types={"x": "number"}))


@pytest.mark.parametrize(
    ("cell", "separator", "point", "comma"), [("1,234", ",", 1234, 1.234), ("1.234", ";", 1.234, 1234)]
)
def test_an_ambiguous_mark_is_not_guessed(read_cells, refusal, cell, separator, point, comma):
    assert refusal(read_cells, [cell], separator).fixes == (("decimal", "."), ("decimal", ","))
    assert read_cells([cell], separator, decimal=".") == [point]
    assert read_cells([cell], separator, decimal=",") == [comma]


def test_other_columns_settle_the_mark(read):
    assert read("a;b\n1.234;0,5\n")["a"] == [1234]
    assert read("a;b\n1.234;0.5\n")["a"] == [1.234]


def test_mixed_marks_are_refused(read_cells, refusal):
    assert "another decimal mark" in str(refusal(read_cells, ["1.5", "2,5", "3.5"]))


@pytest.mark.parametrize("cells", [["5", "12", "007"], ["250.01", "008.45"]])
def test_stray_leading_zeros_are_a_question(read_cells, refusal, cells):
    assert "leading zero" in str(refusal(read_cells, cells))
    assert read_cells(cells, types={"x": "number"}) == list(map(float, cells))


def test_a_placeholder_is_noticed(read_cells, refusal):
    cells = ["2,6", "-200", "-1,5", "-200,0"]
    assert refusal(read_cells, cells).fixes[0] == ("missing", ["-200"])
    assert read_cells(cells, missing=["-200"]) == [2.6, None, -1.5, None]
    assert read_cells(cells, types={"x": "number"}) == [2.6, -200, -1.5, -200]
    assert read_cells(["-200", "-200", "-150", "40"])[0] == -200


@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.integers(-(10**12), 10**12), min_size=1, max_size=5), st.sampled_from([",.", ".,", " ,"]))
def test_grouped_amounts_keep_their_value(read_cells, cents, marks):
    cells = [f"{n / 100:,.2f}".translate(str.maketrans(",.", marks)) for n in cents]
    assert read_cells(cells, ";", types={"x": "number"}, totals="keep") == [n / 100 for n in cents]


def test_an_infinity_is_located_and_can_stand_for_missing(tmp_path):
    path = tmp_path / "ratios.csv"
    path.write_text("ratio\n1.5\nInf\n2.5\n-inf\n")
    with pytest.raises(TableError, match="data row 2, column 'ratio'") as caught:
        read_table(path)
    assert read_table(path, **dict(caught.value.fixes))["ratio"].to_pylist() == [1.5, None, 2.5, None]


@pytest.mark.parametrize("cells", [[*MANY, "12k"], ["1.5k", "2M", "30k", "4.2M"] + [f"{n}k" for n in MANY]])
def test_a_multiplier_is_never_offered_as_a_unit(read_cells, refusal, cells):
    error = refusal(read_cells, cells)
    assert "multiplier" in str(error)
    assert "units" not in dict(error.fixes)
