"""Match column names: an exact match wins, and a loose one counts only when it is unique."""

from collections import Counter, defaultdict
from collections.abc import Sequence


def loosen(name: str) -> str:
    """Return `name` without letter case or stray spaces."""
    return " ".join(name.split()).casefold()


def find_name(name: str, available: Sequence[str]) -> int | None:
    """Return the position of `name` in `available`, or None unless exactly one column matches."""
    (candidates,) = _candidates([name], available)
    return candidates[0] if len(candidates) == 1 else None


def match_names(wanted: Sequence[str], available: Sequence[str]) -> list[int]:
    """Return the position in `available` of each name in `wanted`.

    Raises ValueError for a name that is absent or ambiguous.
    """
    found = _candidates(wanted, available)
    by_name = dict(zip(wanted, found, strict=True))
    claims = Counter(candidates[0] for candidates in by_name.values() if candidates)
    for name, candidates in by_name.items():
        if not candidates:
            raise ValueError(_describe_absence(name, available))
        if len(candidates) > 1:
            spellings = ", ".join(repr(available[position]) for position in candidates[:3])
            raise ValueError(f"Column {name!r} is ambiguous: it matches {spellings}. Rename all but one.")
        if claims[candidates[0]] > 1:
            raise ValueError(
                f"Column {name!r} is missing; the nearest name, {available[candidates[0]]!r}, "
                "could also stand for another column."
            )
    return [candidates[0] for candidates in found]


def _candidates(wanted: Sequence[str], available: Sequence[str]) -> list[list[int]]:
    """For each wanted name, its exact matches, or else its loose matches among unclaimed columns."""
    exact: dict[str, list[int]] = defaultdict(list)
    for position, name in enumerate(available):
        exact[name].append(position)
    loose: dict[str, list[int]] = defaultdict(list)
    claimed = set(wanted)
    if not claimed <= exact.keys():
        for position, name in enumerate(available):
            if name not in claimed:
                loose[loosen(name)].append(position)
    return [exact.get(name) or loose[loosen(name)] for name in wanted]


def _describe_absence(name: str, available: Sequence[str]) -> str:
    from difflib import get_close_matches

    spellings = {loosen(other): other for other in available}
    nearest = get_close_matches(loosen(name), spellings, n=1, cutoff=0.0)
    if not nearest:
        return f"Column {name!r} is missing; the table has no columns."
    return f"Column {name!r} is missing; the nearest name is {spellings[nearest[0]]!r}."
