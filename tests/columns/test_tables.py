import subprocess
import sys
from datetime import date, time
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

from densefit.columns import Encoder, count_rows, numeric_column, raw_column, take_rows


def make_frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "real": rng.normal(size=90),
            "whole": pd.array(rng.integers(0, 40, 90), "Int64"),
            "flag": pd.array(rng.random(90) < 0.5, "boolean"),
            "word": rng.choice(np.array(["a", "b", "é"], object), 90),
            "when": pd.to_datetime(rng.integers(1e9, 2e9, 90), unit="s", utc=True).tz_convert("Asia/Tokyo"),
            "day": [date(2020, 1 + i % 12, 1 + i % 28) for i in range(90)],
            "wait": pd.to_timedelta(rng.integers(0, 1e6, 90), unit="ms"),
            "clock": [time(i % 24, i % 60) for i in range(90)],
            "price": [Decimal(i) / 10 for i in range(90)],
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.1)


FRAME = make_frame()
ARROW = pa.Table.from_pandas(FRAME, preserve_index=False)
FORMS = {
    "pandas": FRAME,
    "category": FRAME.astype({"word": pd.CategoricalDtype(["z", "é", "b", "a"])}),
    "string": FRAME.astype({"word": "string"}),
    "arrow-backed": ARROW.to_pandas(types_mapper=pd.ArrowDtype),
    "arrow": ARROW,
    "batch": ARROW.to_batches()[0],
    "sliced": pa.concat_tables([ARROW, ARROW]).combine_chunks().slice(90),
    "chunked": pa.concat_tables([ARROW.slice(0, 13), ARROW.slice(13)]),
    "dictionary": pa.concat_tables(
        part.set_column(3, "word", part["word"].dictionary_encode()) for part in (ARROW[:5], ARROW[5:])
    ),
    "views": ARROW.set_column(3, "word", ARROW["word"].cast(pa.string_view())),
    "long integers": pl.from_arrow(ARROW).cast({"whole": pl.Int128}),
    "polars": pl.from_arrow(ARROW),
    "enum": pl.from_arrow(ARROW).cast({"word": pl.Enum(["é", "z", "a", "b"])}),
    "polars category": pl.from_arrow(ARROW).cast({"word": pl.Categorical}),
    "objects": FRAME.to_numpy(),
    "rows": FRAME.to_numpy().tolist(),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_the_same_features(form):
    X = FORMS[form]
    encoder = Encoder.fit(FRAME)
    expected = encoder.transform(FRAME, np.float64)
    assert_array_equal(encoder.transform(X, np.float64), expected)
    assert_array_equal(Encoder.fit(X).transform(X, np.float64), expected)
    assert count_rows(X) == 90
    for rows in ([], [4], [-1, 2, 2], np.arange(90) % 3 == 0, slice(5, 14)):
        assert_array_equal(encoder.transform(take_rows(X, rows), np.float64), expected[rows])
    assert_array_equal(numeric_column(X, 1), FRAME.whole.to_numpy(float, na_value=np.nan))


def test_raw_column_keeps_values():
    for X in (FRAME, ARROW, FORMS["enum"]):
        assert_array_equal(raw_column(X, "Word") == "a", FRAME.word == "a")
    assert raw_column(pa.table({"g": [2**60 + 1, None]}), "g").tolist() == [2**60 + 1, None]


def test_numeric_column_refuses_text_and_infinity():
    with pytest.raises(ValueError, match="'word': expected numbers"):
        numeric_column(FRAME, "word")
    with pytest.raises(ValueError, match="infinity"):
        numeric_column([[np.inf]], 0)
    with pytest.raises(ValueError, match="X has no names"):
        numeric_column([[1.0]], "years")


def test_other_matrices_read_like_a_plain_array():
    X = np.array([[1.5, 0], [2.5, 3.5], [np.nan, 7.5]])
    expected = Encoder.fit(X).transform(X)
    masked = np.ma.array(np.nan_to_num(X, nan=99), mask=np.isnan(X))
    for other in (masked, X.astype(str), X.astype("S"), X.astype(np.float16), X.astype(">f8"), X.tolist()):
        assert_array_equal(Encoder.fit(other).transform(other), expected)
    assert_array_equal(take_rows(scipy.sparse.coo_array(X), [1]).toarray(), X[[1]])


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        ([[1, 2], [3]], ValueError, "differ in length"),
        ({"a": [1]}, TypeError, "got dict"),
        (pd.Series([1, 2]), ValueError, "Reshape your data"),
        (pl.LazyFrame({"a": [1]}), TypeError, "collect"),
        (pa.table({"tags": [[1], [2]]}), TypeError, "'tags'.*not list"),
        (pd.DataFrame({"z": [1j, 2j]}), ValueError, "'z': Complex"),
    ],
)
def test_what_is_not_a_table_of_values_is_refused(X, error, message):
    with pytest.raises(error, match=message):
        Encoder.fit(X)


def test_arrow_input_imports_neither_pandas_nor_scipy(tmp_path):
    with pa.ipc.new_file(tmp_path / "t", ARROW.schema) as writer:
        writer.write(ARROW)
    script = f"""
import sys, pyarrow as pa
from densefit.columns import Encoder, take_rows
X = pa.ipc.open_file({str(tmp_path / "t")!r}).read_all()
encoder = Encoder.fit(X)
encoder.transform(X), encoder.transform(take_rows(X, [1])), encoder.count_unseen(X)
assert not {{"pandas", "scipy", "sklearn"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
