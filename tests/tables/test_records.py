import gzip
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from densefit.tables import read_batches, read_table

LINES = '{"a": 1, "A": "007", "x/y": "2024-01-31"}\n\n{"A": "012", "a": "2.5", "ok": true}\n'


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (LINES, "t.jsonl"),
        ("\ufeff" + LINES, "t.jsonl"),
        (gzip.compress(LINES.encode(), mtime=0), "t.ndjson.gz"),
        ("[" + LINES.replace("\n\n", ",") + "]", "t.json"),
    ],
)
def test_json_lines(save, content, name):
    assert read_table(save(content, name)).to_pydict() == {
        "a": [1, 2.5],
        "A": ["007", "012"],
        "x/y": [datetime(2024, 1, 31), None],
        "ok": [None, True],
    }


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        ('{"a": 1}\n{"a"\n', "t.jsonl", "Malformed"),
        ('{"a": 1}\n5\n', "t.jsonl", "row 2"),
        ("", "t.jsonl", "empty"),
        ("a,b\n1,2\n", "t.parquet", "Parquet"),
    ],
)
def test_broken_files(save, refusal, content, name, cause):
    assert cause in str(refusal(read_table, save(content, name)))


def test_parquet_types(tmp_path):
    stored_and_read = {
        "int": (pa.array([7], pa.int8()), 7.0),
        "nan": ([float("nan")], None),
        "decimal": ([Decimal("1.25")], 1.25),
        "id": ([2**60 + 1], str(2**60 + 1)),
        "code": (["10001"], "10001"),
        "amount": ([" 1.5"], 1.5),
        "level": (pa.array(["1.5"]).dictionary_encode(), "1.5"),
        "large": (pa.array(["x"], pa.large_string()), "x"),
        "day": ([date(2024, 1, 31)], datetime(2024, 1, 31)),
        "zoned": (
            pa.array([datetime(2024, 1, 31, tzinfo=UTC)], pa.timestamp("ns", "Asia/Tokyo")),
            datetime(2024, 1, 31),
        ),
        "clock": ([time(1, 30)], timedelta(minutes=90)),
        "flag": ([True], True),
        "nothing": ([None], None),
    }
    path = tmp_path / "t.parquet"
    pq.write_table(pa.table({name: stored for name, (stored, _) in stored_and_read.items()}), path)
    assert read_table(path).to_pylist() == [{name: read for name, (_, read) in stored_and_read.items()}]
    assert read_table(path, types={"int": "text", "code": "number"}, columns=["int", "code"]).to_pylist() == [
        {"int": "7", "code": 10001}
    ]


def test_a_nested_column_stops_only_if_needed(tmp_path, refusal):
    pq.write_table(pa.table({"a": [1], "tags": [[1, 2]]}), tmp_path / "t.parquet")
    assert "'tags' holds list" in str(refusal(read_table, tmp_path / "t.parquet"))
    assert read_table(tmp_path / "t.parquet", columns=["A"]).to_pydict() == {"a": [1]}


def test_parquet_without_rows(tmp_path):
    pq.write_table(pa.table({"a": [1], "b": ["x"]}).slice(0, 0), tmp_path / "t.parquet")
    assert [batch.to_pydict() for batch in read_batches(tmp_path / "t.parquet")] == [{"a": [], "b": []}]
