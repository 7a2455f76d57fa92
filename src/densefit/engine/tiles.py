"""The register tile at the heart of every matrix product, in full precision or on bfloat16 pairs."""

import numpy as np
from llvmlite import ir

from densefit.engine.code import INT64, POINTER, Code, Pointer, Value, Variable, call
from densefit.engine.target import host, lanes_of, strip_of

TILE_ROWS = 6
BLOCK_ROWS = 48


class _BFloat(ir.Type):
    """LLVM's bfloat, for which llvmlite has no class."""

    def _to_string(self) -> str:
        return "bfloat"


BFLOAT_VECTOR = ir.VectorType(_BFloat(), 32)


def multiply_add(total: Value, a: Value, b: Value, paired: bool) -> Value:
    """`total + a * b`. With `paired`, each lane of `a` and `b` holds two bfloat16, and gets both products."""
    if not paired:
        return a * b + total
    halves = (a.bitcast(BFLOAT_VECTOR), b.bitcast(BFLOAT_VECTOR))
    return call(total.builder, "llvm.x86.avx512bf16.dpbf16ps.512", total.type, total, *halves)


def multiply_block(code: Code, dtype: np.dtype, paired: bool, n_vectors: Value, *operands: Value) -> None:
    """Fill a block of at most `BLOCK_ROWS` by one strip. See `_write_block` for the operands."""
    for count in range(1, host().tile_vectors + 1):
        with code.when(n_vectors == count):
            code.call(_write_block(code, dtype, paired, count), *operands)


def _write_block(caller: Code, dtype: np.dtype, paired: bool, n_vectors: int) -> str:
    parameters = [POINTER, INT64, INT64, POINTER, INT64, POINTER, INT64, INT64, INT64]
    code = Code(caller.function.module, f"block_{n_vectors}", parameters)
    code.function.linkage = "internal"
    code.function.attributes.add("noinline")
    a_address, a_row, a_depth, b_address, b_depth, c_address, n_rows, depth, depth_done = code.arguments
    a, b, c = (Pointer(address, dtype) for address in (a_address, b_address, c_address))
    lanes, strip = lanes_of(dtype), strip_of(dtype)

    def tile(top: Value, height: int) -> None:
        places = [[c + ((top + i) * strip + j * lanes) for j in range(n_vectors)] for i in range(height)]
        sums = [[Variable(code.constant(0, dtype, lanes)) for _ in row] for row in places]
        cells = [pair for row in zip(places, sums, strict=True) for pair in zip(*row, strict=True)]
        with code.when(depth_done > 0):
            for place, total in cells:
                total.value = place.load(lanes)
        with code.loop(0, depth) as k:
            column = a + (top * a_row + k * a_depth)
            vectors = [(b + (k * b_depth + j * lanes)).load(lanes) for j in range(n_vectors)]
            for i, row in enumerate(sums):
                factor = (column + a_row * i).load().splat(lanes)
                for total, vector in zip(row, vectors, strict=True):
                    total.value = multiply_add(total.value, factor, vector, paired)
        for place, total in cells:
            place.store(total.value)

    whole = n_rows // TILE_ROWS * TILE_ROWS
    with code.loop(0, whole, TILE_ROWS) as top:
        tile(top, TILE_ROWS)
    for height in range(1, TILE_ROWS):
        with code.when(n_rows - whole == height):
            tile(whole, height)
    code.builder.ret_void()
    return code.function.name
