import json
import pickle
from dataclasses import asdict

import pytest

from densefit.tables import ReadOptions, TableError


def test_options_survive_json():
    options = ReadOptions(missing=[-200], types={"a": "text"}, columns=["a"], drop_rows=[1], units="kg")
    assert ReadOptions(**json.loads(json.dumps(asdict(options)))) == options
    assert (options.missing, options.units) == (("-200",), ("kg",))


@pytest.mark.parametrize(
    "bad",
    [
        {"decimal": ";"},
        {"types": {"a": "float"}},
        {"separator": ";;"},
        {"encoding": "x"},
        {"skip": -1},
        {"totals": "yes"},
        {"columns": []},
    ],
)
def test_bad_options_are_refused(bad):
    with pytest.raises(ValueError, match="got"):
        ReadOptions(**bad)


def test_an_error_spells_its_fixes_for_python_and_for_a_shell():
    error = TableError("Odd", ("missing", ["-200", "no data"]), ("types", {"a b": "text"}), ("header", False))
    error = pickle.loads(pickle.dumps(error))
    assert str(error) == "Odd. Use missing=['-200', 'no data'] or types={'a b': 'text'} or header=False."
    assert error.for_command_line() == (
        "Odd. Use --missing -200 --missing 'no data' or --type 'a b=text' or --no-header."
    )
