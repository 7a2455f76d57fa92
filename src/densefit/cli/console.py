"""Results go to stdout, and remarks to stderr."""

import sys

from densefit.tables.options import TableError
from densefit.wording import printable

_FLAGS_FOR_ARGUMENTS = {
    "name the column in categorical=": "use --type COLUMN=text",
    "X_val and y_val": "--validation",
    "ordered=True (--ordered)": "--ordered",
    "sample_weight": "the weight",
}


def show(*lines: str) -> None:
    print(*map(printable, lines), sep="\n", flush=True)


def remark(line: str) -> None:
    print(printable(line), file=sys.stderr, flush=True)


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
