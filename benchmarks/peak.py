"""The processor's peak rate of fused multiply-adds, measured with the engine's own vector width."""

import time

import numpy as np

from densefit.engine.code import Variable
from densefit.engine.kernel import kernel
from densefit.engine.memory import aligned_zeros
from densefit.engine.target import lanes_of
from densefit.engine.threads import Team

N_CHAINS = 12


@kernel
def _multiply_add(code, values, n_rounds):
    lanes = lanes_of(values.dtype)
    factor = values.base.load(lanes)
    chains = [Variable((values.base + i * lanes).load(lanes)) for i in range(N_CHAINS)]
    with code.loop(0, n_rounds):
        for chain in chains:
            chain.value = chain.value.intrinsic("fma", factor, factor)
    for i, chain in enumerate(chains):
        (values.base + i * lanes).store(chain.value)


def peak_flops(n_threads, n_rounds=10_000_000):
    lanes = lanes_of(np.float32)
    ops = [_multiply_add(aligned_zeros(N_CHAINS * lanes, np.float32), n_rounds) for _ in range(n_threads)]
    times = []
    with Team(n_threads) as team:
        for _ in range(10):
            start = time.perf_counter()
            team.run(ops)
            times.append(time.perf_counter() - start)
    return 2 * lanes * N_CHAINS * n_rounds * n_threads / min(times)
