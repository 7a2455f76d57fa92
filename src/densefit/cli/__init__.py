"""The `densefit` command. Each subcommand imports its libraries when it runs, so that `--help` is quick."""

import io
import sys
import warnings
from collections.abc import Sequence

import typer

from densefit.cli.commands import invoke
from densefit.cli.console import describe_error, remark


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status: 1 for bad input, and 2 for a misuse of the options."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: remark(f"Warning: {message}")
        try:
            return invoke(words or ["--help"])
        except typer.TyperException as error:
            remark(f"Error: {' '.join(error.format_message().split())}")
            return error.exit_code
        except (ValueError, TypeError, OSError, ArithmeticError, MemoryError, ImportError) as error:
            remark(f"Error: {describe_error(error)}")
            return 1
