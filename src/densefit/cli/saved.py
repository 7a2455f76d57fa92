"""A model with the notes that `fit` adds about its training file. They are untrusted, so each is checked."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from densefit.archive import ModelFileError
from densefit.likelihoods import LIKELIHOODS
from densefit.model import Classes, Model
from densefit.model.opening import open_file
from densefit.network import Network
from densefit.network.saving import describe
from densefit.tables import ReadOptions
from densefit.tables.files import is_table_name

_KEPT_READING = ("header", "missing", "units", "date_format", "date_order", "totals", "types")


def open_model_or_network(path: Path) -> "Saved | Network":
    try:
        opened = open_file(path)
    except ModelFileError:
        if is_table_name(path):
            raise ValueError(f"Expected a model, but {path} is a table. The model comes first.") from None
        raise
    return opened if isinstance(opened, Network) else Saved(opened, path)


def open_model(path: Path) -> "Saved":
    opened = open_model_or_network(path)
    if isinstance(opened, Network):
        raise ValueError(
            f"{path} holds a bare Network, which takes arrays and knows no columns. Use it in Python, "
            "with densefit.load, or make a model with `densefit fit`."
        )
    return opened


def describe_likelihood(network: Network) -> str:
    found = describe(network.likelihood, LIKELIHOODS)
    settings = (found.get("settings") or {}).items()
    spelled = ", ".join(f"{name} {setting}" for name, setting in settings if np.ndim(setting) < 2)
    return str(found.get("name") or found["custom"]) + (f" ({spelled})" if spelled else "")


@dataclass(frozen=True)
class Saved:
    model: Model
    path: Path

    @contextmanager
    def _note(self, name: str, default: Any = None) -> Iterator[Any]:
        try:
            yield self.model.notes.get(name, default)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError):
            raise ModelFileError(f"{self.path} is damaged: its note on {name!r} is malformed.") from None

    @property
    def reading(self) -> ReadOptions | None:
        """What cells meant in the training file. None for a model that was fitted in Python."""
        with self._note("reading") as note:
            if note is None:
                return None
            _expect(note.get("date_format"), str | None)
            return ReadOptions(**{name: note[name] for name in _KEPT_READING if name in note})

    @property
    def file_columns(self) -> dict[str, str]:
        """Every column of the training file in order, with its role: "target", "weight", "feature", ..."""
        with self._note("file_columns", []) as note:
            return {_expect(name, str): _expect(role, str) for name, role in note}

    def column_for(self, role: str) -> str | None:
        return next((name for name, roles in self.file_columns.items() if role in roles.split(", ")), None)

    @property
    def labels(self) -> list[str]:
        """The classes, spelled as the training file did."""
        assert isinstance(self.model.target, Classes)
        classes = self.model.target.classes
        with self._note("labels", [None] * len(classes)) as note:
            pairs = zip(note, classes, strict=True)
            return [_expect(written, str | None) or _spell_class(label) for written, label in pairs]

    @property
    def exposure(self) -> str | None:
        return None if self.model.exposure is None else self.model.encoder.columns[self.model.exposure].name

    def estimator(self) -> Any:
        """The `Regressor` or `Classifier`, which brings in scikit-learn."""
        from densefit.estimators import wrap

        with self._note("settings"):
            return wrap(self.model)


def _expect(value: Any, kind: Any) -> Any:
    if not isinstance(value, kind):
        raise TypeError
    return value


def _spell_class(label: Any) -> str:
    return str(label).removesuffix(".0") if isinstance(label, float | np.floating) else str(label)
