import pytest

BODY = "Oslo,1.5,7\nRome,2.5,8\n"
EXPECTED = {"city": ["Oslo", "Rome"], "price": [1.5, 2.5], "n": [7, 8]}


@pytest.mark.parametrize(
    "text",
    [
        "Sales report\n\ncity,price,n\n" + BODY,
        "Sales report,,\n,,\ncity,price,n\n" + BODY,
        "Exported,2024-01-05\nBy,Ann\nVersion 2\ncity,price,n\n" + BODY,
        "Where,Figures,\ncity,price,n\n" + BODY,
        "\ncity,price,n\nOslo,1.5,7\n\n  \n,,\nRome,2.5,8\n,,\n\n",
        "city,price,n,,\nOslo,1.5,7,,\nRome,2.5,8\n",
        "city,price,n\nOslo,1.5,7,\nRome,2.5,8,\n",
    ],
)
def test_layouts_give_the_clean_result(read, text):
    assert read(text) == EXPECTED


def test_names_keep_their_spelling(read):
    assert list(read(",Unit,UNIT,it's\n0,a,b,c\n1,d,e,f\n")) == ["column1", "Unit", "UNIT", "it's"]


@pytest.mark.parametrize("text", [BODY, "3,?,a\n4,7,b\n5,8,c\n", "low,big\nlow,small\nhigh,big\n"])
def test_no_header_is_noticed(read, refusal, text):
    assert refusal(read, text).fixes[0] == ("header", False)
    assert len(read(text, header=False)["column1"]) == text.count("\n")


@pytest.mark.parametrize("header", ["0,1,2", "2019,2020,2021", "id,10,20"])
def test_numbers_can_be_names(read, header):
    assert list(read(header + "\n4,5,6\n7,8,9\n")) == header.split(",")


def test_a_short_row_is_refused(read, refusal):
    text = "city,price,n\n" + BODY + "Bern,3\n"
    assert "data row 3" in str(refusal(read, text))
    assert read(text, drop_rows=[3]) == EXPECTED
    assert read(text, pad_rows=True)["n"] == [7, 8, None]


@pytest.mark.parametrize("text", ["a,b\nx,p\ny,q,r,s,t\nz,u\n", "a,b\nr1,1,2\nr2,3,4\n"])
def test_a_long_row_is_refused(read, refusal, text):
    assert "more cells than the header" in str(refusal(read, text))


def test_a_row_of_units_can_be_dropped(read, refusal):
    text = "city,price,n\n,EUR,pieces\n" + BODY
    assert ("drop_rows", [1]) in refusal(read, text).fixes
    assert read(text, drop_rows=[1]) == EXPECTED


def test_skip_overrules_the_search(read):
    assert read("a,b,c\ncity,price,n\n" + BODY, skip=1) == EXPECTED


def test_empty_files(read, refusal):
    assert "is empty" in str(refusal(read, "\n,,\n"))
    assert read("a,b\n", types={"a": "date"}) == {"a": [], "b": []}
