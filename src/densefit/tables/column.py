"""One column on its way to a type."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from densefit.tables.arrays import Cells, count, first, null_where, strings
from densefit.tables.options import ReadOptions, TableError
from densefit.tables.rows import Rows

# In lower case. In a text column all but the first are levels like any other.
MISSING_MARKS = ("", *r"na n/a n.a. #n/a <na> nan nat null none \N ? . - --".lower().split())


class Parsed(NamedTuple):
    """A column's kind, and its values under each convention that reads every cell.

    A convention is a decimal mark or an order of day and month; "" means that none matters.
    The kind is None while the column has shown no value.
    """

    kind: str | None
    readings: dict[str, Cells]


@dataclass
class Column:
    """Cells as the file holds them. Slow work is done once for each distinct value."""

    name: str
    cells: pa.ChunkedArray
    options: ReadOptions
    locate: Callable[[int], tuple[Rows, int]]  # From a position in `cells` to one in a file's rows.
    kind: str | None  # Given by the user, or inferred from earlier rows.
    is_declared: bool

    @cached_property
    def _encoded(self) -> pa.DictionaryArray:
        return self.cells.dictionary_encode().combine_chunks()

    @cached_property
    def levels(self) -> pa.Array:
        """The distinct cells, trimmed; null for blanks and for the user's `missing`."""
        return self._clean(self._encoded.dictionary)

    @cached_property
    def sample(self) -> "Column | None":
        """Cells from all over a long column whose values mostly differ; there `levels` saves nothing."""
        if len(self.cells) < 20_000:
            return None
        starts = range(0, len(self.cells), len(self.cells) // 32)
        chunks = [chunk for start in starts for chunk in self.cells.slice(start, 64).chunks]
        sample = replace(self, cells=pa.chunked_array([pa.concat_arrays(chunks)]))
        return sample if 2 * len(sample.levels) > len(sample.cells) else None

    def cleaned(self) -> Cells:
        """Each row's level."""
        if self.sample:
            return pa.chunked_array(list(map(self._clean, self.cells.chunks)))
        return self.expand(self.levels)

    def _clean(self, cells: pa.Array) -> pa.Array:
        cells = pc.utf8_trim_whitespace(cells)
        if not pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
            cells = _compose_accents(pc.replace_substring_regex(cells, "[\u00a0\u202f\u2009]", " "))
        return null_where(cells, pc.is_in(cells, strings(["", *map(str.strip, self.options.missing)])))

    @cached_property
    def values(self) -> pa.Array:
        """`levels`, with the usual marks for a missing value null too."""
        return null_where(self.levels, pc.is_in(pc.ascii_lower(self.levels), strings(MISSING_MARKS)))

    def expand(self, per_level: pa.Array) -> pa.Array:
        """From one result for each level to one for each row."""
        return per_level.take(self._encoded.indices)

    def unread(self, per_level: pa.Array) -> pa.Array:
        """Which levels hold a value but gave no result."""
        return pc.and_not(self.values.is_valid(), per_level.is_valid())

    def refuse(self, index: int | None, problem: str, *fixes: tuple[str, Any]) -> TableError:
        rows, position = self.locate(index or 0)
        value = str(self.cells[index or 0].as_py()).strip()[:60]
        return TableError(f"{rows.place(position)}, column {self.name!r}: {value!r} {problem}", *fixes)

    def refuse_levels(self, odd: pa.Array, problem: str, *fixes: tuple[str, Any]) -> TableError:
        """An error about the first cell among the `odd` levels, with the fixes that suit them."""
        odd_cells = self.expand(odd)
        index = first(odd_cells) or 0
        spellings = pc.unique(self.levels.filter(odd))
        are_few = len(spellings) <= 5 or (self.is_declared and 2 * count(odd_cells) < len(odd_cells))
        if len(spellings) == 1 or (not fixes and are_few):
            fixes = (*fixes, ("missing", spellings[:5].to_pylist()))
        if count(odd_cells) == 1 and index in (0, len(odd_cells) - 1) and len(odd_cells) > 1:
            rows, position = self.locate(index)  # It may be a row of units, or a footnote.
            fixes = (*fixes, ("drop_rows", [rows.numbers[position].as_py()]))
        if not self.is_declared:
            fixes = (*fixes, self.type_fix("text"))
        return self.refuse(index, problem, *fixes)

    def as_text(self) -> Parsed:
        return Parsed("text", {"": self.cleaned()})

    def type_fix(self, kind: str) -> tuple[str, Any]:
        return "types", {self.name: kind}


def _compose_accents(levels: pa.Array) -> pa.Array:
    """macOS writes an accent as a character of its own. Arrow's `utf8_normalize` does not compose."""
    from unicodedata import normalize

    apart = pc.match_substring_regex(levels, r"\p{Mn}|[\x{1160}-\x{11ff}]")
    if not pc.any(apart).as_py():
        return levels
    composed = strings(normalize("NFC", level) for level in levels.filter(apart).to_pylist())
    return pc.replace_with_mask(levels, apart, composed)
