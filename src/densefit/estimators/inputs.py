"""Targets and other per-row arguments as users pass them."""

from typing import Any

import numpy as np

from densefit import limits
from densefit.columns import raw_column
from densefit.network.dataset import as_array


def target_columns(y: Any, name: str = "y", known: list[str] | None = None) -> tuple[np.ndarray, list[str]]:
    """The values, with one or two dimensions as given, and a name for each column.

    Given the `known` names of a model's targets, columns with those names are put in that order.
    """
    if y is None:
        raise ValueError(f"fitting requires {name} to be passed, but the target y is None")
    if isinstance(y, str):
        raise ValueError(
            f"{name} takes values, not a name: pass table[{y!r}], and leave that column out of X"
        )
    labels = None
    if len(getattr(y, "shape", ())) == 2:
        labels = getattr(y, "column_names", getattr(y, "columns", None))
        limits.TARGETS.check(y.shape[1])
        limits.PREDICTED_VALUES.check(y.shape[0] * y.shape[1])
    values = as_array(name, y.toarray() if hasattr(y, "toarray") else y)
    if values.ndim not in (1, 2) or not values.size:
        raise ValueError(
            f"{name} must be one or more columns with a value for each row, got shape {values.shape}"
        )
    names = None if labels is None else [str(label) for label in labels]
    if known is not None:
        if (n_columns := values.size // len(values)) != len(known):
            raise ValueError(f"{name} must have {len(known)} column(s), as at fit; got {n_columns}")
        if names and names != known and sorted(names) == sorted(known):
            values = values[:, list(map(names.index, known))]
        return values, known
    if names:
        return values, names
    if values.ndim == 1 or values.shape[1] == 1:
        return values, [str(getattr(y, "name", None) or "y")]
    return values, [f"y{column}" for column in range(values.shape[1])]


def by_name_or_value(values: Any, X: Any) -> Any:
    """A per-row argument holds a value for each row, or names a column of X."""
    return raw_column(X, values) if isinstance(values, str) else values


def group_numbers(groups: Any, n_rows: int) -> np.ndarray:
    values = np.asarray(groups)
    if values.shape != (n_rows,):
        raise ValueError(f"groups must have shape ({n_rows},), got {values.shape}")
    return np.unique(values.astype(str) if values.dtype == object else values, return_inverse=True)[1]
