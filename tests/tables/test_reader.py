import pickle
import subprocess
import sys
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from densefit.tables import TableReader, read_batches, read_table, write_csv
from densefit.tables.database import connect

TABLE = pa.table({"x": np.random.default_rng(0).normal(size=9000), "colour": ["red", "green", None] * 3000})


@pytest.fixture(params=["csv", "parquet"])
def folder(request, tmp_path):
    for name, part in enumerate([TABLE.slice(0, 5000), TABLE.slice(5000)]):
        with (tmp_path / f"{name}.{request.param}").open("wb") as file:
            write_csv(part, file) if request.param == "csv" else pq.write_table(part, file, 3000)
    return tmp_path


def test_whole_stream_and_pieces_agree(folder, small_chunks):
    assert read_table(folder).equals(TABLE)
    batches = list(read_batches(folder, batch_rows=4000))
    assert list(map(len, batches)) == [4000, 4000, 1000]
    assert pa.concat_tables(batches).equals(TABLE)
    reader = TableReader(folder)
    pieces = reader.pieces()
    assert [piece.n_rows for piece in pieces] in ([5000, 4000], [3000, 2000, 3000, 1000])
    last = list(reader.piece_batches(pieces[-1]))
    worker = pickle.loads(pickle.dumps(reader))
    others = [batch for piece in pieces[:-1] for batch in worker.piece_batches(piece, 999)]
    assert pa.concat_tables([*others, *last]).equals(TABLE)


def test_size_and_names_without_reading(folder):
    reader = TableReader(folder, columns=["absent"])
    assert reader.estimate_bytes() == pytest.approx(TABLE.nbytes, rel=0.3)
    assert reader.names == ["x", "colour"]


def test_columns_match_loosely_and_only_they_are_parsed(read, refusal):
    text = "Unit,UNIT,Price,odd,odd\na,b,1,1.5,x\n"
    assert read(text, columns=["price ", "UNIT"]) == {"Price": [1], "UNIT": ["b"]}
    assert "ambiguous" in str(refusal(read, text, columns=["unit"]))
    assert "nearest name is 'Price'" in str(refusal(read, text, types={"prize": "text"}))
    assert "several columns named 'odd'" in str(refusal(read, text))


def test_a_model_keeps_meanings_but_not_layout(save):
    reader = TableReader(save("d,n\nday,kg\n31/01/2024,-200\n"), missing=["-200"], drop_rows=[1])
    reader.read()
    new = read_table(save("n,d\n-200,01/02/2024\n", "new.csv"), reader.options_for_new_files())
    assert new.to_pydict() == {"n": [None], "d": [datetime(2024, 2, 1)]}


def test_duckdb_downloads_nothing():
    query = "SELECT value FROM duckdb_settings() WHERE name LIKE 'auto%_known_extensions'"
    with connect() as connection:
        assert connection.sql(query).fetchall() == [("false",)] * 2


def test_imports_are_lazy(save):
    script = """
import sys, densefit.tables as tables
assert not {"duckdb", "pyarrow"} & set(sys.modules)
tables.write_csv(tables.read_table(sys.argv[1]), sys.stdout.buffer)
assert "pandas" not in sys.modules
"""
    text = "a,b,c\n1.5,x,2024-01-31 10:00:00\n"
    assert subprocess.check_output([sys.executable, "-c", script, save(text)], text=True) == text
