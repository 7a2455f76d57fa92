"""Whether a table can be fitted in memory."""

import os
from contextlib import suppress
from pathlib import Path

# The table as read, its rows that have a target, the columns as numbers, and the encoded features.
_COPIES = 3
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_limit() -> float:
    """The machine's memory in bytes, or its container's share of it."""
    limits = [float("inf")]
    if hasattr(os, "sysconf"):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # There is no container, or its limit is "max".
            limits.append(int(Path(path).read_text()))
    return min(limits)


def check_fits_in_memory(table_bytes: float) -> None:
    needed, limit = _COPIES * table_bytes, memory_limit()
    if needed > limit:
        raise ValueError(
            f"Fitting this table needs about {needed / 1e9:,.1f} GB of memory, and there is "
            f"{limit / 1e9:,.1f} GB. Use --stream."
        )
