"""Read one sheet of a workbook into cells, as text, so that it is typed like a CSV file."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import fastexcel
import pyarrow as pa
import pyarrow.compute as pc

from densefit.tables.arrays import Cells, count, matches, try_cast
from densefit.tables.layout import find_rows
from densefit.tables.numbers import GROUPED_BY_POINTS
from densefit.tables.options import ReadOptions, TableError
from densefit.tables.rows import Rows


def read_workbook(path: Path, options: ReadOptions) -> Iterator[Rows]:
    try:
        book = fastexcel.read_excel(path)
        name, texts = _choose_sheet(book, path, options.sheet)
        # As text, a number has only nine decimals, and a date stands for a time of day.
        numbers = _load(book, name, "float")
        columns = [_restore_times(_restore_digits(*pair)) for pair in zip(texts, numbers, strict=True)]
        stored = [position for position, cells in enumerate(columns) if _looks_grouped(cells)]
        if stored:  # A cell stored as a number converts to a boolean, and one stored as text does not.
            flags = _load(book, name, "boolean")
            stored = [p for p in stored if count(matches(columns[p].filter(flags[p].is_valid()), r".*\..*"))]
    except fastexcel.FastExcelError as error:
        raise TableError(f"{path.name} cannot be read as a workbook: {str(error).splitlines()[0]}") from None
    grid = pa.table(columns, names=[f"c{position}" for position in range(len(columns))])
    for rows in find_rows(iter([grid]), path, replace(options, pad_rows=True), is_sheet=True):
        names = rows.table.column_names
        yield replace(rows, stored_numbers=frozenset(names[position] for position in stored))


def _load(book: fastexcel.ExcelReader, name: str, dtype: fastexcel.DType) -> list[pa.Array]:
    sheet = book.load_sheet(name, header_row=None, dtypes=dtype)
    return sheet.to_arrow().columns if sheet.width else []


def _choose_sheet(book: fastexcel.ExcelReader, path: Path, name: str | None) -> tuple[str, list[pa.Array]]:
    """The named sheet, or the only one that holds a table, with its cells as text."""
    names = book.sheet_names
    if name is not None and name not in names:
        raise TableError(f"{path.name} has no sheet {name!r}", *(("sheet", other) for other in names))
    sheets = [(each, _load(book, each, "string")) for each in (names if name is None else [name])]
    filled = [(each, columns) for each, columns in sheets if columns] or sheets[:1]
    tables = [
        (each, columns) for each, columns in filled if len(columns) > 1 and len(columns[0]) > 1
    ] or filled
    if len(tables) > 1:
        raise TableError(
            f"{path.name} has tables on several sheets", *(("sheet", each) for each, _ in tables)
        )
    return tables[0]


def _restore_digits(texts: Cells, numbers: Cells) -> Cells:
    rounded = pc.and_kleene(matches(texts, r"-?\d+(\.\d+)?"), numbers.is_valid())
    shown = try_cast(pc.if_else(rounded, texts, pa.nulls(1, texts.type)[0]), pa.float64())
    lost = pc.and_kleene(pc.not_equal(shown, numbers), shown.is_valid()) if shown is not None else None
    return pc.if_else(lost, numbers.cast(texts.type), texts) if lost is not None else texts


def _restore_times(cells: Cells) -> Cells:
    """A workbook counts times of day and durations from the last day of 1899."""
    n_dates = count(matches(cells, r"\d{4}-\d\d-\d\d \d\d:.*"))
    if not n_dates:
        return cells
    if n_dates == count(matches(cells, r"(1899-12-31|1900-01-\d\d) .*")):
        cells = pc.replace_substring_regex(cells, r"^1900-01-(\d\d) ", r"\1 days ")
        return pc.replace_substring_regex(cells, "^1899-12-31 ", "")
    return pc.replace_substring_regex(cells, r"^(\d{4}-\d\d-\d\d) 00:00:00$", r"\1")


def _looks_grouped(cells: Cells) -> bool:
    return 0 < count(matches(cells, GROUPED_BY_POINTS)) == count(matches(cells, r"-?\d+\.\d+"))
