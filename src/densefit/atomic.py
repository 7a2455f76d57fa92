"""Replace a file all at once, or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` when the block ends without an error.

    Any failure leaves the old file whole. A replaced file keeps its permissions, and a symbolic link
    keeps pointing at it. A pipe or a device, such as /dev/stdout, is written directly.
    """
    if Path(path).exists() and not Path(path).is_file():
        with Path(path).open("wb") as stream:
            yield stream
        return
    target = Path(path).resolve()
    # Beside the target, because a rename is atomic only within one file system. Opened by hand,
    # because tempfile's files are private whatever the umask says.
    draft = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.tmp")
    try:
        file = draft.open("xb")
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    try:
        with file:
            with suppress(OSError):  # There is no old file, or the file system has no permissions.
                shutil.copymode(target, draft)
            yield file
        # Through a new handle, since writers such as TextIOWrapper close the file they are given.
        _flush_to_disk(draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    with suppress(OSError):  # Not every system can flush a folder, and the file is in place already.
        _flush_to_disk(target.parent)


def _flush_to_disk(path: Path) -> None:
    descriptor = os.open(path, os.O_RDWR if os.name == "nt" else os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
