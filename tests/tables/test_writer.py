import csv
import io
from datetime import datetime, timedelta

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from densefit.tables import write_csv


def written(batches):
    file = io.BytesIO()
    write_csv(batches, file)
    return file.getvalue().decode()


def test_formulas_become_text_and_numbers_stay():
    labels = ["=1+1", "+A1", "-A1", "@A1", " =1", "-1", "007"]
    table = pa.table(
        {"=name": pa.array(labels).dictionary_encode(), "n": [-1.5, -2, None, float("nan"), 0, 1, 2]}
    )
    assert written(table) == "'=name,n\n'=1+1,-1.5\n'+A1,-2\n'-A1,\n'@A1,\n' =1,0\n-1,1\n007,2\n"


@settings(max_examples=100, derandomize=True, deadline=None)
@given(st.lists(st.text('=@a,;"\t\r\n é', max_size=6), min_size=1, max_size=4))
def test_text_survives_and_no_separator_exposes_a_formula(cells):
    text = written(pa.table({"n": range(len(cells)), "x": cells}))
    rows = list(csv.reader(io.StringIO(text, newline="")))[1:]
    assert [cell.replace("'", "") for _, cell in rows] == cells
    for separator in ",;\t":
        for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator):
            assert not any(cell.lstrip().startswith(("=", "@")) for cell in row)


def test_every_kind_reads_back(read):
    columns = {
        "n": [0.1 + 0.2, -1e-300, None],
        "day": [datetime(2024, 1, 31, 1, 2, 3, 500), datetime(2024, 2, 1), None],
        "wait": [timedelta(hours=30, microseconds=5), timedelta(minutes=-5), None],
        "ok": [True, None, False],
    }
    assert read(written(pa.table(columns).to_batches(2))) == columns


def test_edge_shapes():
    assert written(pa.table({"a": [None, 1]})) == 'a\n""\n1\n'
    assert written(pa.table({"a": [1]}).slice(0, 0)) == "a\n"
    with pytest.raises(ValueError, match="Every batch"):
        written([pa.table({"a": [1]}), pa.table({"b": [1]})])
