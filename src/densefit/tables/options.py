"""The options that settle how a file is read, and the error that names them."""

import codecs
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

KINDS = ("number", "text", "date", "duration", "boolean")
_CHOICES = {
    "header": (True, False),
    "decimal": (".", ","),
    "date_order": ("dmy", "mdy", "ymd"),
    "totals": ("drop", "keep"),
}
# An option that holds a list is a repeatable flag, named in the singular.
_FLAGS = {"types": "type", "units": "unit", "columns": "column", "drop_rows": "drop-row"}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """How to read a table. `dataclasses.asdict` gives JSON that `ReadOptions(**...)` takes back.

    Attributes:
        columns: Read only these columns, in this order.
        types: "number", "text", "date", "duration" or "boolean" for some columns; the rest are inferred.
        header: Whether a row names the columns. Without one they are `column1`, `column2` and so on.
        skip: How many non-blank rows lie above the header.
        drop_rows: Data rows to leave out of each file, counted from 1.
        pad_rows: Read the cells that a short row lacks as missing.
        totals: "drop" or "keep" rows that look like totals.
        missing: Further spellings of a missing value, in any column.
        units: Units or currency signs to remove from numbers. Nothing is converted.
        decimal: "." or ",", for numbers such as 1,234 that could have either.
        date_order: "dmy", "mdy" or "ymd", for dates such as 01/02/03.
        date_format: A `strptime` pattern, or "serial" for a spreadsheet's day numbers.
        separator: The character between the cells of a text file.
        encoding: The encoding of a text file, as Python names it.
        sheet: The name of a workbook's sheet.
    """

    columns: Sequence[str] | None = None
    types: Mapping[str, str] = field(default_factory=dict)
    header: bool | None = None
    skip: int | None = None
    drop_rows: Sequence[int] = ()
    pad_rows: bool = False
    totals: str | None = None
    missing: Sequence[str] = ()
    units: Sequence[str] = ()
    decimal: str | None = None
    date_order: str | None = None
    date_format: str | None = None
    separator: str | None = None
    encoding: str = "utf-8"
    sheet: str | None = None

    def __post_init__(self) -> None:
        for name, item in (("columns", str), ("missing", str), ("units", str), ("drop_rows", int)):
            given = getattr(self, name)
            if given is not None or name != "columns":
                listed = [given] if isinstance(given, str | int | float) else given or ()
                object.__setattr__(self, name, tuple(dict.fromkeys(map(item, listed))))
        object.__setattr__(self, "types", dict(self.types or {}))
        if self.separator == r"\t":  # A shell makes a real tab hard to type.
            object.__setattr__(self, "separator", "\t")
        for name, choices in _CHOICES.items():
            if getattr(self, name) not in (None, *choices):
                raise ValueError(f"{name} must be one of {choices}, got {getattr(self, name)!r}.")
        for column, kind in self.types.items():
            if kind not in KINDS:
                raise ValueError(f"The type of column {column!r} must be one of {KINDS}, got {kind!r}.")
        if self.columns == ():
            raise ValueError("columns must name at least one column, got none.")
        if self.separator is not None and (len(self.separator) != 1 or self.separator in '"\r\n'):
            raise ValueError(f"separator must be one character, such as ';', got {self.separator!r}.")
        if (self.skip or 0) < 0 or min(self.drop_rows, default=1) < 1:
            raise ValueError(f"skip counts from 0 and drop_rows from 1, got {self.skip}, {self.drop_rows}.")
        try:
            codecs.lookup(self.encoding)
        except LookupError:
            raise ValueError(f"encoding must be a name such as 'cp1252', got {self.encoding!r}.") from None


class TableError(ValueError):
    """A file that is faulty or ambiguous.

    `problem` says what and where. `fixes` lists alternatives, as (option, value) pairs, each of which
    settles it. A list or a mapping adds to what the option already holds.
    """

    def __init__(self, problem: str, *fixes: tuple[str, Any]) -> None:
        super().__init__(problem, *fixes)
        self.problem = problem
        self.fixes = fixes

    def __str__(self) -> str:
        return self._message([f"{option}={value!r}" for option, value in self.fixes])

    def for_command_line(self) -> str:
        """The same message, with each option spelled as a flag."""
        return self._message([_spell_flag(option, value) for option, value in self.fixes])

    def _message(self, fixes: list[str]) -> str:
        return f"{self.problem}. Use {' or '.join(fixes)}." if fixes else f"{self.problem}."


def _spell_flag(option: str, value: Any) -> str:
    flag = _FLAGS.get(option, option.replace("_", "-"))
    if isinstance(value, bool):
        return f"--{flag}" if value else f"--no-{flag}"
    if isinstance(value, dict):
        value = [f"{column}={kind}" for column, kind in value.items()]
    items = value if isinstance(value, list) else [value]
    return " ".join(f"--{flag} {shlex.quote(str(item))}" for item in items)
