"""Scores and columns, as text and as JSON."""

import json
import math
from typing import Any

from densefit.cli.console import with_flags
from densefit.cli.saved import Saved
from densefit.model.scores import Scores
from densefit.wording import aligned

_ROLES = {
    "target": "the target",
    "dropped": "not used: dropped",
    "unnamed": "not used: it has no name",
    "weight": "row weights",
    "exposure": "the exposure",
    "groups": "groups of rows that are held out together",
    "censored": "marks censored targets",
}


def column_uses(saved: Saved) -> dict[str, str]:
    """How each column was used, in the training file's order."""
    model = saved.model
    described = {column.name: column.description for column in model.encoder.columns}
    roles = saved.file_columns or dict.fromkeys(described, "feature")
    roles |= dict.fromkeys(model.target.names, "target")
    if saved.exposure is not None and roles.get(saved.exposure, "feature") == "feature":
        roles[saved.exposure] = "exposure"
    uses = {
        name: ", ".join(_ROLES.get(role) or described.get(name, role) for role in played.split(", "))
        for name, played in roles.items()
    }
    booleans = saved.reading.types if saved.reading else {}
    # Whatever the notes say, a column that the model reads is shown as used.
    return uses | {
        column.name: "true or false" if column.name in booleans else column.description
        for column in model.encoder.columns
        if column.used
    }


def column_lines(saved: Saved) -> list[str]:
    return ["Columns", *aligned(list(column_uses(saved).items()))]


def score_lines(saved: Saved, scores: dict[str, Any]) -> list[str]:
    """`scores` has the fields of `Scores`; without a source they are for a table of the user's."""
    *lines, last = Scores(**{"source": "given", **scores}).lines(
        "constant baseline" if saved.exposure is None else "constant rate baseline"
    )
    return [*lines, with_flags(last) if scores.get("caution") else last]


def as_json(facts: dict[str, Any]) -> list[str]:
    """JSON has no infinity or NaN, so those become null."""

    def finite(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: finite(item) for key, item in value.items()}
        return None if isinstance(value, float) and not math.isfinite(value) else value

    return json.dumps(finite(facts), indent=2).splitlines()
