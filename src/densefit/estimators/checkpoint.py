"""A folder in which a fit keeps its progress, so that the same call can resume."""

import hashlib
import json
import os
import re
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from densefit import __version__
from densefit.archive import ModelFileError, read_archive, write_archive
from densefit.estimators import settings
from densefit.network.dataset import Dataset

_LEAST_SECONDS = 1.0
_WORK_PER_SAVE = 20
"""Training runs at least this many times as long as the last save took."""
_FREE_TO_CHANGE = ("n_jobs", "verbose", "time_limit")


def digest(*items: Any) -> str:
    """A fingerprint of arrays, datasets, mappings of those, and settings."""
    total = hashlib.sha256()
    for item in items:
        if isinstance(item, Dataset):
            item = digest(item.X, item.y, item.weight, item.extras)
        elif hasattr(item, "indptr"):
            item = digest(item.data, item.indices, item.indptr)
        elif isinstance(item, Mapping):
            item = digest(*item, *item.values())
        if isinstance(item, np.ndarray):
            total.update(np.ascontiguousarray(item).data)
            item = (item.dtype.str, item.shape)
        total.update(_spell(item).encode())
    return total.hexdigest()


def _spell(setting: Any) -> str:
    # An object's address differs from one process to the next.
    return re.sub(r" at 0x[0-9a-fA-F]+", "", json.dumps(settings.to_notes(setting)))


class Checkpoint:
    """One file that describes the fit, and one for each `Slot`. No other file is touched."""

    def __init__(self, folder: str | os.PathLike[str], arguments: dict[str, Any]) -> None:
        self.folder = Path(folder).expanduser()
        if self.folder.exists() and not self.folder.is_dir():
            raise NotADirectoryError(f"checkpoint must be a folder, but {str(folder)!r} is a file")
        fixed = {name: value for name, value in arguments.items() if name not in _FREE_TO_CHANGE}
        if not isinstance(fixed["random_state"], int | np.integer):
            fixed["random_state"] = None
        spelled = {name: _spell(value) for name, value in {**fixed, "version": __version__}.items()}
        self._index = self.slot("fit")
        self._facts = self._index.load() or {"arguments": spelled}
        for name, value in spelled.items():
            if (earlier := self._facts["arguments"].get(name)) != value:
                raise self._mismatch(f"other settings ({name} was {earlier}, and is now {value})")

    def recall(self, name: str, choice: Any) -> Any:
        """What the first call chose, for a choice that could come out differently now."""
        return self._facts.setdefault(name, choice)

    def confirm_data(self, fingerprint: str) -> None:
        """Refuse other data than the first call's. Until then, nothing is written."""
        self.require_same_data(self.recall("data", fingerprint) == fingerprint)
        self.folder.mkdir(parents=True, exist_ok=True)
        self._index.save(lambda: self._facts, now=True)

    def require_same_data(self, is_same: bool) -> None:
        if not is_same:
            raise self._mismatch("other data")

    def slot(self, name: str) -> "Slot":
        return Slot(self.folder / f"densefit-{name}.checkpoint")

    def _mismatch(self, what: str) -> ValueError:
        return ValueError(
            f"the checkpoint in {str(self.folder)!r} is from a fit with {what}; "
            "repeat that fit to resume it, or give another folder to start afresh"
        )


class Slot:
    """One file, replaced atomically."""

    def __init__(self, path: Path) -> None:
        self.path, self._due = path, time.monotonic() + _LEAST_SECONDS

    def load(self) -> Any:
        """The saved state, or None if there is none yet."""
        if not self.path.exists():
            return None
        try:
            return read_archive(self.path)["checkpoint"]
        except (ModelFileError, KeyError):
            raise ModelFileError(
                f"{str(self.path)!r} is damaged or is no checkpoint; move it away, or give another folder"
            ) from None

    def save(self, describe: Callable[[], Any], now: bool = False) -> None:
        """Write what `describe` returns, unless the last save was too recent."""
        start = time.monotonic()
        if now or start >= self._due:
            write_archive(self.path, {"kind": "checkpoint", "checkpoint": describe()})
            stop = time.monotonic()
            self._due = stop + max(_LEAST_SECONDS, _WORK_PER_SAVE * (stop - start))
