"""Refuse an output that cannot or must not be written, before any work is done."""

import os
from collections.abc import Sequence
from pathlib import Path


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path]) -> None:
    paths = [path for path in outputs if path is not None]
    if len({os.path.realpath(path) for path in paths}) < len(paths):
        raise ValueError(f"Two outputs are both {paths[0]}; give each its own name.")
    for path in paths:
        if path.is_dir():
            raise ValueError(f"The output {path} is a folder; name a file.")
        if path.is_file() and any(map(path.samefile, inputs)):
            raise ValueError(f"The output {path} is also an input; choose another name.")
        if path.exists() and not path.is_file():
            continue  # A pipe or a device is written directly.
        folder = path.resolve().parent
        if not folder.is_dir():
            raise ValueError(f"Cannot write {path}: there is no folder {folder}.")
        if not os.access(folder, os.W_OK):
            raise ValueError(f"Cannot write {path}: the folder {folder} is read-only.")
