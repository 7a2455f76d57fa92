"""An estimator's constructor arguments as JSON values, so that a loaded model reports them."""

import dataclasses
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np

from densefit.activations import ACTIVATIONS
from densefit.estimators.recipe import Recipe
from densefit.model import Model


def to_notes(value: Any) -> Any:
    """Mappings keep keys of any type. A function or another object is kept as its name."""
    if isinstance(value, Recipe):
        return {
            "recipe": {
                field.name: to_notes(getattr(value, field.name)) for field in dataclasses.fields(value)
            }
        }
    if isinstance(value, Mapping):
        return {"pairs": [[to_notes(key), to_notes(item)] for key, item in value.items()]}
    if isinstance(value, tuple):
        return {"tuple": list(map(to_notes, value))}
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, type | np.dtype) or not hasattr(value, "__iter__"):
        return getattr(value, "__name__", None) or str(value)
    return list(map(to_notes, value))


def recipes_from_notes(value: Any, model: Model) -> Any:
    """As `from_notes`, with the members' activations in place of the names that those were kept as."""
    objects = {}
    for recipe, member in zip(from_notes(model.notes["recipes"]), model.members, strict=True):
        names = recipe.activation if isinstance(recipe.activation, list | tuple) else [recipe.activation]
        for name, activation in zip(names, member.architecture.activations, strict=False):
            if isinstance(name, str) and activation != ACTIVATIONS.get(name):
                objects[name] = activation
    return from_notes(value, objects)


def from_notes(value: Any, objects: Mapping[str, Any] | None = None) -> Any:
    match value:
        case {"recipe": dict(fields)}:
            return Recipe(**{name: from_notes(item, objects) for name, item in fields.items()})
        case {"pairs": list(pairs)}:
            return {from_notes(key): from_notes(item, objects) for key, item in pairs}
        case {"tuple": list(items)}:
            return tuple(from_notes(items, objects))
        case list(items):
            return [from_notes(item, objects) for item in items]
        case str() if objects:
            return objects.get(value, value)
        case np.ndarray():
            raise ValueError("a setting cannot be an array")
        case int() if abs(value) > sys.float_info.max:
            raise ValueError("a setting is too large a number")
    return value
