"""Write CSV in which text stays text when a spreadsheet opens it."""

from collections.abc import Iterable
from typing import BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from densefit.tables.arrays import Cells, constant, matches, null_where, strings

_SLICE_CELLS = 500_000
# Where the list separator is a semicolon or a tab, a spreadsheet starts a new cell after one, quoted or not.
_FORMULA_START = r'(^|[;\t\r\n])([ \f\v"]*[-=+@\x{ff1d}\x{ff0b}\x{ff0d}\x{ff20}])'
_NUMBER = r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|[-+]"


def write_csv(batches: pa.Table | Iterable[pa.Table | pa.RecordBatch], file: BinaryIO) -> None:
    """Write a table, or batches with one schema, to a binary stream as UTF-8.

    Text that a spreadsheet would run as a formula gets an apostrophe in front. Numbers are unchanged,
    also those held as text, such as the label "-1". Missing values and NaN are empty cells.
    """
    names = None
    for batch in [batches] if isinstance(batches, pa.Table | pa.RecordBatch) else batches:
        if names is None:
            names = batch.schema.names
            file.write(",".join(_spell(strings(names)).to_pylist()).encode() + b"\n")
        elif batch.schema.names != names:
            raise ValueError(f"Every batch must have the columns {names}, got {batch.schema.names}.")
        step = max(_SLICE_CELLS // max(len(names), 1), 1024)
        for start in range(0, len(batch), step):
            _write_rows([_spell(cells) for cells in batch.slice(start, step).columns], file)


def _write_rows(columns: list[Cells], file: BinaryIO) -> None:
    # A lone empty cell would make a blank line, which readers skip.
    blank = '""' if len(columns) == 1 else ""
    lines = pc.binary_join_element_wise(
        *columns, constant(","), null_handling="replace", null_replacement=blank
    )
    lines = pc.binary_join_element_wise(lines, constant(""), constant("\n"))
    for chunk in lines.chunks if isinstance(lines, pa.ChunkedArray) else [lines]:
        if len(chunk):
            file.write(memoryview(chunk.buffers()[2])[: pc.sum(pc.binary_length(chunk)).as_py()])


def _spell(cells: Cells) -> Cells:
    """The cells as they stand in the file."""
    stored = cells.type
    if pa.types.is_floating(stored):
        return null_where(cells, pc.is_nan(cells)).cast(pa.string())
    if pa.types.is_timestamp(stored):
        return pc.replace_substring_regex(cells.cast(pa.string()), r"\.0+(Z?)$", r"\1")
    if pa.types.is_duration(stored):
        return _spell_durations(cells)
    text = cells.cast(pa.string())
    if pa.types.is_primitive(stored) or pa.types.is_decimal(stored):
        return text
    if pc.any(pc.match_substring_regex(text, _FORMULA_START)).as_py():
        text = pc.if_else(
            matches(text, _NUMBER), text, pc.replace_substring_regex(text, _FORMULA_START, r"\1'\2")
        )
    needs_quotes = pc.match_substring_regex(text, r'^$|[",;\t\r\n]')
    if not pc.any(needs_quotes).as_py():
        return text
    quote = constant('"')
    quoted = pc.binary_join_element_wise(quote, pc.replace_substring(text, '"', '""'), quote, constant(""))
    return pc.if_else(needs_quotes, quoted, text)


def _spell_durations(cells: Cells) -> Cells:
    """As hours:minutes:seconds, which spreadsheets and `read_table` take back."""
    signed = cells.cast(pa.duration("us"), safe=False).cast(pa.int64())
    length, hour = pc.abs(signed), constant(3_600_000_000, pa.int64())
    hours = pc.divide(length, hour)
    clock = pc.subtract(length, pc.multiply(hours, hour)).cast(pa.time64("us")).cast(pa.string())
    minutes = pc.replace_substring_regex(pc.utf8_slice_codeunits(clock, 2), r"\.0+$", "")
    sign = pc.if_else(pc.equal(signed, length), constant(""), constant("-"))
    return pc.binary_join_element_wise(sign, hours.cast(pa.string()), minutes, constant(""))
