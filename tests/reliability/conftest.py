import ctypes
import mmap
import os
import subprocess
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

from densefit.engine import memory
from densefit.network import evaluation

GUARD = 0xFF
"""As a float it is NaN, and as an index -1, so a kernel that uses what it reads there is found too."""


def before_a_forbidden_page(n_bytes):
    """Bytes with nothing after them: a read or a write past their end kills the process."""
    size = memory.round_up(n_bytes, mmap.PAGESIZE)
    pages = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE, mmap.MAP_PRIVATE), np.uint8)
    assert ctypes.pythonapi.mprotect(ctypes.c_void_p(pages.ctypes.data + size), mmap.PAGESIZE, 0) == 0
    return pages[size - n_bytes : size]


class Guards:
    """Allocates the kernels' buffers and results between guard values."""

    def __init__(self):
        self.fences = []

    def zeros(self, shape, dtype):
        n_bytes, margin = int(np.prod(shape)) * np.dtype(dtype).itemsize, 2 * memory.CACHE_LINE
        raw = before_a_forbidden_page(memory.round_up(n_bytes, memory.CACHE_LINE) + 2 * margin)
        raw[:margin] = raw[margin + n_bytes :] = GUARD
        self.fences += [raw[:margin], raw[margin + n_bytes :]]
        return raw[margin : margin + n_bytes].view(dtype).reshape(shape)


@pytest.fixture(scope="session")
def guarded():
    """A context that fails if a kernel in it wrote outside a buffer."""

    @contextmanager
    def context():
        guards, unguarded = Guards(), memory.aligned_zeros
        with pytest.MonkeyPatch.context() as patch:
            for name, module in list(sys.modules.items()):
                if name.startswith("densefit.") and vars(module).get("aligned_zeros") is unguarded:
                    patch.setattr(module, "aligned_zeros", guards.zeros)
            patch.setattr(evaluation, "np", SimpleNamespace(**vars(np) | {"empty": guards.zeros}))
            yield guards
        assert all(fence.tobytes().count(GUARD) == len(fence) for fence in guards.fences), "a guard was hit"

    return context


@pytest.fixture(scope="session")
def at_the_end_of_memory():
    """Copies an array to where any read past its end kills the process."""

    def copy(array):
        moved = before_a_forbidden_page(array.nbytes).view(array.dtype).reshape(array.shape)
        moved[...] = array
        return moved

    return copy


@pytest.fixture
def run_script(tmp_path):
    """Runs Python code in a new process, in `tmp_path`. A variable given as None is unset."""

    def run(code, status=0, **variables):
        (tmp_path / "script.py").write_text(code)
        environment = {
            name: str(value) for name, value in (os.environ | variables).items() if value is not None
        }
        done = subprocess.run(
            [sys.executable, "script.py"],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert done.returncode == status, done.stderr
        return done.stdout.strip()

    return run
