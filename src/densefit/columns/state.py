"""Column records to and from JSON values. What comes back is untrusted, so every field is checked."""

import sys
from typing import Any

from densefit.columns.dates import CALENDAR
from densefit.columns.levels import MAX_CODE, Levels
from densefit.columns.records import READERS, UNUSED_KINDS, Column
from densefit.columns.scaling import Scaling


def column_to_state(column: Column) -> dict[str, Any]:
    state: dict[str, Any] = {"name": column.name, "kind": column.kind, "description": column.description}
    if column.levels is not None:
        state |= {"levels": list(column.levels.names), "pooled": list(column.levels.pooled)}
    if column.scalings:
        state["scalings"] = [scaling._asdict() for scaling in column.scalings]
    return state


def column_from_state(state: Any, sparse: bool) -> Column:
    name, kind, description = (field(state, key, str) for key in ("name", "kind", "description"))
    require(description.isprintable(), f"the description of {name!r} is not one line of text")
    if kind in UNUSED_KINDS:
        return Column(name, kind, description)
    require(kind == "number" or not sparse, f"the sparse column {name!r} is not a number")
    if kind == "category":
        return Column(name, kind, description, levels=_levels_from_state(name, state))
    require(kind in READERS, f"{name!r} has the unknown kind {kind!r:.40}")
    scalings = tuple(_scaling_from_state(name, item, sparse) for item in field(state, "scalings", list))
    parts = [scaling.part for scaling in scalings]
    calendar = [part for part in CALENDAR if part in parts and kind == "date"]
    require(parts == ["value", *calendar], f"{name!r} has the wrong parts for a {kind}")
    return Column(name, kind, description, scalings)


def field(state: Any, key: str, kind: type) -> Any:
    require(isinstance(state, dict) and type(state.get(key)) is kind, f"{key!r} must be a {kind.__name__}")
    return state[key]


def require(condition: bool, problem: str) -> None:
    if not condition:
        raise ValueError(f"The saved column encoding is invalid: {problem}.")


def _levels_from_state(name: str, state: dict[str, Any]) -> Levels:
    names, pooled = field(state, "levels", list), field(state, "pooled", list)
    both = names + pooled
    require(set(map(type, both)) == {str}, f"the levels of {name!r} are not text")
    require(len(set(both)) == len(both), f"{name!r} has a level twice")
    require(1 <= len(names) <= MAX_CODE, f"{name!r} has {len(names)} levels")
    return Levels(tuple(names), tuple(pooled))


def _scaling_from_state(name: str, state: Any, sparse: bool) -> Scaling:
    scaling = Scaling(*(field(state, key, kind) for key, kind in Scaling.__annotations__.items()))
    largest = sys.float_info.max
    in_range = abs(scaling.center) <= largest and sys.float_info.min <= scaling.scale <= largest
    require(in_range and 1 <= scaling.n_distinct < 2**63, f"the scaling of {name!r} is out of range")
    require(not (sparse and (scaling.center or scaling.has_missing)), f"{name!r} is not scaled as sparse")
    return scaling
