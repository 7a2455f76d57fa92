"""Checks of numeric arguments."""

import math

import numpy as np


def check_range(name: str, value: float, low: float = 0.0, below: float = math.inf) -> None:
    if not isinstance(value, int | float | np.number) or not low <= value < below:
        limit = f" and below {below:g}" if below < math.inf else ""
        raise ValueError(f"{name} must be a number, at least {low:g}{limit}; got {value!r}")


def check_count(name: str, value: object, low: int = 1) -> None:
    if isinstance(value, bool) or not isinstance(value, int | np.integer) or value < low:
        raise ValueError(f"{name} must be a whole number, at least {low}; got {value!r}")
