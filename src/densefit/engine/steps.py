"""The loop over batches that runs a thread's list of operations."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from densefit.engine.code import INT64, Code, Pointer, Value, Variable
from densefit.engine.kernel import Callee, Matrix, Op, Range, kernel
from densefit.engine.memory import Slot, Span, aligned_zeros
from densefit.engine.target import host, lanes_of


class Cursor:
    """Where one thread is. The loop moves these; operations built on them follow."""

    def __init__(self, thread: int, n_threads: int, n_coefficients: int, dtype: DTypeLike) -> None:
        self.thread, self.n_threads = thread, n_threads
        self.chunk = Span()
        """The current chunk's positions in the epoch."""
        self.all_rows, self.own_rows = Span(), Span()
        """Rows of the chunk's buffers. Threads' shares meet at whole vectors."""
        self.coefficients = aligned_zeros(n_coefficients, dtype)
        """The current step's row of the coefficient table."""


def steps(
    cursors: Sequence[Cursor],
    positions: Span,
    epoch: Span,
    batch_size: int,
    chunk_size: int,
    coefficient_table: Slot,
    per_chunk: list[Op],
    per_batch: list[Op],
) -> Op:
    """Run `per_chunk` on each chunk within `positions`, and `per_batch` where a batch of the epoch ends.

    `positions` starts and stops at edges of chunks. The table has a row for each batch that it touches.
    """
    lists = [np.array([op.address for op in ops] + [0]) for ops in (per_chunk, per_batch)]
    op = _steps(
        [[each.thread, each.coefficients, each.chunk, each.all_rows, each.own_rows] for each in cursors],
        [cursors[0].n_threads, batch_size, chunk_size, len(cursors[0].coefficients)],
        positions,
        epoch,
        coefficient_table,
        lists,
    )
    op.keep(per_chunk, per_batch)
    return op


@kernel
def _steps(
    code: Code,
    cursors: list[list[Any]],
    sizes: list[Value],
    positions: Range,
    epoch: Range,
    coefficient_table: Matrix,
    lists: list[Matrix],
) -> None:
    n_threads, batch_size, chunk_size, n_coefficients = sizes
    lanes = lanes_of(coefficient_table.dtype)
    step = Variable(code.constant(0))
    first_batch = positions.start // batch_size * batch_size
    with _denormals_flushed(code), code.loop(first_batch, positions.stop, batch_size) as batch_start:
        with code.loop(0, n_coefficients) as k:
            for _, coefficients, *_ in cursors:
                (coefficients.base + k).store(coefficient_table.at(step.value, k).load())
        step.value = step.value + 1
        batch_stop = (batch_start + batch_size).minimum(epoch.stop)
        stop = batch_stop.minimum(positions.stop)
        with code.loop(batch_start.maximum(positions.start), stop, chunk_size) as start:
            n_rows = (stop - start).minimum(chunk_size)
            for thread, _, chunk, all_rows, own_rows in cursors:
                chunk.set(start, start + n_rows)
                all_rows.set(n_rows.like(0), n_rows)
                edges = [
                    ((n_rows * t // n_threads + lanes // 2) & -lanes).minimum(n_rows)
                    for t in (thread, thread + 1)
                ]
                own_rows.set(edges[0], (thread + 1 == n_threads).choose(n_rows, edges[1]))
            _call_each(code, lists[0].base)
        with code.when(stop == batch_stop):
            _call_each(code, lists[1].base)


def _call_each(code: Code, records: Pointer) -> None:
    position = Variable(code.constant(0))
    with code.repeat() as leave_if:
        entry = records + position.value
        leave_if(entry.load() == 0)
        Callee(entry.load_pointer(np.int64))()
        position.value = position.value + 1


@contextmanager
def _denormals_flushed(code: Code) -> Iterator[None]:
    """Adam's moments decay into denormals, which are slow. The caller's mode is restored afterwards."""
    if host().is_x86:
        register = Variable(code.constant(0, np.int32))
        place = Value(code.builder, register.place)

        def set_mode(mode: Value) -> None:
            register.value = mode
            code.call("llvm.x86.sse.ldmxcsr", place)

        code.call("llvm.x86.sse.stmxcsr", place)
        saved, flush = register.value, 0x8040
    else:

        def set_mode(mode: Value) -> None:
            code.call("llvm.aarch64.set.fpcr", mode)

        saved, flush = code.call("llvm.aarch64.get.fpcr", returns=INT64), 1 << 24
    set_mode(saved | flush)
    yield
    set_mode(saved)
