"""The processor that kernels are compiled for."""

import functools
import os
from typing import NamedTuple

import llvmlite.binding as llvm
import numpy as np
from numpy.typing import DTypeLike


class Target(NamedTuple):
    triple: str
    cpu: str
    features: str

    def has(self, feature: str) -> bool:
        return f"+{feature}" in self.features.split(",")

    @property
    def is_x86(self) -> bool:
        return self.triple.startswith("x86_64")

    @property
    def vector_bytes(self) -> int:
        return 64 if self.has("avx512f") else 32 if self.has("avx") else 16

    @property
    def tile_vectors(self) -> int:
        """How many vectors wide a tile of six rows can be and still fit the registers."""
        return 2 if self.is_x86 and not self.has("avx512f") else 4


@functools.cache
def host() -> Target:
    """This machine, or the narrower one that Numba's variables for the same purpose describe."""
    cpu = os.environ.get("NUMBA_CPU_NAME")
    features = os.environ.get("NUMBA_CPU_FEATURES", "" if cpu else llvm.get_host_cpu_features().flatten())
    return Target(llvm.get_process_triple(), cpu or llvm.get_host_cpu_name(), features)


def lanes_of(dtype: DTypeLike) -> int:
    return host().vector_bytes // np.dtype(dtype).itemsize


def strip_of(dtype: DTypeLike) -> int:
    """The columns in one register tile."""
    return host().tile_vectors * lanes_of(dtype)
