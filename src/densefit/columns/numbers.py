"""Read a column as numbers."""

from contextlib import suppress
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from densefit.columns.cells import Values, reads_as_gap, unsupported

TRUTH = {"true": 1.0, "false": 0.0}
_READ_BY_NUMPY = {float, int, bool, str, type(None), np.float64}


def read_numbers(values: Values) -> np.ndarray:
    """Return an array of any real dtype, with NaN for gaps. It may share the table's memory."""
    if isinstance(values, np.ndarray):
        if values.dtype.kind not in "Mm":
            return values
        if not np.isnat(values).all():
            raise ValueError(f"expected numbers, got {values.dtype}.")
        return np.full(len(values), np.nan)
    if set(map(type, values.values)) <= _READ_BY_NUMPY:
        with suppress(ValueError, OverflowError):
            return values.spread(np.array(values.values, np.float64))
    return values.spread(np.array(list(map(_read_number, values.values)), np.float64))


def is_number(value: Any) -> bool:
    # NumPy derives its durations from its integers.
    return isinstance(value, Real | Decimal | np.bool_) and not isinstance(value, np.timedelta64)


def infinity_error() -> ValueError:
    return ValueError("expected finite numbers or gaps (NaN), got infinity.")


def _read_number(value: Any) -> float:
    if isinstance(value, str | bytes) or is_number(value):
        try:
            return float(value)
        except OverflowError:
            raise infinity_error() from None
        except ValueError:
            if isinstance(value, str) and (word := value.strip().lower()) in TRUTH:
                return TRUTH[word]
    if reads_as_gap(value):
        return np.nan
    if value.__hash__ is None or isinstance(value, complex | np.complexfloating):
        raise unsupported(value)
    raise ValueError(f"expected numbers, got {value!r:.60}.")
