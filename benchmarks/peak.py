"""The processor's peak rate of fused multiply-adds, measured with the engine's own vector width."""

import time

import numpy as np

from densefit.engine.code import Variable
from densefit.engine.kernel import kernel
from densefit.engine.memory import aligned_zeros
from densefit.engine.target import lanes_of
from densefit.engine.threads import Team
from densefit.engine.tiles import multiply_add

N_CHAINS = 14


@kernel
def _multiply_add(code, values, n_rounds, chains, bfloat16):
    lanes = lanes_of(values.dtype)
    factor = values.base.load(lanes)
    sums = [Variable((values.base + i * lanes).load(lanes)) for i in chains]
    with code.loop(0, n_rounds):
        for total in sums:
            total.value = multiply_add(total.value, total.value, factor, bfloat16)
    for i, total in enumerate(sums):
        (values.base + i * lanes).store(total.value)


def peak_flops(n_threads, n_rounds=5_000_000, bfloat16=False):
    lanes = lanes_of(np.float32)
    buffers = [aligned_zeros(N_CHAINS * lanes, np.float32) for _ in range(n_threads)]
    ops = [_multiply_add(values, n_rounds, range(N_CHAINS), bfloat16) for values in buffers]
    times = []
    with Team(n_threads) as team:
        for _ in range(10):
            start = time.perf_counter()
            team.run(ops)
            times.append(time.perf_counter() - start)
    return 2 * (1 + bfloat16) * lanes * N_CHAINS * n_rounds * n_threads / min(times)
