"""Targets as users give them and as networks see them: quantities with their units, or classes with names."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from densefit import limits
from densefit.model.checks import checked_array, is_list_of, require

_LARGEST_TARGET = 1e120
"""Variances, and their sums over rows, must stay inside float64."""


@dataclass(frozen=True, eq=False)
class Quantities:
    """Numeric targets. Networks see `(y - center) / scale`."""

    names: list[str]
    center: np.ndarray
    scale: np.ndarray
    flat: bool
    """Whether y had one dimension, and so predictions do."""

    def __post_init__(self) -> None:
        shapes = {
            self.center.shape,
            self.scale.shape,
            (len(self.names),),
            (1,) if self.flat else self.scale.shape,
        }
        if len(shapes) > 1 or not (np.isfinite([self.center, self.scale]).all() and (self.scale > 0).all()):
            raise ValueError("each target needs a finite centre and a positive scale")

    @classmethod
    def of(cls, y: np.ndarray, names: list[str], flat: bool, scaling: str, weight: Any) -> "Quantities":
        """Units in which `y` is of order one, as far as a likelihood's `scaling` allows."""
        weight = np.ones((len(y), 1)) if weight is None else weight
        largest = np.abs(y).max(axis=0, where=weight > 0, initial=0)
        largest[largest == 0] = 1
        for name, size in zip(names, largest.tolist(), strict=True):
            if scaling != "none" and not 1 / _LARGEST_TARGET <= size <= _LARGEST_TARGET:
                raise ValueError(f"the target {name!r} has size {size:g}; give it in units nearer to 1")
        # Dividing first keeps sums and squares inside float64.
        y = np.where(weight > 0, y, 0) / largest
        center, scale = np.zeros(len(names)), np.ones(len(names))
        if scaling == "shift":
            mean = np.mean(y * weight, axis=0)
            spread = np.sqrt(np.mean((y - mean) ** 2 * weight, axis=0))
            center, scale = mean * largest, np.maximum(spread, 1e-15) * largest
        elif scaling == "scale":
            mean = np.mean(y * weight, axis=0)
            scale = np.where(mean > 0, mean, 1) * largest
        return cls(names, center, scale, flat)

    @property
    def size(self) -> int:
        return len(self.names)

    def encode(self, y: np.ndarray) -> np.ndarray:
        return (y - self.center) / self.scale

    def decode(self, means: np.ndarray) -> np.ndarray:
        values = means * self.scale + self.center
        return values[:, 0] if self.flat else values


@dataclass(frozen=True, eq=False)
class Classes:
    """One column of classes, or several columns of labels that are each one of two values."""

    names: list[str]
    classes: np.ndarray
    """In sorted order."""
    shares: np.ndarray
    """Of the training rows' weight, by class."""

    def __post_init__(self) -> None:
        if (
            not self.names
            or self.classes.ndim != 1
            or len(self.classes) < 2
            or (self.multilabel and len(self.classes) > 2)
        ):
            raise ValueError("a classifier needs two or more classes, and a label exactly two")
        if self.shares.shape != self.classes.shape:
            raise ValueError("each class needs its share of the rows")

    @classmethod
    def of(cls, y: np.ndarray, names: list[str], declared: Any, weight: np.ndarray | None) -> "Classes":
        """The classes in `y`, or those `declared` for it."""
        classes = _distinct(y if declared is None or len(names) > 1 else np.asarray(declared))[0]
        if len(names) > 1 and set(classes.tolist()) <= {0, 1}:
            classes = np.array([0, 1]).astype(classes.dtype)
        if len(classes) < 2:
            raise ValueError(
                f"y holds one class only, {classes.tolist()[0]!r}; a classifier needs two or more"
            )
        if len(names) > 1 and len(classes) > 2:
            raise ValueError(f"several columns of labels must share two values, but y has {len(classes)}")
        numbers = cls(names, classes, np.zeros(len(classes))).encode(y)[:, 0]
        totals = np.bincount(numbers, None if weight is None else weight[:, 0], len(classes))
        return cls(names, classes, totals / totals.sum())

    @property
    def multilabel(self) -> bool:
        return len(self.names) > 1

    @property
    def size(self) -> int:
        """Outputs of the network: two classes need a single logit."""
        return len(self.names) if len(self.classes) == 2 else len(self.classes)

    def encode(self, y: np.ndarray) -> np.ndarray:
        """Class numbers, shaped (n_rows, n_columns)."""
        values, inverse = _distinct(y)
        numbers = {label: number for number, label in enumerate(self.classes.tolist())}
        for label in values.tolist():
            if label not in numbers:
                raise ValueError(f"y holds {label!r}, which is not among the classes {list(numbers)[:20]}")
        return np.array([numbers[label] for label in values.tolist()], int)[inverse].reshape(len(y), -1)

    def indicators(self, numbers: np.ndarray) -> np.ndarray:
        """Which of `decode`'s columns are true for each row of class numbers."""
        return numbers > 0 if self.multilabel else numbers == np.arange(len(self.classes))

    def decode(self, means: np.ndarray) -> np.ndarray:
        """Probabilities: a column per class, or per label."""
        if self.size == 1:
            return np.concatenate([1 - means, means], axis=1)
        return means if self.multilabel else means / means.sum(axis=1, keepdims=True)

    def most_likely(self, probabilities: np.ndarray) -> np.ndarray:
        return self.classes[
            (probabilities > 0.5).astype(int) if self.multilabel else probabilities.argmax(axis=1)
        ]


def _distinct(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sorted classes, and the number of each value's class."""
    if y.dtype == object:
        # Hashing is many times faster than sorting Python objects, and works on mixed types.
        first_seen: dict[Any, int] = {}
        numbers = np.array([first_seen.setdefault(value, len(first_seen)) for value in y.flat])
        values = np.fromiter(first_seen, object)
    else:
        values, numbers = np.unique(y.ravel(), return_inverse=True)
    limits.TARGETS.check(len(values))
    for value in values.tolist():
        if (
            value is None
            or str(value) in ("<NA>", "NaT")
            or (isinstance(value, float) and not np.isfinite(value))
        ):
            raise ValueError(f"y must have a class in every row, with no NaN or infinity; it holds {value}")
        if isinstance(value, complex) or (isinstance(value, float) and not value.is_integer()):
            raise ValueError(
                f"Unknown label type: y is continuous, with values such as {value}; use Regressor"
            )
    try:
        order = np.argsort(values)
    except TypeError:
        raise ValueError("y mixes text and numbers; give all its classes one type") from None
    return values[order], np.argsort(order)[numbers]


Target = Quantities | Classes


def target_to_state(target: Target) -> dict[str, Any]:
    if isinstance(target, Quantities):
        return dict(vars(target))
    kind = target.classes.dtype
    classes = target.classes.astype(np.int64 if kind.kind in "mM" else float if kind.kind == "f" else object)
    dtype = {"U": "U", "T": "U", "S": "S", "g": "<f8"}.get(kind.char, kind.str)
    labels = [_as_json(label) for label in classes.tolist()]
    return {"names": target.names, "classes": labels, "dtype": dtype, "shares": target.shares}


def _as_json(label: Any) -> Any:
    """An object that JSON lacks, such as one of `pandas.cut`'s intervals, is saved as its text."""
    if isinstance(label, bytes):
        return label.decode("latin-1")
    return label if isinstance(label, str | int | float | np.number | np.bool_) else str(label)


def target_from_state(state: dict[str, Any]) -> Target:
    names = state["names"]
    require(is_list_of(names, str), "the targets' names must be text")
    if "classes" not in state:
        units = (checked_array(f"the targets' {key}", state[key], (None,)) for key in ("center", "scale"))
        center, scale = (array.astype(float) for array in units)
        return Quantities(names, center, scale, bool(state["flat"]))
    kind = np.dtype(state["dtype"])
    require(kind.kind in "biufmMOSU" and kind.itemsize <= 8, f"classes cannot be of type {kind}")
    labels = state["classes"]
    require(is_list_of(labels, str, int, float, bool), "each class must be a number or text")
    classes = np.array([label.encode("latin-1") for label in labels] if kind.kind == "S" else labels, kind)
    require(len(set(classes.tolist())) == len(classes), "a class is there twice")
    return Classes(names, classes, checked_array("the classes' shares", state["shares"], (len(classes),)))
