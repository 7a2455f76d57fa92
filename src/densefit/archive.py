"""Nested state to and from one checked safetensors file.

State is a tree of dicts (with string keys), lists, JSON values and NumPy arrays. The file holds each
array as a tensor named by its number, and two more tensors of bytes:

- `header`: JSON, `{"state": the tree with null for each array, "arrays": the path to each array}`
- `checksum`: SHA-256 of the name, dtype, shape and bytes of every other tensor, in order of name

The safetensors metadata has one entry, `densefit`, which is the format version. (With more entries
their order, and so the file's bytes, would change from run to run.)
"""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from densefit.atomic import replacing

FORMAT_VERSION = 1


class ModelFileError(ValueError):
    """A file is not a densefit model, is damaged, or comes from a newer release."""


def write_archive(path: str | os.PathLike[str], state: dict[str, Any]) -> None:
    """Write `state` to `path` atomically. The same state gives the same bytes.

    Tuples are read back as lists, and NumPy scalars as Python's.
    """
    arrays: list[tuple[list[str | int], np.ndarray]] = []
    header = {"state": _lift_arrays(state, [], arrays), "arrays": [place for place, _ in arrays]}
    tensors = {str(number): array for number, (_, array) in enumerate(arrays)}
    tensors["header"] = np.frombuffer(json.dumps(header, separators=(",", ":")).encode(), np.uint8)
    tensors["checksum"] = np.frombuffer(_checksum(tensors), np.uint8)
    content = safetensors.numpy.save(tensors, metadata={"densefit": str(FORMAT_VERSION)})
    with replacing(path) as file:
        file.write(content)


def read_archive(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Return the state in `path`, with writable arrays. Runs no code from the file.

    The checksum finds damage, not forgery: callers still validate what they take from the state.
    """
    name = repr(os.fspath(path))
    Path(path).open("rb").close()  # Python's errors for a missing or unreadable file name the cause.
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            _check_version(name, (file.metadata() or {}).get("densefit"))
            tensors = {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118 (not a dict)
    except ModelFileError:
        raise
    except (safetensors.SafetensorError, TypeError, ValueError, AttributeError) as error:
        # The last three come from dtypes and shapes that safetensors allows and NumPy lacks.
        raise ModelFileError(f"{name} is not a densefit model, or is truncated or damaged.") from error
    stored = tensors.pop("checksum", None)
    if stored is None or stored.tobytes() != _checksum(tensors):
        raise ModelFileError(f"{name} is damaged: its content does not match its checksum.")
    try:
        return _restore_arrays(tensors)
    except (LookupError, TypeError, ValueError, RecursionError) as error:
        raise ModelFileError(f"{name} is damaged: its header is malformed.") from error


def _check_version(name: str, version: str | None) -> None:
    if version == str(FORMAT_VERSION):
        return
    if version is not None and version.isdecimal() and int(version) > FORMAT_VERSION:
        raise ModelFileError(
            f"{name} has format version {version}, newer than the version {FORMAT_VERSION} "
            "that this release reads. Upgrade densefit."
        )
    raise ModelFileError(f"{name} is a safetensors file, but not a densefit model.")


def _lift_arrays(node: Any, place: list[str | int], arrays: list[tuple[list[str | int], np.ndarray]]) -> Any:
    """Return `node` with None for each array, and add the arrays with their places to `arrays`."""
    if isinstance(node, np.ndarray):
        if node.dtype.kind not in "biuf":
            raise TypeError(f"Only arrays of numbers or booleans can be saved, got {node.dtype} at {place}.")
        arrays.append((place, np.asarray(node, node.dtype.newbyteorder("<"), order="C")))
        return None
    if isinstance(node, dict):
        if not all(isinstance(key, str) for key in node):
            raise TypeError(f"Only string keys can be saved, got {list(node)[:5]} at {place}.")
        return {key: _lift_arrays(node[key], [*place, key], arrays) for key in sorted(node)}
    if isinstance(node, list | tuple):
        return [_lift_arrays(item, [*place, index], arrays) for index, item in enumerate(node)]
    value = node.item() if isinstance(node, np.generic) else node
    if value is None or isinstance(value, str | int | float):
        return value
    raise TypeError(f"Only JSON values and arrays can be saved, got {type(node).__name__} at {place}.")


def _restore_arrays(tensors: dict[str, np.ndarray]) -> dict[str, Any]:
    header = json.loads(tensors["header"].tobytes())
    state = header["state"]
    if not isinstance(state, dict):
        raise TypeError("the state is not a dict")
    for number, (*parents, last) in enumerate(header["arrays"]):
        node = state
        for step in parents:
            node = node[step]
        if node[last] is not None:
            raise ValueError("an array's place is taken")
        node[last] = tensors[str(number)]
    return state


def _checksum(tensors: dict[str, np.ndarray]) -> bytes:
    digest = hashlib.sha256()
    for name, array in sorted(tensors.items()):
        digest.update(json.dumps([name, array.dtype.str, array.shape]).encode())
        digest.update(array.reshape(-1).view(np.uint8).data)
    return digest.digest()
