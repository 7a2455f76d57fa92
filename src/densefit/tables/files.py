"""Find the files that make up a table, and open the text ones."""

import errno
import glob
import gzip
import os
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TextIO
from urllib.parse import unquote

from densefit.tables.options import TableError

_FORMATS = {
    **dict.fromkeys((".csv", ".tsv", ".tab"), "csv"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "json"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), "workbook"),
}


def suffix_of(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def is_table_name(path: Path) -> bool:
    return suffix_of(path) in _FORMATS


def format_of(path: Path) -> str:
    """One of "csv", "parquet", "json" and "workbook". Any unknown extension is taken for CSV."""
    return _FORMATS.get(suffix_of(path), "csv")


def find_parts(source: str | os.PathLike[str]) -> dict[Path, dict[str, str]]:
    """The files of a table in order, each with the columns that its `name=value` folders give it."""
    path = Path(source).expanduser()
    if path.is_file():
        return {path: {}}
    if path.is_dir():
        root = path
        found = [part for part in path.rglob("*") if is_table_name(part)]
    elif path.exists():
        raise TableError(f"Expected a file or a folder, but {str(path)!r} is a pipe or a device")
    else:
        root = next(parent for parent in (path, *path.parents) if not glob.has_magic(str(parent)))
        found = [Path(part) for part in glob.glob(str(path), recursive=True)]  # noqa: PTH207
    parts = {}
    for part in sorted(found, key=_natural_order):
        names = part.relative_to(root).parts
        # Writers leave markers, checksums and lock files beside their parts.
        if part.is_file() and not any(name.startswith((".", "_", "~$")) for name in names):
            pairs = (name.split("=", 1) for name in names[:-1] if "=" in name)
            parts[part] = {
                key: unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "") for key, value in pairs
            }
    if not parts:
        raise FileNotFoundError(errno.ENOENT, "Found no table file", str(source))
    return parts


def _natural_order(path: Path) -> tuple[list[str], Path]:
    """Sort part-2 before part-10."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(20), name) for name in path.parts], path


def is_utf8(encoding: str) -> bool:
    return encoding.lower().replace("-", "") == "utf8"


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[TextIO]:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    try:
        with opener(path, "rt", encoding="utf-8-sig" if is_utf8(encoding) else encoding) as text:
            yield text
    except UnicodeError:
        raise wrong_encoding(path, encoding) from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise TableError(f"{path.name} is not a whole gzip file: {error}") from None


def wrong_encoding(path: Path, encoding: str) -> TableError:
    others = [("encoding", other) for other in ("utf-8", "cp1252", "utf-16") if other != encoding]
    return TableError(f"{path.name} is not text in the encoding {encoding}", *others)


@contextmanager
def plain_copy(path: Path, encoding: str) -> Iterator[Path]:
    """A temporary copy in UTF-8, with one kind of line end and no byte-order mark, as DuckDB needs."""
    with TemporaryDirectory(prefix="densefit-") as folder:
        copy = Path(folder, "copy")
        with open_text(path, encoding) as text, copy.open("w", encoding="utf-8", newline="\n") as target:
            shutil.copyfileobj(text, target)
        yield copy
