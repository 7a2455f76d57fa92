"""Find the table in a grid of text cells: its header, and the rows that are data."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from densefit.names import find_name
from densefit.tables.arrays import first, is_filled, strings
from densefit.tables.column import MISSING_MARKS
from densefit.tables.options import ReadOptions, TableError
from densefit.tables.rows import Rows, row_numbers
from densefit.tables.totals import check_labelled_totals

Row = Sequence[str | None]  # None stands for a cell beyond the end of the line.
_TOP_ROWS = 40
_VALUE = re.compile(r"[-+]?[.,]?\d[\d.,:/ -]*([eE][-+]?\d+)?")  # A number, date or time.


def find_rows(
    grids: Iterator[pa.Table],
    path: Path,
    options: ReadOptions,
    semicolons: bool = False,
    is_sheet: bool = False,
) -> Iterator[Rows]:
    """Yield the data rows under their column names; at least once, even if there are none."""
    grids = (grid for grid in map(_drop_blank_rows, grids) if len(grid))
    grid = next(grids, None)
    skip = options.skip or 0
    if grid is None or len(grid) <= skip:
        raise TableError(f"{path.name} is empty" + (f" below its first {skip} rows" if skip else ""))
    top: list[Row] = list(
        zip(*(cells.to_pylist() for cells in grid.slice(skip, _TOP_ROWS).columns), strict=True)
    )
    start = _count_title_rows(top) if options.skip is None and options.header is not False else 0
    header = top[start]
    if options.header is None:
        _check_header(header, top[start + 1 :], path, options)
    width = len(header) if is_sheet else sum(cell is not None for cell in header)
    names, unnamed = _name_columns(header[:width] if options.header is not False else [""] * width)
    # A row may lack trailing cells that are blank in the header too.
    needed = max(position for position, cell in enumerate(header) if cell and cell.strip()) + 1
    body = grid.slice(skip + start + (options.header is not False))
    done = 0
    for grid, is_last in _mark_last(chain([body], grids)):
        rows = Rows(grid, path, row_numbers(done, len(grid)), is_last, semicolons, unnamed=unnamed)
        done += len(grid)
        rows = check_labelled_totals(drop_rows(rows, options), options)
        _check_lengths(rows, 0 if options.pad_rows else needed, width)
        yield replace(rows, table=rows.table.select(range(width)).rename_columns(names))


def drop_rows(rows: Rows, options: ReadOptions) -> Rows:
    if not options.drop_rows:
        return rows
    unwanted = strings(map(str, options.drop_rows)).cast(pa.int64())
    return rows.filter(pc.invert(pc.is_in(rows.numbers, unwanted)))


def _drop_blank_rows(grid: pa.Table) -> pa.Table:
    filled = None
    for cells in grid.itercolumns():
        filled = is_filled(cells) if filled is None else pc.or_(filled, is_filled(cells))
        if pc.all(filled).as_py():
            return grid
    return grid if filled is None else grid.filter(filled)


def _mark_last(grids: Iterator[pa.Table]) -> Iterator[tuple[pa.Table, bool]]:
    """Flag the last grid, and make it long enough to compare a totals row with the rows above."""
    held = next(grids)
    for grid in grids:
        if len(grid) < _TOP_ROWS:
            held = pa.concat_tables([held, grid])
        else:
            yield held, False
            held = grid
    yield held, True


def _filled(row: Row) -> list[str]:
    return [cell.strip() for cell in row if cell and not cell.isspace()]


def _is_value(cell: str | None) -> bool:
    return bool(cell and _VALUE.fullmatch(cell.strip()))


def _count_title_rows(top: list[Row]) -> int:
    """How many rows of titles, notes or group names stand above the header."""
    # One overlong row is a fault in the data, not the table's width.
    lengths = Counter(sum(cell is not None for cell in row) for row in top)
    width = max((length for length, uses in lengths.items() if uses > 1), default=max(lengths))
    counts = [min(len(_filled(row)), width) for row in top]
    most = max(counts)
    # A header may leave the first column, an index, without a name.
    has_index = [not _filled(row[:1]) and bool(_filled(row[1:2])) for row in top]
    full = next(i for i, n in enumerate(counts) if n + has_index[i] >= most)
    if not any(map(_is_value, top[full])) and any(map(_is_value, chain(*top[full + 1 : full + 4]))):
        return full
    return next(i for i, n in enumerate(counts) if 2 * n > most or i == full)


def _check_header(header: Row, body: list[Row], path: Path, options: ReadOptions) -> None:
    """Refuse a first row that looks like data."""
    cells = _filled(header)
    wanted = options.columns or list(options.types)
    if wanted and find_name(wanted[0], cells) is not None:
        return
    values = [cell for cell in cells if _is_value(cell)]
    repeated = 0
    for name, *below in zip(header, *body, strict=True):
        name, column = (name or "").strip(), _filled(below)
        is_word = name.lower() not in MISSING_MARKS and not _is_value(name)
        if is_word and column and 2 * sum(map(_is_value, column)) > len(column):
            return
        repeated += is_word and name in column
    if (values and not _is_numbering(values)) or 2 * repeated > len(cells):
        raise TableError(
            f"{path.name} seems to have no header: its first row, {', '.join(cells[:4])[:80]!r}, "
            "looks like data",
            ("header", False),
            ("header", True),
        )


def _is_numbering(names: list[str]) -> bool:
    """Whether columns are named 0, 1, 2, as pandas does, or by a run of years."""
    if len(names) < 2 or not all(name.isdecimal() for name in names):
        return False
    numbers = list(map(int, names))
    return (numbers[0] == 0 or 1900 <= numbers[0] <= 2100) and all(b - a == 1 for a, b in pairwise(numbers))


def _name_columns(header: Row) -> tuple[list[str], frozenset[str]]:
    """The names without surrounding spaces, unless only those tell two apart; and the names made up."""
    trimmed = [(cell or "").strip() for cell in header]
    uses = Counter(trimmed)
    made_up = {position: f"column{position + 1}" for position, name in enumerate(trimmed) if not name}
    made_up = {position: name + "_" * (name in uses) for position, name in made_up.items()}
    names = [
        made_up.get(position) or (name if uses[name] == 1 else header[position] or "")
        for position, name in enumerate(trimmed)
    ]
    return names, frozenset(made_up.values())


def _check_lengths(rows: Rows, needed: int, width: int) -> None:
    """Refuse rows whose cells may have slipped into the wrong columns."""
    for cells in rows.table.columns[width:]:
        if cells.null_count < len(cells) and (index := first(is_filled(cells))) is not None:
            raise TableError(
                f"{rows.place(index)} has more cells than the header's {width}, such as "
                f"{cells[index].as_py()[:60]!r}; name every column, and quote cells that hold separators",
                ("drop_rows", [rows.numbers[index].as_py()]),
            )
    if needed and (index := first(rows.table.column(needed - 1).is_null())) is not None:
        found = [cell for cells in rows.table.columns if (cell := cells[index].as_py()) is not None]
        raise TableError(
            f"{rows.place(index)} ({', '.join(found)[:60]!r}) has {len(found)} of the {needed} cells",
            ("drop_rows", [rows.numbers[index].as_py()]),
            ("pad_rows", True),
        )
