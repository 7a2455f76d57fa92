from datetime import datetime, timedelta

import pytest

DAYS = [datetime(2024, 1, 31), datetime(1999, 9, 2)]
MOMENTS = [datetime(2024, 1, 31, 14, 5), datetime(1999, 9, 2, 0, 30)]


@pytest.mark.parametrize(
    "pattern",
    [
        "%Y-%m-%d",
        "%Y/%m/%d",
        "%Y.%m.%d",
        "%d/%m/%Y",
        "%m/%d/%Y",
        "%d.%m.%Y",
        "%d.%m.%y",
        "%m-%d-%y",
        "%d %b %Y",
        "%d-%b-%y",
        "%B %d, %Y",
        "%A, %d %B %Y",
    ],
)
def test_dates_read_as_python_writes_them(read_cells, pattern):
    assert read_cells([day.strftime(pattern) for day in DAYS] + ["NA"]) == [*DAYS, None]


@pytest.mark.parametrize(
    "pattern", ["%Y-%m-%dT%H:%M:%SZ", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M:%S %p", "%Y/%m/%d %I:%M %p"]
)
def test_times_of_day_are_kept(read_cells, pattern):
    assert read_cells([moment.strftime(pattern) for moment in MOMENTS]) == MOMENTS


def test_zones_become_utc(read_cells):
    assert read_cells(["2024-01-31T16:05+02:00", "1999-09-02 00:30"]) == MOMENTS


def test_mail_dates(read_cells):
    assert read_cells(["Wed, 31 Jan 2024 15:05:00 +0100", "Thu, 02 Sep 1999 00:30:00 GMT"]) == MOMENTS


def test_day_and_month_are_not_guessed(read_cells, refusal):
    cells = ["03/03/2024", "01/02/2024"]
    error = refusal(read_cells, cells)
    assert "data row 2, column 'x': '01/02/2024' could be 2024-02-01 or 2024-01-02" in str(error)
    assert read_cells(cells, date_order="dmy")[1] == datetime(2024, 2, 1)
    assert read_cells(cells, date_order="mdy")[1] == datetime(2024, 1, 2)
    assert read_cells(["24/01/31"], date_order="ymd") == DAYS[:1]


def test_the_files_own_order_comes_first(read):
    assert read("a,b\n01/02/2024,01/31/2024\n", date_order="dmy")["a"] == [datetime(2024, 1, 2)]


@pytest.mark.parametrize("odd", ["30/02/2024", "soon", "01/31/2024"])
def test_an_odd_date_is_named(read_cells, refusal, odd):
    assert f"row 3, column 'x': {odd!r}" in str(refusal(read_cells, ["31/01/2024", "15/02/2024", odd]))


def test_formats_that_look_like_numbers(read, read_cells, refusal):
    assert read("d,n\n31012024,7\n", date_format="%d%m%Y") == {"d": DAYS[:1], "n": [7]}
    assert ("date_format", "serial") in refusal(read_cells, ["45322"], types={"x": "date"}).fixes
    assert read_cells(["45322.5"], types={"x": "date"}, date_format="serial") == [datetime(2024, 1, 31, 12)]


def test_a_pattern_never_reads_half_a_column(read_cells):
    assert read_cells(["31/01/2024", "02/09/1999"], date_format="%m/%d/%Y") == DAYS


def test_durations(read_cells, refusal):
    cells = ["1:30:00", "26:00:00.5", "2 days 01:00:00", "1:00:00 PM", "-0:30:00"]
    assert read_cells(cells) == [timedelta(seconds=s) for s in (5400, 93600.5, 176400, 46800, -1800)]
    assert read_cells(["18.00.00"], types={"x": "duration"}) == [timedelta(hours=18)]
    assert "minutes and seconds" in str(refusal(read_cells, ["59:10", "1:02:03"]))
    assert "not a duration" in str(refusal(read_cells, ["90"], types={"x": "duration"}))
