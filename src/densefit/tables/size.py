"""Estimate a file's size in memory without reading it."""

import re
import zipfile
import zlib
from pathlib import Path

from densefit.tables.files import format_of
from densefit.tables.options import ReadOptions
from densefit.tables.records import open_parquet

_SAMPLE_BYTES = 1 << 20
_XML_BYTES_PER_CELL = 35


def estimate_bytes(path: Path, options: ReadOptions) -> int:
    """A number takes 8 bytes, and text its length and 4 more."""
    match format_of(path):
        case "parquet":
            return _estimate_parquet(path)
        case "workbook":
            return _estimate_workbook(path)
    with path.open("rb") as file:
        sample = file.read(_SAMPLE_BYTES)
    sampled = len(sample)
    if path.suffix.lower() == ".gz":
        inflater = zlib.decompressobj(wbits=31)
        try:
            sample = inflater.decompress(sample, _SAMPLE_BYTES)
        except zlib.error:
            return 0  # Reading it names the fault.
        sampled -= len(inflater.unconsumed_tail) + len(inflater.unused_data)
    scale = path.stat().st_size / max(sampled, 1)
    text = sample.decode(options.encoding, "ignore")
    if format_of(path) == "json":
        text = re.sub(r'"[^"]*" ?: ?', "", text)
    n_lines = max(len(text.splitlines()), 1)
    n_cells = n_lines + max(map(text.count, options.separator or "\t;,|"))
    n_letters = len(re.sub(r'[-\d.,;\t\r\n"]+', "", text))
    return round((8 * n_cells + n_letters) * scale)


def _estimate_parquet(path: Path) -> int:
    with open_parquet(path) as file:
        n_rows = file.metadata.num_rows
        # Dictionary encoding hides how long text is, so look at a few rows.
        sample = next(file.iter_batches(256), None)
    if not sample:
        return 0
    return round(n_rows * sum(max(8, cells.nbytes / len(sample)) for cells in sample.columns))


def _estimate_workbook(path: Path) -> int:
    size = path.stat().st_size
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    return 8 * size // _XML_BYTES_PER_CELL
