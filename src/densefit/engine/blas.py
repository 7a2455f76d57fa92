"""Keeping NumPy's and SciPy's linear algebra on one thread."""

import functools
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_lock, _limit, _n_users = threading.Lock(), ExitStack(), 0


@functools.cache
def _thread_pools() -> Any:
    """Finding the loaded libraries takes as long as a small fit, and predicting a mean has no need to."""
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For small products, after which BLAS threads would be left spinning on cores that others need.

    The limit is the whole process's, so the first thread to enter sets it and the last to leave lifts it.
    """
    global _n_users
    with _lock:
        if not _n_users:
            _limit.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
        _n_users += 1
    try:
        yield
    finally:
        with _lock:
            _n_users -= 1
            if not _n_users:
                _limit.close()
