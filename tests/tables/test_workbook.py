from datetime import date, datetime, time, timedelta

import openpyxl
import pytest

from densefit.tables import read_table


@pytest.fixture
def book(tmp_path):
    def book(**sheets):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
        workbook.save(tmp_path / "t.xlsx")
        return tmp_path / "t.xlsx"

    return book


def test_cells_keep_their_values(book):
    rows = [
        ["Report"],
        [],
        [None, "id", "tiny", "day", "clock", "wait", "ok"],
        [None, "007", 1.23456789012e-12, date(2024, 1, 31), time(10, 30), timedelta(hours=30), True],
        [None, "012", "NA", datetime(2024, 2, 1, 3), time(0, 15), timedelta(hours=1), False],
    ]
    assert read_table(book(data=rows)).to_pydict() == {
        "id": ["007", "012"],
        "tiny": [1.23456789012e-12, None],
        "day": [datetime(2024, 1, 31), datetime(2024, 2, 1, 3)],
        "clock": [timedelta(minutes=630), timedelta(minutes=15)],
        "wait": [timedelta(hours=30), timedelta(hours=1)],
        "ok": [True, False],
    }


def test_a_stored_number_has_no_thousands_points(book):
    path = book(data=[["stored", "typed"], [1.234, "1.234"]])
    assert read_table(path, decimal=",").to_pydict() == {"stored": [1.234], "typed": [1234]}


def test_sheets(book, refusal):
    assert read_table(book(notes=[["Read me"]], blank=[], data=[["a", "b"], [1, 2]])).num_columns == 2
    path = book(old=[["a", "b"], [1, 2]], new=[["a", "b"], [3, 4]])
    assert refusal(read_table, path).fixes == (("sheet", "old"), ("sheet", "new"))
    assert read_table(path, sheet="new")["a"].to_pylist() == [3]
    assert "no sheet 'x'" in str(refusal(read_table, path, sheet="x"))


def test_totals_and_broken_books(book, save, refusal):
    assert "totals" in str(refusal(read_table, book(s=[["a", "b"], ["x", 1], ["y", 2], ["Total", 3]])))
    assert "is empty" in str(refusal(read_table, book(s=[])))
    assert "workbook" in str(refusal(read_table, save("a,b\n", "fake.xlsx")))
