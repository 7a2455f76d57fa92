import pytest

from densefit.tables import TableReader

TABLE = "city,a,b\nOslo,1,10.5\nRome,2,20\nBern,4,30\nLyon,8,40\n"


@pytest.mark.parametrize(
    "text",
    [
        TABLE + "Total,15,100.5\n",
        TABLE + "TOTAL:,,\nAverage,3.75,25.1\n",
        TABLE + ",15,100.5\n",
        TABLE.replace("Bern", "Rome Total,2,20\nBern"),
        TABLE.replace("Oslo", "Total,15,100.5\nOslo"),
        TABLE.replace("Bern", "Total,,30.5\nBern") + "Total,,70\n",
        TABLE + "Yhteensä,15,100.5\n\n",
        TABLE.replace("Bern", "Subtotal,3,30.5\nBern"),
    ],
)
def test_totals_are_never_read_silently(read, refusal, text):
    assert refusal(read, text).fixes == (("totals", "drop"), ("totals", "keep"))
    assert read(text, totals="drop") == read(TABLE)
    assert len(read(text, totals="keep")["a"]) > 4


@pytest.mark.parametrize(
    "text",
    [
        TABLE.replace("Rome", "Total") + "Total,3,7\n",
        TABLE.replace("Rome", "Total"),
        "year,sex,n\n2020,Total,9\n2020,Men,4\n2020,Women,5\n",
        TABLE + "Total Recall,3,7\n",
        TABLE + "Average,3,7\n",
        "name,n\na,1\nb,2\nc,3\nd,6\n",
    ],
)
def test_ordinary_last_rows_stay(read, text):
    assert len(next(iter(read(text).values()))) == text.count("\n") - 1


def test_sums_are_found_across_the_chunks_of_each_file(save, small_chunks, refusal):
    text = "a,b\n" + "1,2\n" * 4096 + "4096,8192\n"
    folder = save(text, "1.csv").parent
    save(text, "2.csv")
    assert "1.csv, data row 4097" in str(refusal(list, TableReader(folder).batches()))
    reader = TableReader(folder, totals="drop")
    assert sum(map(len, reader.batches())) == len(reader.read()) == 8192
    assert [piece.n_rows for piece in reader.pieces()] == [4096, 4096]
