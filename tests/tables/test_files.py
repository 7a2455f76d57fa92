import pytest

from densefit.tables import read_table


def test_parts_are_read_in_natural_order_and_matched_by_name(save, tmp_path):
    save("B ,a\nword,3\n", "part-10.csv")
    save("a,b\n1,7\n2,more words\n", "part-2.csv")
    for clutter in ("_SUCCESS", ".hidden.csv", "README.md", "_temporary/part-1.csv"):
        save("x", clutter)
    expected = {"a": [1, 2, 3], "b": ["7", "more words", "word"]}
    assert read_table(tmp_path).to_pydict() == read_table(tmp_path / "part-*").to_pydict() == expected


def test_folders_named_for_a_value_give_a_column(save, tmp_path):
    save("a\n1\n", "year=2023/p.csv")
    save("a\n2\n", "year=2024/p.csv")
    assert read_table(tmp_path).to_pydict() == {"a": [1, 2], "year": [2023, 2024]}


def test_a_files_name_is_neither_a_pattern_nor_sql(save):
    save("a\n1\n", "it's 1.csv")
    assert read_table(save("a\n2\n", "it's [1].csv")).to_pydict() == {"a": [2]}


@pytest.mark.parametrize(("second", "cause"), [("a\n1\n", "2.csv: Column 'b'"), ("a,b,c\n1,2,3\n", "'c'")])
def test_parts_must_share_their_columns(save, tmp_path, refusal, second, cause):
    save("a,b\n1,2\n", "1.csv")
    save(second, "2.csv")
    assert cause in str(refusal(read_table, tmp_path))


@pytest.mark.parametrize("name", ["absent.csv", "*.csv", ""])
def test_nothing_to_read(tmp_path, name):
    with pytest.raises(FileNotFoundError):
        read_table(tmp_path / name)
