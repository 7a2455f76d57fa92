"""A thin notation over llvmlite's builder, so that kernels read as loops and arithmetic."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import DTypeLike

BOOL, INT32, INT64, POINTER, VOID = (
    ir.IntType(1),
    ir.IntType(32),
    ir.IntType(64),
    ir.PointerType(),
    ir.VoidType(),
)


def scalar_type(dtype: DTypeLike) -> ir.Type:
    kind = np.dtype(dtype)
    if kind.kind == "f":
        return ir.FloatType() if kind.itemsize == 4 else ir.DoubleType()
    return ir.IntType(8 * kind.itemsize)


def vector_type(dtype: DTypeLike, lanes: int) -> ir.VectorType:
    return ir.VectorType(scalar_type(dtype), lanes)


def _suffix(kind: ir.Type) -> str:
    """The part of an overloaded intrinsic's name that spells a type."""
    return (
        f"v{kind.count}{kind.element.intrinsic_name}"
        if isinstance(kind, ir.VectorType)
        else kind.intrinsic_name
    )


def _arithmetic(on_integers: str, on_floats: str = "", reflected: bool = False) -> Any:
    def method(self: "Value", other: Any) -> "Value":
        a, b = self.pair(other)[:: -1 if reflected else 1]
        if a.is_float:
            # Fusing a multiplication with an addition is allowed; reordering sums is not.
            return a.wrap(getattr(a.builder, on_floats)(a.ir, b.ir, flags=["contract"]))
        return a.wrap(getattr(a.builder, on_integers)(a.ir, b.ir))

    return method


def _comparison(symbol: str) -> Any:
    def method(self: "Value", other: Any) -> "Value":
        a, b = self.pair(other)
        on_floats = a.builder.fcmp_unordered if symbol == "!=" else a.builder.fcmp_ordered
        return a.wrap((on_floats if a.is_float else a.builder.icmp_signed)(symbol, a.ir, b.ir))

    return method


class Value:
    """A scalar or a vector in generated code. Numbers and scalars broadcast against vectors."""

    def __init__(self, builder: ir.IRBuilder, value: Any) -> None:
        self.builder, self.ir, self.type = builder, value, value.type
        self.lanes = self.type.count if isinstance(self.type, ir.VectorType) else 0
        self.element = self.type.element if self.lanes else self.type
        self.is_float = isinstance(self.element, ir.FloatType | ir.DoubleType)

    def wrap(self, value: Any) -> "Value":
        return Value(self.builder, value)

    def like(self, other: Any) -> "Value":
        """A number or a scalar as a value with this one's lanes."""
        if not isinstance(other, Value):
            other = self.wrap(ir.Constant(self.element, float(other) if self.is_float else other))
        return other.splat(self.lanes) if self.lanes and not other.lanes else other

    def pair(self, other: Any) -> tuple["Value", "Value"]:
        other = self.like(other)
        return other.like(self), other

    def splat(self, lanes: int) -> "Value":
        kind = ir.VectorType(self.type, lanes)
        if isinstance(self.ir, ir.Constant):
            return self.wrap(ir.Constant(kind, [self.ir] * lanes))
        first = self.wrap(self.builder.insert_element(kind(ir.Undefined), self.ir, INT32(0)))
        return first.shuffle(first, [0] * lanes)

    def shuffle(self, other: "Value", picks: Sequence[int]) -> "Value":
        """Lanes picked from this vector followed by the other."""
        mask = ir.Constant(ir.VectorType(INT32, len(picks)), list(picks))
        return self.wrap(self.builder.shuffle_vector(self.ir, other.ir, mask))

    def _shaped(self, dtype: DTypeLike) -> ir.Type:
        return vector_type(dtype, self.lanes) if self.lanes else scalar_type(dtype)

    def astype(self, dtype: DTypeLike) -> "Value":
        """Numeric conversion. Integers widen with zeros, since none that is widened is negative."""
        kind, to_float = self._shaped(dtype), np.dtype(dtype).kind == "f"
        if kind == self.type:
            return self
        if self.is_float != to_float:
            name = "sitofp" if to_float else "fptosi"
        elif to_float:
            name = "fpext" if np.dtype(dtype).itemsize == 8 else "fptrunc"
        else:
            name = "zext" if 8 * np.dtype(dtype).itemsize > self.element.width else "trunc"
        return self.wrap(getattr(self.builder, name)(self.ir, kind))

    def view(self, dtype: DTypeLike) -> "Value":
        """The same bits as another type of the same size."""
        return self.bitcast(self._shaped(dtype))

    def bitcast(self, kind: ir.Type) -> "Value":
        return self.wrap(self.builder.bitcast(self.ir, kind))

    def intrinsic(self, name: str, *others: Any, returns: ir.Type | None = None) -> "Value":
        """Call the LLVM intrinsic that is overloaded on this value's type."""
        full_name = f"llvm.{name}.{_suffix(self.type)}"
        return call(self.builder, full_name, returns or self.type, self, *map(self.like, others))

    def choose(self, if_true: Any, if_false: Any) -> "Value":
        a, b = if_true.pair(if_false) if isinstance(if_true, Value) else if_false.pair(if_true)[::-1]
        return self.wrap(self.builder.select(self.ir, a.ir, b.ir))

    def minimum(self, other: Any) -> "Value":
        """A NaN in this value passes through, as it does in `maximum`."""
        return (self > other).choose(other, self)

    def maximum(self, other: Any) -> "Value":
        return (self < other).choose(other, self)

    def any(self) -> "Value":
        return self.intrinsic("vector.reduce.or", returns=BOOL)

    def __neg__(self) -> "Value":
        return self.wrap(self.builder.fneg(self.ir) if self.is_float else self.builder.neg(self.ir))

    def __invert__(self) -> "Value":
        return self ^ -1

    __add__, __radd__ = _arithmetic("add", "fadd"), _arithmetic("add", "fadd", reflected=True)
    __sub__, __rsub__ = _arithmetic("sub", "fsub"), _arithmetic("sub", "fsub", reflected=True)
    __mul__, __rmul__ = _arithmetic("mul", "fmul"), _arithmetic("mul", "fmul", reflected=True)
    __truediv__, __floordiv__ = _arithmetic("", "fdiv"), _arithmetic("udiv")
    __and__, __or__, __xor__ = _arithmetic("and_"), _arithmetic("or_"), _arithmetic("xor")
    __lshift__, __rshift__ = _arithmetic("shl"), _arithmetic("lshr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    __eq__, __ne__ = _comparison("=="), _comparison("!=")


def call(builder: ir.IRBuilder, name: str, returns: ir.Type, *arguments: Value) -> Value:
    """Call a function by name, declaring it if the module does not have it yet."""
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    function = builder.module.globals.get(name) or ir.Function(builder.module, signature, name)
    return Value(builder, builder.call(function, [argument.ir for argument in arguments]))


class Pointer:
    """The address of an element. Adding to it counts in elements."""

    def __init__(self, address: Value, dtype: DTypeLike) -> None:
        self.address, self.dtype, self.builder = address, np.dtype(dtype), address.builder

    def __add__(self, count: Value | int) -> "Pointer":
        index = count.ir if isinstance(count, Value) else INT64(count)
        moved = self.builder.gep(self.address.ir, [index], source_etype=scalar_type(self.dtype))
        return Pointer(self.address.wrap(moved), self.dtype)

    def load(self, lanes: int = 0, mask: Value | None = None) -> Value:
        """One element, or `lanes` of them; lanes outside the mask are not touched, and read as zero."""
        kind = vector_type(self.dtype, lanes) if lanes else scalar_type(self.dtype)
        if mask is None:
            return self.address.wrap(self.builder.load(self.address.ir, align=self.dtype.itemsize, typ=kind))
        alignment, zeros = self.address.wrap(INT32(self.dtype.itemsize)), self.address.wrap(kind(None))
        return call(
            self.builder, f"llvm.masked.load.{_suffix(kind)}.p0", kind, self.address, alignment, mask, zeros
        )

    def gather(self, offsets: Value, mask: Value) -> Value:
        """The elements at a vector of offsets; lanes outside the mask are not touched, and read as zero."""
        kind, places = vector_type(self.dtype, offsets.lanes), (self + offsets).address
        # llvmlite does not know that a vector of offsets gives a vector of addresses.
        places.type = places.ir.type = ir.VectorType(POINTER, offsets.lanes)
        alignment, zeros = self.address.wrap(INT32(self.dtype.itemsize)), self.address.wrap(kind(None))
        name = f"llvm.masked.gather.{_suffix(kind)}.v{offsets.lanes}p0"
        return call(self.builder, name, kind, places, alignment, mask, zeros)

    def store(self, value: Value, mask: Value | None = None) -> None:
        if mask is None:
            self.builder.store(value.ir, self.address.ir, align=self.dtype.itemsize)
            return
        alignment = value.wrap(INT32(self.dtype.itemsize))
        call(
            self.builder,
            f"llvm.masked.store.{_suffix(value.type)}.p0",
            VOID,
            value,
            self.address,
            alignment,
            mask,
        )

    def load_acquire(self) -> Value:
        """An atomic load, after which everything written before the matching `store_release` is visible."""
        kind = scalar_type(self.dtype)
        return self.address.wrap(self.builder.load_atomic(self.address.ir, "acquire", 8, typ=kind))

    def store_release(self, value: Value) -> None:
        # llvmlite's atomic store insists on a typed pointer.
        typed = self.builder.inttoptr(self.builder.ptrtoint(self.address.ir, INT64), value.type.as_pointer())
        self.builder.store_atomic(value.ir, typed, "release", 8)

    def load_pointer(self, dtype: DTypeLike) -> "Pointer":
        return Pointer(self.address.wrap(self.builder.load(self.address.ir, typ=POINTER)), dtype)

    def prefetch(self, to_write: bool = False) -> None:
        intent, keep_in_l2, data = (self.address.wrap(INT32(flag)) for flag in (int(to_write), 2, 1))
        call(self.builder, "llvm.prefetch.p0", VOID, self.address, intent, keep_in_l2, data)


class Variable:
    """A value that changes across iterations or branches."""

    def __init__(self, initial: Value) -> None:
        self.initial, builder = initial, initial.builder
        entry = ir.IRBuilder(builder.function.entry_basic_block)
        entry.position_at_start(entry.block)
        self.place = entry.alloca(initial.type)
        builder.position_at_end(builder.block)
        self.value = initial

    @property
    def value(self) -> Value:
        return self.initial.wrap(self.initial.builder.load(self.place, typ=self.initial.type))

    @value.setter
    def value(self, new: Value) -> None:
        self.initial.builder.store(new.ir, self.place)


class Code:
    """One function being written."""

    def __init__(self, module: ir.Module, name: str, parameters: Sequence[ir.Type]) -> None:
        self.function = ir.Function(module, ir.FunctionType(VOID, parameters), name)
        self.builder = ir.IRBuilder(self.function.append_basic_block())
        self.arguments = [Value(self.builder, argument) for argument in self.function.args]

    def constant(self, number: float, dtype: DTypeLike = np.int64, lanes: int = 0) -> Value:
        value = Value(
            self.builder, scalar_type(dtype)(float(number) if np.dtype(dtype).kind == "f" else number)
        )
        return value.splat(lanes) if lanes else value

    def lane_numbers(self, lanes: int) -> Value:
        return Value(self.builder, ir.Constant(vector_type(np.int32, lanes), list(range(lanes))))

    def first_lanes(self, count: Value, lanes: int) -> Value:
        """The mask of the first `count` lanes."""
        return self.lane_numbers(lanes) < count.astype(np.int32)

    def call(self, name: str, *arguments: Value, returns: ir.Type = VOID) -> Value:
        return call(self.builder, name, returns, *arguments)

    def when(self, condition: Value) -> Any:
        return self.builder.if_then(condition.ir)

    @contextmanager
    def repeat(self) -> Iterator[Any]:
        """An endless loop. The body leaves it by calling the yielded `leave_if(condition)`."""
        top, after = self.function.append_basic_block(), self.function.append_basic_block()

        def leave_if(condition: Value) -> None:
            onward = self.function.append_basic_block()
            self.builder.cbranch(condition.ir, after, onward)
            self.builder.position_at_end(onward)

        self.builder.branch(top)
        self.builder.position_at_end(top)
        yield leave_if
        self.builder.branch(top)
        self.builder.position_at_end(after)

    @contextmanager
    def loop(self, start: Value | int, stop: Value | int, step: Value | int = 1) -> Iterator[Value]:
        """`for index in range(start, stop, step)`, with a positive step."""
        counter = Variable(start if isinstance(start, Value) else self.constant(start))
        with self.repeat() as leave_if:
            index = counter.value
            leave_if(index >= stop)
            yield index
            counter.value = index + step

    def vectors(self, start: Value, stop: Value, lanes: int) -> Iterator[tuple[Value, Value | None]]:
        """Cover a range: the caller's body is written once for whole vectors, once for a masked rest."""
        rest = (stop - start).maximum(0) & (lanes - 1)
        with self.loop(start, stop - rest, lanes) as index:
            yield index, None
        with self.when(rest > 0):
            yield stop - rest, self.first_lanes(rest, lanes)
