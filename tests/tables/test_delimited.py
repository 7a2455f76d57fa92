import csv
import gzip
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from densefit.tables import read_batches, read_table

CLEAN = 'city,price\n"Oslo, N",1.5\nZürich,20\nRome,300\n'
EXPECTED = {"city": ["Oslo, N", "Zürich", "Rome"], "price": [1.5, 20, 300]}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.rstrip(),
        "city;price\nOslo, N;1,5\nZürich;20\nRome;300\n",
        "city\tprice\nOslo, N\t1.5\nZürich\t20\nRome\t300\n",
        "sep=|\ncity|price\nOslo, N|1.5\nZu\u0308rich|20\nRome|300\n",
        'city , price\n"Oslo,\u00a0N", 1.5 \n Zürich , "20"\nRome,300\n',
    ],
)
def test_dialects_give_the_clean_result(read, text):
    assert read(text) == EXPECTED


def test_gzip(save, refusal):
    packed = gzip.compress(CLEAN.encode())
    assert read_table(save(packed, "T.CSV.GZ")).to_pydict() == EXPECTED
    assert "gzip" in str(refusal(read_table, save(packed[:-12], "cut.csv.gz")))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(read, refusal, encoding):
    assert ("encoding", encoding) in refusal(read, CLEAN.encode(encoding)).fixes
    assert read(CLEAN.encode(encoding), encoding=encoding) == EXPECTED


def test_a_wrong_byte_far_down_names_the_encoding(read, refusal):
    assert ("encoding", "cp1252") in refusal(read, b"a,b\n" + b"x,1\n" * 9000 + b"\xe9,2\n").fixes


@pytest.mark.parametrize("text", ['a,b\n1,"x\n2,y\n', 'a,b\n1,"x" y\n2,z\n'])
def test_a_broken_quote_swallows_nothing(read, refusal, text):
    assert "line 2: a quote" in str(refusal(read, text))


def test_spaces_as_separators_must_be_named(read, refusal):
    text = "a b c\n1 2.5 3\n4 5 6\n"
    assert read(text, **dict(refusal(read, text).fixes))["b"] == [2.5, 5]


def test_one_column_with_commas(read):
    assert read("x\n1,5\n2\n3,25\n") == {"x": [1.5, 2, 3.25]}
    assert read('note\n"a, b"\n"c, d"\n') == {"note": ["a, b", "c, d"]}


@pytest.mark.parametrize("odd", ['"two\nlines"\n', "x\r\n"])
def test_reading_resumes_without_losing_or_repeating_rows(save, small_chunks, odd):
    lines = [f"{i},x\n" if i != 150_000 else f"{i},{odd}" for i in range(160_000)]
    batches = read_batches(save("i,note\n" + "".join(lines)), columns=["i"])
    assert [i for batch in batches for i in batch["i"].to_pylist()] == list(range(160_000))


words = st.text('ab,;\t|"\n é=', min_size=1, max_size=6).map(lambda text: f"x{text}y")


@settings(max_examples=25, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(words, st.floats(-1e9, 1e9)), min_size=1, max_size=6), st.sampled_from(",;\t"))
def test_reads_what_the_csv_module_writes(read, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("word", "value"), *rows])
    table = read(text.getvalue(), decimal=".", types={"value": "number"}, totals="keep")
    assert list(zip(table["word"], table["value"], strict=True)) == rows
