"""Split CSV and TSV files into cells, all as text."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import pyarrow as pa

from densefit.tables.database import connect, file_arguments, literal
from densefit.tables.files import is_utf8, open_text, plain_copy, suffix_of, wrong_encoding
from densefit.tables.layout import find_rows
from densefit.tables.options import ReadOptions, TableError
from densefit.tables.rows import Rows, chunk_rows

_SEPARATORS = "\t;,|"  # On a tie the earlier wins: commas are the likelier to stand inside cells.
_QUOTED_CELL = re.compile(r'(?:^|(?<=[\t;,| ]))"(?:[^"]++|"")*+"', re.MULTILINE)
_COMMA_NUMBER = re.compile(r"-?\d+(,\d+)?")
_SPACED_NUMBERS = re.compile(r"\s*[-+.\deE]+( +[-+.\deE]+){2,}\s*")


def read_delimited(path: Path, options: ReadOptions) -> Iterator[Rows]:
    with open_text(path, options.encoding) as text:
        sample = "".join(islice(text, (options.skip or 0) + 100))
    lines = [line for line in _QUOTED_CELL.sub("q", sample).split("\n") if line.strip()]
    separator = options.separator or _choose_separator(lines[options.skip or 0 :], path)
    # One spare column catches rows that are too long, and takes a stray separator at a row's end.
    width = max((line.count(separator) for line in lines), default=0) + 2
    return find_rows(_split(path, separator, width, options.encoding), path, options, separator == ";")


def _choose_separator(lines: list[str], path: Path) -> str:
    """The separator that splits the most lines into the same number of cells."""

    def agreeing_lines(separator: str) -> int:
        counts = Counter(line.count(separator) for line in lines if separator in line)
        return max(counts.values(), default=0)

    in_first_line = [separator for separator in _SEPARATORS if lines and separator in lines[0]]
    if not in_first_line and "," in "".join(lines) and all(map(_COMMA_NUMBER.fullmatch, lines[1:])):
        return ";"  # One column, with decimal commas.
    best = max([*in_first_line, *_SEPARATORS], key=agreeing_lines)
    if best in in_first_line or 2 * agreeing_lines(best) > len(lines):
        return best
    if len(lines) > 1 and all(map(_SPACED_NUMBERS.fullmatch, lines[1:])):
        raise TableError(f"{path.name} seems to have spaces between its cells", ("separator", " "))
    return "\t" if suffix_of(path) in (".tsv", ".tab") else ","


def _split(path: Path, separator: str, width: int, encoding: str) -> Iterator[pa.Table]:
    """Yield the file's lines as `width` cells each. An empty cell is "", and one that is absent is null.

    The parser is strict, because the lenient one drops text without a word. It stops at line ends of mixed
    kinds, and in parallel at a line break inside quotes; reading then resumes in a way that allows them.
    """
    import duckdb

    columns = ", ".join(f"c{position}: 'VARCHAR'" for position in range(width))
    with ExitStack() as stack:
        source = path if is_utf8(encoding) else stack.enter_context(plain_copy(path, encoding))
        connection = stack.enter_context(connect())
        parallel, done = True, 0
        while True:
            query = f"""FROM read_csv({file_arguments(source)}, columns = {{{columns}}}, auto_detect = false,
                header = false, delim = {literal(separator)}, quote = '"', escape = '"', strict_mode = true,
                null_padding = true, nullstr = chr(1), allow_quoted_nulls = false, parallel = {parallel})
                {f"OFFSET {done}" if done else ""}"""
            try:
                for batch in connection.sql(query).arrow(chunk_rows(width)):
                    done += batch.num_rows
                    yield pa.Table.from_batches([batch])
                return
            except (duckdb.Error, OSError, pa.ArrowException) as error:
                if parallel and "parallel" in str(error).partition("Possible")[0].lower():
                    parallel = False
                elif source is path and "state machine" in str(error):
                    source = stack.enter_context(plain_copy(path, encoding))
                else:
                    raise _explain(str(error), path, encoding) from None


def _explain(message: str, path: Path, encoding: str) -> TableError:
    if "Invalid unicode" in message:
        return wrong_encoding(path, encoding)
    line = re.search(r"on Line: (\d+)", message)
    place = f"{path.name}, line {line[1]}" if line else path.name
    if "unterminated quote" in message:
        return TableError(
            f'{place}: a quote is not closed where its cell ends; write a quote in a cell as ""'
        )
    if "Expected Number of Columns" in message:
        return TableError(
            f"{place}: the row has more cells than the header; quote cells that hold separators"
        )
    return TableError(f"{place} cannot be read as CSV: {message.splitlines()[0]}")
