import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from densefit.columns import Encoder

AMOUNTS = [f"{1000 + 7.25 * i:.2f}" for i in range(2000)]


@pytest.mark.parametrize(
    ("name", "values", "kind"),
    [
        ("c", [True, False, None], "number"),
        ("c", ["yes", "no"], "category"),
        ("c", ["1", "2", "3+"] * 9, "category"),
        ("c", ["1.5", "2.5"], "number"),
        ("c", [str(i) for i in range(30)], "number"),
        ("c", pd.Categorical([*range(30)] * 2), "category"),
        ("c", pd.cut(np.arange(30), 3), "category"),
        ("c", pd.Categorical([*AMOUNTS, " "]), "number"),
        ("c", [f"{i}{letter}" for i in range(20) for letter in "ABC"] * 3, "category"),
        ("c", [f"{i}-XY" for i in range(30)], "identifier"),
        ("c", [float("nan") for _ in range(2000)] + ["a", "b"], "category"),
        ("c", ["a", " a "], "constant"),
        ("c", ["", None], "empty"),
        ("c", ["2020-01-01", "2020-01-03", "NA"], "date"),
        ("c", pd.period_range("2020-01", periods=5, freq="M"), "date"),
        ("c", [f"{hour}:30" for hour in range(24)], "duration"),
        ("PassengerId", range(30), "identifier"),
        ("Unnamed: 0", range(30), "identifier"),
        ("paid", range(30), "number"),
        ("price_index", range(30), "number"),
        ("store_id", [1, 2, 3] * 10, "number"),
        ("index", np.linspace(0, 1, 30), "number"),
    ],
)
def test_kind(name, values, kind):
    assert Encoder.fit(pd.DataFrame({name: values})).columns[0].kind == kind


def test_text_numbers_with_gaps_read_like_the_clean_column():
    text = pd.DataFrame({"c": [*AMOUNTS, " ", "NA", "n/a", "?", None]})
    clean = pd.DataFrame({"c": [*map(float, AMOUNTS), *[np.nan] * 5]})
    expected = Encoder.fit(clean).transform(clean)
    assert_array_equal(Encoder.fit(text).transform(text), expected)
    assert_array_equal(Encoder.fit(clean).transform(text), expected)
    with pytest.raises(ValueError, match="'c': expected numbers, got 'many'"):
        Encoder.fit(clean).transform(pd.DataFrame({"c": ["many"]}))


@pytest.mark.parametrize(
    ("values", "odd"),
    [
        ([*AMOUNTS[:77], "oops", *AMOUNTS], "oops"),
        (AMOUNTS[:50] + ["unknown"] * 500, "unknown"),
        ([*map(float, AMOUNTS), "oops"], "oops"),
        ([f"{990 + i:,}" for i in range(99)], "1,000"),
        ([f"{i},5" for i in range(99)], "0,5"),
        ([f"${i}" for i in range(99)], r"\$0"),
        ([f"{i} kg" for i in range(99)], "0 kg"),
        ([f"2020-01-{day:02}" for day in range(1, 33)], "2020-01-32"),
    ],
)
def test_odd_cells_among_numbers_stop_the_fit(values, odd):
    X = pd.DataFrame({"total": values * 2})
    with pytest.raises(ValueError, match=f"'total'.*'{odd}'.*categorical="):
        Encoder.fit(X)
    assert Encoder.fit(X, categorical=["total"]).columns[0].kind == "category"
