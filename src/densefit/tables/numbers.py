"""Read a column as numbers, and tell a number column with odd cells from a text column."""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from densefit.tables.arrays import Cells, constant, count, first, matches, null_where, strings, try_cast
from densefit.tables.column import MISSING_MARKS, Column, Parsed
from densefit.tables.options import TableError

GROUPED_BY_POINTS = r"[-+]?[1-9]\d{0,2}\.\d{3}"
_FEW_LEVELS = 15
_LARGEST_EXACT = 2**53
_BOUND = r"[<>≤≥]=? ?\d+|\d+ ?(\+|more|plus|or (more|less))|\d+ ?(-|to) ?\d+|more"
_WITH_UNIT = (
    r"^[-(]?(?P<before>[A-Z]{0,2}\p{Sc}|(?:USD|EUR|GBP|CHF) )? ?-?\d[\d.,' ]*"
    r"(?P<after>[\pL\p{Sc}%°℃][\pL/²³ .]{0,11}|[a-z]{1,2}[23])?\)?$"
)
_MULTIPLIERS = {"k", "K", "M", "mn", "B", "bn"}  # Removing one as a unit would make 12k into 12.
_MARKS = {form for mark in MISSING_MARKS for form in (mark, mark.upper(), mark.title())}
_NUMERIC_CODE = re.compile(r"-?(\d+(\.\d+|,\d\d?)?|inf|infinity)", re.IGNORECASE)
_GROUPED, _PADDED = re.compile(GROUPED_BY_POINTS), re.compile(r"0\d")


def parse_plain_numbers(column: Column) -> Parsed | None:
    """The quick way, for cells that are all written as a program would, or are missing."""
    cells = column.cells
    values = try_cast(cells, pa.float64())
    if values is None:
        cells = pc.ascii_trim_whitespace(cells)
        cells = null_where(cells, pc.is_in(cells, strings([*_MARKS, *column.options.missing])))
        values = try_cast(cells, pa.float64())
    if values is None or values.null_count == len(values):
        return None
    head = [cell for cell in cells.slice(0, 64).to_pylist() if cell]
    if not any("." in cell and not _GROUPED.fullmatch(cell) for cell in head):
        has_point = pc.match_substring(cells, ".")
        if not count(has_point):
            return column.as_text() if _is_code(column, cells, values) else Parsed("number", {"": values})
        if pc.all(matches(cells.filter(has_point), GROUPED_BY_POINTS)).as_py():
            thousands = pc.round(pc.multiply(values, constant(1000, pa.float64())))
            return Parsed("number", {".": values, ",": pc.if_else(has_point, thousands, values)})
    if column.kind is None and any(map(_PADDED.match, head)):  # As in the diagnosis 008.45.
        raise _refuse_codes(column, matches(cells, r"0\d.*"), "has a leading zero")
    return Parsed("number", {".": values})


def parse_numbers(column: Column) -> Parsed | None:
    """Numbers as people write them. None for a text column; an error for anything in between."""
    if column.kind is None and not count(pc.match_substring_regex(column.values, r"^\W*\w{0,3}\W*\d")):
        return None
    cells = _remove_units_and_signs(column.values, column.options.units)
    readings = {mark: _read(cells, mark) for mark in ".,"}
    best = min(readings.values(), key=lambda values: values.null_count)
    odd = column.unread(best)
    if count(odd):
        _check_odd_cells(column, best, odd, pc.coalesce(*readings.values()))
        return None
    if _is_code(column, column.expand(cells), column.expand(best)):
        return None
    if readings["."].equals(readings[","]):
        return Parsed("number", {"": column.expand(best)})
    whole = {mark: values for mark, values in readings.items() if values.null_count == best.null_count}
    return Parsed("number", {mark: column.expand(values) for mark, values in whole.items()})


def _remove_units_and_signs(cells: Cells, units: Sequence[str]) -> Cells:
    if units:
        unit = "|".join(re.escape(unit.strip()) for unit in sorted(units, key=len, reverse=True))
        cells = pc.replace_substring_regex(cells, rf"^([-(]?)(?:{unit}) *", r"\1")
        cells = pc.replace_substring_regex(cells, rf" *(?:{unit})(\)?)$", r"\1")
    if count(pc.match_substring_regex(cells, "[\u2212\u2013(]|-$")):
        cells = pc.replace_substring_regex(cells, r"^(?:[\x{2212}\x{2013}](.*)|\((.*)\)|(.*)-)$", r"-\1\2\3")
    return cells


def _read(cells: Cells, mark: str) -> Cells:
    """The cells that are numbers with `mark` as the decimal mark; null for the others."""
    group = f"[{',' if mark == '.' else '.'} '\u2019]"
    whole = rf"\d+|[1-9]\d{{0,2}}({group}\d{{3}})+"
    if mark == ".":
        whole += r"|[1-9]\d?(,\d\d)+,\d{3}"  # India groups digits as 12,34,567.
    is_number = matches(cells, rf"[-+]?((({whole})([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf|infinity)")
    cells = null_where(cells, pc.invert(is_number))
    if count(pc.match_substring_regex(cells, group)):
        cells = pc.replace_substring_regex(cells, group, "")
    return pc.replace_substring(cells, mark, ".").cast(pa.float64())


def _are_whole(values: Cells) -> bool:
    return pc.all(pc.equal(pc.floor(values), values), min_count=0).as_py()


def _is_code(column: Column, cells: Cells, values: Cells) -> bool:
    """Whether whole numbers are identifiers that a float would damage: padded with zeros, or too long."""
    if column.is_declared:
        return False
    padded = cells.filter(pc.starts_with(cells, "0"))
    pattern = r"0\d+"
    is_padded = len(padded) and count(matches(padded, pattern))
    if not is_padded:
        pattern = r"-?\d{16,}"
        if not is_too_long(values) or not count(matches(cells, pattern)):
            return False
    if not pc.all(matches(cells, r"-?\d+")).as_py():
        return False
    suspects = matches(cells, pattern)
    shortest, shortest_suspect = (
        pc.min(pc.binary_length(c)).as_py() for c in (cells, cells.filter(suspects))
    )
    if column.kind is None and (shortest == shortest_suspect or not is_padded):
        return True
    problem = "has a leading zero" if is_padded else "has too many digits for a number"
    raise _refuse_codes(column, suspects, problem)


def _refuse_codes(column: Column, suspects: Cells, problem: str) -> TableError:
    fixes = column.type_fix("text"), column.type_fix("number")
    return column.refuse(first(suspects), f"{problem}, so this may be a column of codes", *fixes)


def is_too_long(values: Cells) -> bool:
    return any(abs(end or 0) >= _LARGEST_EXACT for end in pc.min_max(values).as_py().values())


def _check_odd_cells(column: Column, numbers: pa.Array, odd: pa.Array, either_way: pa.Array) -> None:
    """Return if the column is text. Raise if it is numbers, of which the `odd` levels cannot be read."""
    n_odd, n_numbers = count(odd), len(numbers) - numbers.null_count
    odd_levels = column.values.filter(odd)
    n_rows = count(column.expand(column.values.is_valid()))
    n_odd_rows = count(column.expand(odd))
    units = _find_units(odd_levels)
    if column.kind is None:
        whole, n_levels = _are_whole(numbers), n_odd + n_numbers
        if whole and n_levels <= _FEW_LEVELS and pc.all(matches(odd_levels, _BOUND)).as_py():
            return  # Ranks such as 0, 1, 2, 3+.
        # Several suffixes on a few values are more often labels, such as 1A and 2B, than units.
        is_spaced = count(pc.match_substring(odd_levels, " ")) == n_odd
        is_measured = bool(units) and n_levels > (2 if len(units) == 1 or is_spaced else _FEW_LEVELS)
        is_common = n_odd_rows >= max(2, 0.05 * n_rows) and n_rows >= 2 * n_levels
        are_levels = whole and n_levels <= _FEW_LEVELS and is_common  # Such as 1, 2, other.
        has_words = n_odd > n_numbers or (n_odd == n_numbers and whole)
        are_identifiers = whole and n_odd >= max(5, 0.05 * n_levels)  # Tickets such as 17599 and PC 17599.
        mixes_marks = not count(column.unread(either_way)) and not whole
        if (are_levels or has_words or are_identifiers) and not (is_measured or mixes_marks):
            return
    if _MULTIPLIERS.intersection(units) and (n_numbers or len(units) > 1):
        raise column.refuse_levels(odd, "is a number with a multiplier, and must be written out")
    if units:
        raise column.refuse_levels(odd, "is a number with a unit", ("units", units))
    if not count(column.unread(either_way)):
        raise column.refuse_levels(odd, "has another decimal mark than the rest of its column")
    raise column.refuse_levels(odd, "is not a number")


def _find_units(cells: pa.Array) -> list[str]:
    """The units, if nearly all cells are numbers with one of a few."""
    parts = pc.extract_regex(cells.slice(0, 1000), _WITH_UNIT).to_pylist()
    with_unit = [part for part in parts if part and any(part.values())]
    units = sorted({unit.strip() for part in with_unit for unit in part.values() if unit})
    return units if len(with_unit) >= 0.9 * len(parts) and len(units) <= 3 else []


def remove_missing(values: Cells, missing: Sequence[str]) -> Cells:
    """Make NaN null, and the numbers in `missing` however they are spelled: -200 stands for -200,0 too."""
    values = null_where(values, pc.is_nan(values))
    codes = [code.replace(",", ".") for code in map(str.strip, missing) if _NUMERIC_CODE.fullmatch(code)]
    return null_where(values, pc.is_in(values, strings(codes).cast(pa.float64()))) if codes else values


def check_finite(column: Column, values: Cells) -> None:
    if (index := first(is_infinite := pc.is_inf(values))) is not None:
        spellings = list(map(str, pc.unique(values.filter(is_infinite)).to_pylist()))
        raise column.refuse(index, "is not a finite number", ("missing", spellings))


def check_placeholder(column: Column, values: Cells) -> None:
    """Refuse a repeated round number far below all others, as instruments write for "no reading"."""
    lowest = pc.min(values).as_py()
    spelling = f"{lowest or 0:.15g}"
    if not re.fullmatch(r"-(9{2,}(\.9+)?|[1-9]0{2,})", spelling):
        return
    is_lowest = pc.equal(values, constant(spelling, pa.float64()))
    others = values.filter(pc.invert(is_lowest))
    if count(is_lowest) > 1 and len(others) and pc.min(others).as_py() > lowest / 4:
        problem = f"fills {count(is_lowest)} cells, far below the other values, so it may stand for missing"
        raise column.refuse(first(is_lowest), problem, ("missing", [spelling]), column.type_fix("number"))
