"""Find the columns that a user names among those of a table."""

from collections.abc import Iterable, Mapping

from densefit.names import find_name, match_names
from densefit.tables import TableReader


class Header:
    def __init__(self, reader: TableReader) -> None:
        self.file_name = reader.files[0].name
        self.names = reader.names
        self.unnamed = reader.unnamed
        self.is_made_up = reader.options.header is False
        self._all = [*self.names, *self.unnamed]

    def has(self, name: str) -> bool:
        return find_name(name, self._all) is not None

    def match(self, wanted: list[str], other_than: Iterable[str] = ()) -> list[str]:
        """The file's own spelling of each name."""
        taken = set(other_than) - set(wanted)
        available = [name for name in self._all if name not in taken]
        try:
            return [available[position] for position in match_names(wanted, available)]
        except ValueError as error:
            hint = f" Without a header, they are column1 to column{len(self.names)}." * self.is_made_up
            raise ValueError(f"{self.file_name}: {error}{hint}") from None

    def one(self, name: str | None) -> str | None:
        return None if name is None else self.match([name])[0]

    def several(self, given: Iterable[str] | None) -> list[str]:
        """For a repeatable flag. `a,b` names two columns, unless a column is so named."""
        names = [
            part
            for name in given or ()
            for part in ([name] if "," not in name or self.has(name) else name.split(","))
        ]
        return list(dict.fromkeys(self.match([name])[0] for name in names))

    def respelled(self, types: Mapping[str, str]) -> dict[str, str]:
        return dict(zip(self.match(list(types)), types.values(), strict=True))
