"""Arrays checked and laid out for the kernels. Nothing reaches raw memory without passing through here."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from densefit import limits
from densefit.engine.memory import Span, aligned_zeros
from densefit.engine.rows import flag_nonfinite
from densefit.likelihoods import Likelihood
from densefit.network.architecture import Architecture


class Form(NamedTuple):
    """What a program must know about a dataset in advance."""

    sparse: bool = False
    labels: bool = False
    weighted: bool = False
    extras: tuple[str, ...] = ()
    objective: Likelihood | None = None


@dataclass(frozen=True)
class Dataset:
    """A table with its targets, or the subset `rows` of one. Every per-row array has two dimensions."""

    X: Any
    y: np.ndarray | None = None
    labels: bool = False
    weight: np.ndarray | None = None
    mean_weight: float = 1.0
    extras: dict[str, np.ndarray] = field(default_factory=dict)
    rows: np.ndarray | None = None
    objective: Likelihood | None = None
    """A loss over the same raw outputs, to use in place of the likelihood's own."""

    def __len__(self) -> int:
        return self.X.shape[0] if self.rows is None else len(self.rows)

    @property
    def form(self) -> Form:
        sparse = not isinstance(self.X, np.ndarray)
        return Form(sparse, self.labels, self.weight is not None, tuple(self.extras), self.objective)

    def subset(self, rows: np.ndarray) -> "Dataset":
        """The same arrays, not copied, restricted to some of the table's rows."""
        if len(rows) and not 0 <= rows.min() <= rows.max() < self.X.shape[0]:
            raise IndexError("rows are outside the table")
        mean_weight = 1.0 if self.weight is None else float(self.weight[rows].mean(dtype=np.float64))
        return replace(self, rows=rows.astype(np.int32), mean_weight=mean_weight or 1.0)


def as_array(name: str, values: Any) -> np.ndarray:
    """NumPy would drop a masked array's mask, and so use the values that it hides."""
    if type(values) is not np.ndarray and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked values; fill them in, or leave their rows out")
    return np.asarray(values)


def as_numbers(name: str, values: Any, dtype: Any) -> np.ndarray:
    array = as_array(name, values)
    if array.dtype.kind not in "biufO":
        raise ValueError(f"{name} must hold real numbers, got {array.dtype}")
    if array.dtype == dtype:
        return array
    try:
        with np.errstate(over="ignore"):
            return array.astype(dtype, order="C")
    except (OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"{name} must hold real numbers: {error}") from None


def _contiguous(array: np.ndarray) -> np.ndarray:
    return array if array.flags.c_contiguous and array.flags.aligned else array.copy()


def as_features(architecture: Architecture, X: Any, name: str = "X") -> Any:
    """A contiguous array or a CSR matrix of the right width and type. Its values are not looked at."""
    sparse = hasattr(X, "tocsr")
    X = X if sparse else as_array(name, X)
    if X.ndim != 2 or X.shape[1] != architecture.sizes[0]:
        raise ValueError(f"{name} must have shape (n_rows, {architecture.sizes[0]}), got {X.shape}")
    limits.ROWS.check(X.shape[0])
    if not sparse:
        return _contiguous(X if X.dtype == architecture.dtype else as_numbers(name, X, architecture.dtype))
    if architecture.embedding:
        raise ValueError("a network with an embedding takes dense features")
    import scipy.sparse

    X = scipy.sparse.csr_array(X)
    X.check_format(full_check=True)
    X.data = _contiguous(as_numbers(name, X.data, architecture.dtype))
    X.indices, X.indptr = _contiguous(X.indices.astype(np.int32, copy=False)), X.indptr.astype(np.int64)
    return X


def refuse_nonfinite(name: str, values: Any) -> None:
    """Raise, naming the first NaN or infinity, if a contiguous array or a sparse matrix holds one."""
    dense = isinstance(values, np.ndarray)
    flat = (values if dense else values.data).reshape(1, -1)
    # NumPy is quicker to start, and the kernel needs no temporary array.
    if flat.size <= 2**16 and np.isfinite(flat).all():
        return
    flag = aligned_zeros(1, np.int64)
    flag_nonfinite(flag, flat, Span(0, 1), Span(0, flat.size)).run()
    if not flag[0]:
        return
    first = int(np.argmin(np.isfinite(flat)))
    if dense:
        row, column = divmod(first, values.shape[1])
    else:
        row, column = np.searchsorted(values.indptr, first, side="right") - 1, values.indices[first]
    what = "NaN" if np.isnan(flat[0, first]) else f"an infinite value, or one too large for {flat.dtype},"
    raise ValueError(f"{name} has {what} in column {column}, row {row}")


def per_row(name: str, values: Any, n_rows: int, widths: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Finite numbers shaped (n_rows, one of `widths`); a flat array counts as one column."""
    array = as_numbers(name, values, dtype)
    columns = array[:, None] if array.ndim == 1 else array
    if columns.ndim != 2 or len(columns) != n_rows or columns.shape[1] not in widths:
        raise ValueError(f"{name} must have shape ({n_rows}, {widths[0]}), got {array.shape}")
    columns = _contiguous(columns)
    refuse_nonfinite(name, columns)
    return columns


def require(name: str, values: np.ndarray, allowed: Any, expectation: str) -> None:
    if not np.all(allowed):
        row, column = np.argwhere(~np.broadcast_to(allowed, values.shape))[0]
        raise ValueError(
            f"{name} must be {expectation}; column {column}, row {row} is {values[row, column]:g}"
        )


def as_weights(sample_weight: Any, n_rows: int) -> np.ndarray:
    """A float64 column with mean 1."""
    weight = per_row("sample_weight", sample_weight, n_rows, (1,), np.float64)
    require("sample_weight", weight, weight >= 0, "zero or more")
    if not weight.any():
        raise ValueError("sample_weight is zero for every row; at least one weight must be non-zero")
    weight = weight / weight.max()
    return weight / weight.mean()


def as_extra(name: str, values: Any, y: np.ndarray) -> np.ndarray:
    extra = per_row(name, values, len(y), (1, y.shape[1]), y.dtype)
    if name == "exposure":
        require(name, extra, extra >= 0, "zero or more")
        require(name, np.broadcast_to(extra, y.shape), (extra > 0) | (y == 0), "positive where the target is")
    else:
        require(name, extra, (extra == 0) | (extra == 1), "true or false")
    return np.broadcast_to(extra, y.shape)


def prepare(
    architecture: Architecture,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    suffix: str = "",
    allow_gaps: bool = False,
    **extras: Any,
) -> Dataset:
    """Check a table and its targets. `suffix` completes the arguments' names in errors."""
    likelihood, dtype, n_targets = architecture.likelihood, architecture.dtype, architecture.sizes[-1]
    X = as_features(architecture, X, f"X{suffix}")
    n_rows = X.shape[0]
    if not n_rows:
        raise ValueError(f"X{suffix} has no rows")
    if not (architecture.embedding or (allow_gaps and isinstance(X, np.ndarray))):
        refuse_nonfinite(f"X{suffix}", X)

    y = per_row(f"y{suffix}", y, n_rows, (n_targets, 1) if likelihood.takes_labels else (n_targets,), dtype)
    labels = likelihood.takes_labels and y.shape[1] == 1
    if labels:
        is_class = (y >= 0) & (y < n_targets) & (y == np.floor(y))
        require(f"y{suffix}", y, is_class, f"class numbers from 0 to {n_targets - 1}")
    else:
        require(
            f"y{suffix}", y, likelihood.supports(y), f"{likelihood.support} for {type(likelihood).__name__}"
        )

    given = {name: values for name, values in extras.items() if values is not None}
    for name in given.keys() - likelihood.extras:
        raise ValueError(f"the likelihood {type(likelihood).__name__} does not take {name}")
    weight = None if sample_weight is None else as_weights(sample_weight, n_rows).astype(dtype)
    return Dataset(
        X, y, labels, weight, extras={name: as_extra(name, given[name], y) for name in sorted(given)}
    )
