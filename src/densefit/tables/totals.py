"""Notice rows of totals, by their label or by their sums."""

import math
import re
from collections import defaultdict
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from densefit.tables.arrays import Cells, constant, count, first, is_filled, matches, strings
from densefit.tables.options import ReadOptions, TableError
from densefit.tables.rows import Rows

_TOTAL = re.compile(r"(grand |overall )?totals?\W*|totale|totaal|summe|gesamt\w*|sum\W*", re.IGNORECASE)
# These are ordinary values too, so they count only in a row with gaps or one beside a total.
_SUMMARY = re.compile(r"totals?\b.*|.* total|(average|avg|mean|median|all)\W*", re.IGNORECASE)
# Every row is searched for these, so they are spelled out for a lookup, which is quicker than a pattern.
_LABELS = [
    spell(word) + mark
    for word in ("total", "totals", "grand total", "subtotal", "totale", "totaal", "summe", "gesamt")
    for spell in (str.lower, str.upper, str.title, str.capitalize)
    for mark in ("", ":")
]
_LABEL_COLUMNS = 4


def check_labelled_totals(rows: Rows, options: ReadOptions) -> Rows:
    """Refuse or drop subtotals, and rows that a word such as "Total" sets apart from the data."""
    if options.totals == "keep" or len(rows.table) < 3:
        return rows
    unwanted = pc.or_(_find_subtotals(rows.table.column(0)), _find_inner_totals(rows))
    if rows.ends_sheet and (n_labelled := _count_closing_totals(rows.table)):
        unwanted = pc.or_(unwanted, pc.greater_equal(rows.numbers, rows.numbers[-n_labelled]))
    if (index := first(unwanted)) is None:
        return rows
    if options.totals == "drop":
        return rows.filter(pc.invert(unwanted))
    line = [text for cells in rows.table.columns if (text := (cells[index].as_py() or "").strip())]
    label = next((text for text in line if text in _LABELS), line[0])
    raise _refuse(f"{rows.place(index)} is labelled {label[:60]!r}")


def _find_subtotals(labels: Cells) -> Cells:
    """Cells such as "Subtotal", or "Oslo Total" in a column that also holds "Oslo"."""
    suspects = pc.unique(labels.filter(pc.match_substring(labels, "total", ignore_case=True)))
    groups = pc.replace_substring_regex(suspects, " [Tt]otal$", "")
    of_a_group = pc.not_equal(groups, suspects)
    if count(of_a_group):
        of_a_group = pc.and_(of_a_group, pc.is_in(groups, pc.unique(labels)))
    return pc.is_in(labels, suspects.filter(pc.or_(of_a_group, matches(suspects, r" *sub[- ]?totals?\b.*"))))


def _find_inner_totals(rows: Rows) -> Cells:
    """One total above the data, or totals that all lack a cell which other rows have. Else it is a level."""
    table, labels = rows.table, strings(_LABELS)
    labelled = reduce(pc.or_, (pc.is_in(cells, labels) for cells in table.columns[:_LABEL_COLUMNS]))
    n_labelled = count(labelled)
    leads = rows.numbers[0].as_py() == 1 and table.column(0)[0].as_py() in _LABELS
    if not n_labelled or (n_labelled == 1 and leads):
        return labelled
    usual = max(0.95 * (len(table) - n_labelled), 1)
    for own, cells in zip(table.filter(labelled).columns, table.columns, strict=True):
        if not count(is_filled(own)) and count(is_filled(cells)) >= usual:
            return labelled
    return pc.and_not(labelled, labelled)


def _count_closing_totals(table: pa.Table) -> int:
    tail = table.slice(max(len(table) - 8, 0))
    lines = [[(cell or "").strip() for cell in line] for line in zip(*tail.to_pydict().values(), strict=True)]
    fewest_cells = min(sum(map(bool, line)) for line in lines[:2])
    found, is_certain = 0, False
    for line in reversed(lines[2:]):
        position, label = next((position, cell) for position, cell in enumerate(line) if cell)
        is_total = bool(_TOTAL.fullmatch(label))
        if not (is_total or _SUMMARY.fullmatch(label)):
            break
        if count(pc.equal(pc.utf8_trim_whitespace(table.column(position)), constant(label))) > 1:
            break  # It is a level of its column.
        found += 1
        is_certain |= is_total or sum(map(bool, line)) < fewest_cells
    return found if is_certain else 0


class SumChecker:
    """Finds a last row that holds the sums of the rows above it, in one pass over each file."""

    def __init__(self, options: ReadOptions) -> None:
        self._totals = options.totals
        self._sums: dict[str, float] = defaultdict(float)
        self._n_rows = 0

    def check(self, table: pa.Table, rows: Rows) -> pa.Table:
        """`table` is `rows` with its columns typed."""
        if self._totals == "keep":
            return table
        numbers = {n: v for n, v in zip(table.column_names, table.columns, strict=True) if v.type == "double"}
        for name, values in numbers.items():
            self._sums[name] += pc.sum(values).as_py() or 0.0
        self._n_rows += len(table)
        if not rows.ends_sheet:
            return table
        summed = self._summed_columns(table, numbers)
        self._sums.clear()
        self._n_rows = 0
        if summed and self._totals is None:
            raise _refuse(f"{rows.place(-1)} holds the sum of column {summed[0]!r}")
        return table.slice(0, len(table) - 1) if summed else table

    def _summed_columns(self, table: pa.Table, numbers: dict[str, pa.ChunkedArray]) -> list[str]:
        if len(table) < 4:
            return []
        last = {name: value for name, values in numbers.items() if (value := values[-1].as_py())}
        summed = [
            name
            for name, value in last.items()
            if math.isclose(2 * value, self._sums[name], rel_tol=1e-4)
            and count(numbers[name].cast(pa.bool_())) > 3
        ]
        if 2 * len(summed) < len(last):
            return []
        # One column of a few rows can add up by chance, as 1, 2, 3, 6 does.
        has_gap = any(not cells[-1].is_valid and cells.null_count == 1 for cells in table.columns)
        return summed if len(summed) > 1 or self._n_rows > 12 or has_gap else []


def _refuse(evidence: str) -> TableError:
    return TableError(f"{evidence}, so it looks like a totals row", ("totals", "drop"), ("totals", "keep"))
