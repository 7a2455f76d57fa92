"""Results go to stdout, and remarks to stderr."""

import re
import sys
from collections.abc import Sequence

from densefit.tables.options import TableError

# Names come from files, and a terminal would obey these characters.
_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
_WIDEST_PADDING = 40
_FLAGS_FOR_ARGUMENTS = {
    "name the column in categorical=": "use --type COLUMN=text",
    "X_val and y_val": "--validation",
    "ordered=True (--ordered)": "--ordered",
    "sample_weight": "the weight",
}


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def show(*lines: str) -> None:
    print(*map(printable, lines), sep="\n", flush=True)


def remark(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "es" if noun.endswith("s") else "s")


def listed(items: Sequence[str], most: int = 5) -> str:
    return ", ".join(items[:most]) + (f" and {len(items) - most:,} more" if len(items) > most else "")


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Indented lines, with the cells in columns."""
    cells = [list(map(printable, row)) for row in rows]
    widths = [min(max(map(len, column)), _WIDEST_PADDING) for column in zip(*cells, strict=True)]
    return ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]


def describe_error(error: Exception) -> str:
    """One line, in terms of flags and not of Python's arguments."""
    if isinstance(error, TableError):
        return error.for_command_line()
    if isinstance(error, MemoryError):
        return "Out of memory. To fit a table that is larger than memory, use --stream."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    return with_flags(" ".join(str(error).splitlines()))


def with_flags(message: str) -> str:
    for argument, flag in _FLAGS_FOR_ARGUMENTS.items():
        message = message.replace(argument, flag)
    return message
