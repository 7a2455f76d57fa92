from datetime import datetime, timedelta

import pyarrow as pa
import pytest

from densefit.tables import read_batches, read_table

TYPES = {"id": "text", "price": "number", "day": "date", "wait": "duration", "ok": "boolean"}


def test_one_row_reads_by_the_given_types(read):
    table = read(
        " ID ,Price,day,wait,OK,odd\n7.50,007,20240131,1:30,yes,1.2.x\n", types=TYPES, columns=list(TYPES)
    )
    assert table == {
        "ID": ["7.50"],
        "Price": [7],
        "day": [datetime(2024, 1, 31)],
        "wait": [timedelta(minutes=90)],
        "OK": [True],
    }


def test_empty_cells_keep_the_given_types(save):
    table = read_table(save("id,price,day,wait,ok,other\n,NA,,?,,x\n"), types=TYPES, columns=list(TYPES))
    assert list(map(str, table.schema.types)) == ["string", "double", "timestamp[us]", "duration[us]", "bool"]
    assert table.to_pylist() == [dict.fromkeys(TYPES)]


def test_booleans(read_cells, refusal):
    assert read_cells(["TRUE", "false", "NA"]) == [True, False, None]
    assert read_cells(["Yes", "No"]) == ["Yes", "No"]
    assert "'maybe'" in str(refusal(read_cells, ["maybe"], types={"x": "boolean"}))


@pytest.mark.parametrize(
    ("early", "late"),
    [("1", "2.5"), ("", "word"), ("01/02/2024", "01/31/2024"), ("1.234", "0,5"), ("NA", "7")],
)
def test_a_stream_reads_on_until_each_column_is_settled(save, small_chunks, early, late):
    path = save("k;x\n" + f"a;{early}\n" * 5000 + f"b;{late}\n")
    assert pa.concat_tables(read_batches(path, batch_rows=700)).equals(read_table(path))


@pytest.mark.parametrize(
    ("early", "late"), [("1.5", "word"), ("12", "007"), ("1.5", "2,5"), ("31/01/2024", "01/31/2024")]
)
def test_a_stream_stops_at_a_cell_that_breaks_its_type(save, small_chunks, refusal, early, late):
    path = save("k;x\n" + f"a;{early}\n" * 5000 + f"b;{late}\n")
    assert f"data row 5001, column 'x': {late!r}" in str(refusal(list, read_batches(path)))


def test_long_columns_of_distinct_values(read, refusal):
    moments = [datetime(2024, 1, 1) + timedelta(minutes=i) for i in range(20_000)]
    text = "id,when,price\n" + "".join(f' e\u0301{i},{when},"{i},5"\n' for i, when in enumerate(moments))
    table = read(text)
    assert table["id"] == [f"\u00e9{i}" for i in range(20_000)]
    assert (table["when"], table["price"][-1]) == (moments, 19_999.5)
    assert "data row 8, column 'price'" in str(refusal(read, text.replace('"7,5"', "ask")))
