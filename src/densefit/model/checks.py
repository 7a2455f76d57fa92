"""Checks on the parts of a model file, which is untrusted."""

from typing import Any

import numpy as np


def checked_array(what: str, values: Any, shape: tuple[int | None, ...], kind: str = "f") -> np.ndarray:
    """`values`, if they are finite, of that NumPy kind, and of that shape. `None` stands for any length."""
    if (
        not isinstance(values, np.ndarray)
        or values.dtype.kind != kind
        or values.ndim != len(shape)
        or any(expected not in (None, found) for expected, found in zip(shape, values.shape, strict=True))
        or not np.isfinite(values).all()
    ):
        raise ValueError(f"{what} must be an array of finite numbers with shape {shape}")
    return values


def require(condition: Any, problem: str) -> None:
    if not np.all(condition):
        raise ValueError(problem)


def is_list_of(values: Any, *kinds: type) -> bool:
    return isinstance(values, list) and all(type(value) in kinds for value in values)


def check_notes(notes: Any, n_members: int, n_outputs: int) -> None:
    """The notes that estimators, reports and the command line read back must have the form they expect."""
    require(isinstance(notes["settings"], dict), "the settings must be a dict")
    recipes, constant = notes["recipes"], notes["constant"]
    require(is_list_of(recipes, dict) and len(recipes) == n_members, "each member needs a recipe")
    require([isinstance(recipe["recipe"], dict) for recipe in recipes], "a recipe must be a dict")
    require(is_list_of(constant, float) and len(constant) == n_outputs, "each output needs a constant")
    require(type(notes["n_rows"]) is int and notes["n_rows"] >= 0, "the number of rows must be a count")
    require(is_list_of(notes.get("kept_epochs", []), int), "the kept epochs must be counts")
