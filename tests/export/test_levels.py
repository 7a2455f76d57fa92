import numpy as np
import onnxruntime
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from densefit.columns import Encoder
from densefit.export.levels import print_codes
from densefit.onnx_graph import ROWS, Builder

DAYS = pd.to_datetime(["2024-01-31", "2024-01-31 09:30", "2024-01-31 09:30:05"], format="ISO8601")


def assert_same_codes(fitted, new, path):
    def table(cells):
        return pd.DataFrame({"c": pd.Series(cells, dtype=object)})

    encoder = Encoder.fit(table([*fitted, "filler", "other"]), categorical=["c"])
    builder, shape = Builder(["c"]), [1, ROWS]
    codes = print_codes(builder, builder.input("c", object, shape), [encoder.columns[0].levels])
    builder.output("codes", codes, np.int64, shape)
    builder.write(path)
    cells = table([*fitted, *new])
    (result,) = onnxruntime.InferenceSession(path).run(None, {"c": cells.to_numpy().T})
    np.testing.assert_array_equal(result.T, encoder.transform(cells))


@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        (["red", " New  York ", "École", "東京"], ["RED", " red ", "new  york", "blue", "", None, np.nan]),
        (["a", None], ["", "  ", np.nan, pd.NA, pd.NaT, "N/A", "?"]),
        (["Red", "RED", "a", "A"], ["red", "b"]),
        (["NA", "?", "null"], ["na", "NULL"]),
        (["NA", np.nan], ["na", ""]),
        ([1, -20, 2**60 + 1, 2**60 + 2], [1.0, "1", "-20.0", 3, 2**60 + 3]),
        (["007", 0.1, 2.5], [7, 7.0, float(np.float32(0.1)), "2.5"]),
        ([True, False], ["TRUE", "false", np.True_]),
        (list(DAYS), [DAYS[0].date(), "2024-01-31T09:30"]),
        ([f"L{i}" for i in range(60)] * 3 + ["l1", "rare"], ["l2", "RARE"]),
    ],
)
def test_spellings_get_the_encoders_codes(fitted, new, tmp_path):
    assert_same_codes(fitted, new, tmp_path / "m.onnx")


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.text("aAnNéÉİ😀 10.:-", max_size=4), max_size=12))
def test_levels_seen_at_fit_keep_their_codes(tmp_path_factory, fitted):
    assert_same_codes(fitted, [], tmp_path_factory.getbasetemp() / "levels.onnx")
