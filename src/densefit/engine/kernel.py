"""Kernels, and operations: a kernel together with the operands that one call of it uses.

A kernel is a Python function that writes machine code. Calling it gives an `Op`. Arrays, integers,
spans, slots and other operations (alone or in lists) are read at run time from the op's record, and
reach the function as their views below. Every other argument is fixed at compile time.
"""

import ctypes
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir

from densefit.engine.code import POINTER, VOID, Code, Pointer, Value
from densefit.engine.compiler import ENTRY, machine_code
from densefit.engine.memory import Slot, Span, address_of, strides_of

_SIGNATURE = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class Op:
    """A record of 64-bit words: a kernel's address, then its operands. Calling it releases the GIL."""

    def __init__(self, words: list[int], operands: object) -> None:
        self._record = (ctypes.c_int64 * len(words))(*words)
        self._kept_alive = [operands]
        self.address = ctypes.addressof(self._record)

    def keep(self, *others: object) -> None:
        """Keep alive what the operands refer to by address alone."""
        self._kept_alive.append(others)

    @functools.cached_property
    def _function(self) -> Callable[[int], None]:
        return _SIGNATURE(self._record[0])

    def run(self) -> None:
        self._function(self.address)


class Matrix(NamedTuple):
    """A kernel's view of an array or a slot."""

    base: Pointer
    row_stride: Value
    column_stride: Value
    cell: Pointer

    @property
    def dtype(self) -> np.dtype:
        return self.base.dtype

    @property
    def is_bound(self) -> Value:
        return self.cell.load() != 0

    def row(self, row: Value | int) -> Pointer:
        return self.base + self.row_stride * row

    def at(self, row: Value | int, column: Value | int) -> Pointer:
        return self.row(row) + self.column_stride * column


class Range(NamedTuple):
    """A kernel's view of a span."""

    start: Value
    stop: Value
    cell: Pointer

    def set(self, start: Value, stop: Value) -> None:
        self.cell.store(start)
        (self.cell + 1).store(stop)


class Callee(NamedTuple):
    """A kernel's view of another operation."""

    record: Pointer

    def __call__(self) -> None:
        builder = self.record.builder
        function = builder.inttoptr(self.record.load().ir, ir.FunctionType(VOID, [POINTER]).as_pointer())
        builder.call(function, [self.record.address.ir])


def _flatten(operand: Any, words: list[int]) -> tuple[str, Any]:
    """Append an operand's run-time words, and return what is known of it at compile time."""
    if isinstance(operand, np.ndarray):
        words += (address_of(operand), *strides_of(operand))
        return "array", operand.dtype.char
    if isinstance(operand, Slot | Span):
        words.append(address_of(operand.cell))
        return ("slot", operand.dtype.char) if isinstance(operand, Slot) else ("span", None)
    if isinstance(operand, Op):
        words.append(operand.address)
        return "op", None
    if isinstance(operand, int | np.integer) and not isinstance(operand, bool):
        words.append(int(operand))
        return "integer", None
    if isinstance(operand, list):
        return "list", tuple(_flatten(item, words) for item in operand)
    return "fixed", operand


def _view(description: tuple[str, Any], words: Iterator[Pointer]) -> Any:
    kind, detail = description
    if kind == "fixed":
        return detail
    if kind == "list":
        return [_view(item, words) for item in detail]
    if kind == "integer":
        return next(words).load()
    cell = next(words)
    if kind == "array":
        next(words), next(words)
    else:
        cell = cell.load_pointer(np.int64)
    if kind == "op":
        return Callee(cell)
    if kind == "span":
        return Range(cell.load(), (cell + 1).load(), cell)
    return Matrix(cell.load_pointer(detail), (cell + 1).load(), (cell + 2).load(), cell)


def kernel(write: Callable[..., None]) -> Callable[..., Op]:
    """Make `write(code, *views)` a kernel. It is compiled once for each set of fixed arguments."""

    @functools.cache
    def compiled(descriptions: tuple[tuple[str, Any], ...], n_words: int) -> int:
        def build() -> ir.Module:
            code = Code(ir.Module(), ENTRY, [POINTER])
            record = Pointer(code.arguments[0], np.int64)
            words = (record + position for position in range(1, n_words))
            write(code, *(_view(description, words) for description in descriptions))
            code.builder.ret_void()
            return code.function.module

        return machine_code(f"{write.__module__}.{write.__name__}{descriptions!r}", build)

    @functools.wraps(write)
    def make(*operands: Any) -> Op:
        words = [0]
        descriptions = tuple([_flatten(operand, words) for operand in operands])
        words[0] = compiled(descriptions, len(words))
        return Op(words, operands)

    return make
