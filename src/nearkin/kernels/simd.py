"""Explicit SIMD: a thin layer of Python operators over LLVM's generic vectors.

Code that uses it is traced, not run: each operator emits an instruction, and Python loops unroll.
Nothing here names an instruction set. LLVM splits a vector into as many registers as the CPU needs,
and neither reorders nor fuses float operations unless asked, so the bits are the same everywhere.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils

LOADS_AHEAD = 8
"""How many steps of a scatter to load before storing any: on some CPUs, loads wait for stores."""

_builders: list[ir.IRBuilder] = []


@contextmanager
def emitting(builder: ir.IRBuilder) -> Iterator[None]:
    """Send instructions to `builder`. The caller holds Numba's compiler lock."""
    _builders.append(builder)
    try:
        yield
    finally:
        _builders.pop()


def _llvm_type(dtype: Any, lanes: int = 1) -> Any:
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        element = ir.DoubleType() if dtype.itemsize == 8 else ir.FloatType()
    else:
        element = ir.IntType(1 if dtype.kind == "b" else 8 * dtype.itemsize)
    return element if lanes == 1 else ir.VectorType(element, lanes)


def _operator(on_integers: str, on_floats: str = "") -> Callable[["Value", Any], "Value"]:
    def apply(self: "Value", other: Any) -> "Value":
        emit = getattr(_builders[-1], on_floats if self.dtype.kind == "f" else on_integers)
        return Value(emit(self.node, self.like(other).node), self.dtype)

    return apply


def _comparison(symbol: str) -> Callable[["Value", Any], "Value"]:
    def apply(self: "Value", other: Any) -> "Value":
        name = {"f": "fcmp_ordered", "i": "icmp_signed", "u": "icmp_unsigned"}[self.dtype.kind]
        # Python swaps the sides when the right one is a Variable, so either may be the scalar.
        left = self.spread(max(self.lanes, getattr(other, "lanes", 1)))
        return Value(getattr(_builders[-1], name)(symbol, left.node, left.like(other).node), bool)

    return apply


class Value:
    """A scalar or a vector in a register. Comparisons with NaN are false."""

    def __init__(self, node: Any, dtype: Any):
        self._node, self.dtype = node, np.dtype(dtype)
        self.lanes: int = getattr(node.type, "count", 1)

    @property
    def node(self) -> Any:
        return self._node

    __add__ = __radd__ = _operator("add", "fadd")
    __sub__ = _operator("sub", "fsub")
    __mul__ = __rmul__ = _operator("mul", "fmul")
    __truediv__ = _operator("", "fdiv")
    __and__ = _operator("and_")
    __or__ = _operator("or_")
    __lshift__ = _operator("shl")
    __rshift__ = _operator("lshr")
    __lt__, __le__, __gt__, __ge__ = map(_comparison, ("<", "<=", ">", ">="))
    equals, differs = _comparison("=="), _comparison("!=")

    def like(self, other: Any) -> "Value":
        """A Python number or a scalar, spread over as many lanes as this value has."""
        if not isinstance(other, Value):
            return constant(other, self.dtype, self.lanes)
        return other.spread(self.lanes)

    def spread(self, lanes: int) -> "Value":
        if lanes == self.lanes:
            return self
        blank = ir.Constant(_llvm_type(self.dtype, lanes), ir.Undefined)
        first = _builders[-1].insert_element(blank, self.node, ir.IntType(32)(0))
        return Value(first, self.dtype).pick([0] * lanes)

    def pick(self, lanes: Sequence[int]) -> "Value":
        if self.lanes == len(lanes) == 1:
            return self
        if len(lanes) == 1:
            node = _builders[-1].extract_element(self.node, ir.IntType(32)(lanes[0]))
        else:
            choice = _llvm_type(np.int32, len(lanes))(list(lanes))
            node = _builders[-1].shuffle_vector(self.node, self.node, choice)
        return Value(node, self.dtype)

    def pairs(self) -> tuple["Value", "Value"]:
        """The even lanes and the odd lanes."""
        return self.pick(range(0, self.lanes, 2)), self.pick(range(1, self.lanes, 2))

    def reduce(self, combine: Callable[["Value", "Value"], "Value"], lanes: int = 1) -> "Value":
        """Combine neighbouring lanes, again and again, until `lanes` are left."""
        return self if self.lanes == lanes else combine(*self.pairs()).reduce(combine, lanes)

    def fold(self, combine: Callable[["Value", "Value"], "Value"]) -> "Value":
        """Combine all the lanes, half with half: quicker than `reduce`, where any order will do."""
        if self.lanes == 1:
            return self
        half = self.lanes // 2
        return combine(self.pick(range(half)), self.pick(range(half, self.lanes))).fold(combine)

    def to(self, dtype: Any) -> "Value":
        """Convert each lane."""
        old, new = self.dtype, np.dtype(dtype)
        widening = new.itemsize > old.itemsize or old.kind == "b"
        if old.kind == "f":
            name = "fptosi" if new.kind != "f" else "fpext" if widening else "fptrunc"
        elif new.kind == "f":
            name = "sitofp" if old.kind == "i" else "uitofp"
        else:
            name = "trunc" if not widening else "sext" if old.kind == "i" else "zext"
        return Value(getattr(_builders[-1], name)(self.node, _llvm_type(new, self.lanes)), new)

    def view(self, dtype: Any) -> "Value":
        """The same bits as lanes of another type. A comparison has one bit a lane."""
        bits = self.lanes * (1 if self.dtype.kind == "b" else 8 * self.dtype.itemsize)
        lanes = bits // (8 * np.dtype(dtype).itemsize)
        return Value(_builders[-1].bitcast(self.node, _llvm_type(dtype, lanes)), dtype)

    def lowest_bit(self) -> "Value":
        """The position of the lowest set bit of a value that is not 0."""
        return Value(_builders[-1].cttz(self.node, cgutils.true_bit), self.dtype)

    def apply(self, intrinsic: str, *others: Any) -> "Value":
        """Call one of LLVM's lane-wise intrinsics, such as sqrt or fabs."""
        nodes = [self.node, *(self.like(other).node for other in others)]
        element = f"{'f' if self.dtype.kind == 'f' else 'i'}{8 * self.dtype.itemsize}"
        suffix = element if self.lanes == 1 else f"v{self.lanes}{element}"
        result = _call_llvm(f"llvm.{intrinsic}.{suffix}", nodes[0].type, nodes)
        return Value(result, self.dtype)


class Variable(Value):
    """A value that changes as a loop runs."""

    def __init__(self, initial: Value):
        super().__init__(initial.node, initial.dtype)
        self._slot = cgutils.alloca_once(_builders[-1], self._node.type)
        self.set(initial)

    @property
    def node(self) -> Any:
        return _builders[-1].load(self._slot)

    def set(self, value: Any) -> None:
        _builders[-1].store(self.like(value).node, self._slot)


class Pointer:
    """The address of an element in an array."""

    def __init__(self, node: Any, dtype: Any):
        self.dtype = np.dtype(dtype)
        self.node = _builders[-1].bitcast(node, _llvm_type(dtype).as_pointer())

    def __add__(self, offset: Value | int) -> "Pointer":
        step = offset.to(np.int64) if isinstance(offset, Value) else constant(offset, np.int64)
        return Pointer(_builders[-1].gep(self.node, [step.node]), self.dtype)

    def view(self, dtype: Any) -> "Pointer":
        return Pointer(self.node, dtype)

    def _at(self, offset: Value | int, lanes: int) -> Any:
        target = _llvm_type(self.dtype, lanes).as_pointer()
        return _builders[-1].bitcast((self + offset).node, target)

    def load(self, offset: Value | int, lanes: int = 1) -> Value:
        return Value(_builders[-1].load(self._at(offset, lanes), align=1), self.dtype)

    __getitem__ = load

    def reload(self, offset: int) -> Value:
        """Load one element, here and every time: LLVM will not lift it out of a loop."""
        node = _builders[-1].load_atomic(self._at(offset, 1), "monotonic", self.dtype.itemsize)
        return Value(node, self.dtype)

    def __setitem__(self, offset: Value | int, value: Value) -> None:
        _builders[-1].store(value.node, self._at(offset, value.lanes), align=1)

    def prefetch(self) -> None:
        read, keep, data = (ir.IntType(32)(flag) for flag in (0, 3, 1))
        _call_llvm("llvm.prefetch.p0", ir.VoidType(), [self.view(np.uint8).node, read, keep, data])


Bytes = Annotated[Pointer, np.uint8]
Int32s = Annotated[Pointer, np.int32]
Int64s = Annotated[Pointer, np.int64]
Floats = Annotated[Pointer, np.float32]
Doubles = Annotated[Pointer, np.float64]


def _call_llvm(name: str, result: Any, nodes: list[Any]) -> Any:
    builder = _builders[-1]
    signature = ir.FunctionType(result, [node.type for node in nodes])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), nodes)


def constant(number: float, dtype: Any, lanes: int = 1) -> Value:
    return Value(_llvm_type(dtype, lanes)(number if lanes == 1 else [number] * lanes), dtype)


def vector(numbers: Sequence[float], dtype: Any) -> Value:
    return Value(_llvm_type(dtype, len(numbers))(list(numbers)), dtype)


def stack_space(dtype: Any, size: int) -> Pointer:
    with _builders[-1].goto_entry_block():
        node = _builders[-1].alloca(_llvm_type(dtype), size)
    return Pointer(node, dtype)


def stack_zeros(dtype: Any, size: int) -> Pointer:
    array = stack_space(dtype, size)
    array[0] = constant(0, dtype, size)
    return array


def where(condition: Value, chosen: Value, otherwise: Any) -> Value:
    node = _builders[-1].select(condition.node, chosen.node, chosen.like(otherwise).node)
    return Value(node, chosen.dtype)


def add(left: Value, right: Any) -> Value:
    return left + right


def smaller(left: Value, right: Any) -> Value:
    return where(left < right, left, right)


def larger(left: Value, right: Any) -> Value:
    return where(left > right, left, right)


@contextmanager
def loop(start: Value | int, stop: Value | int, step: int = 1) -> Iterator[Value]:
    """`for index in range(start, stop, step)`, at run time."""
    bounds = [constant(0, np.int64).like(bound).node for bound in (start, stop, step)]
    with cgutils.for_range_slice(_builders[-1], *bounds) as (index, _):
        yield Value(index, np.int64)


def runs(start: Value, stop: Value, lanes: int) -> list[tuple[Value, Value, int]]:
    """The arguments of two loops that cover a range: in whole vectors, then one by one."""
    middle = stop - ((stop - start) & (lanes - 1))
    return [(start, middle, lanes), (middle, stop, 1)]


@contextmanager
def loop_while(condition: Callable[[], Value]) -> Iterator[None]:
    builder = _builders[-1]
    test, body, end = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    builder.cbranch(condition().node, body, end)
    builder.position_at_end(body)
    yield
    builder.branch(test)
    builder.position_at_end(end)


def only_if(condition: Value) -> Any:
    return _builders[-1].if_then(condition.node)
