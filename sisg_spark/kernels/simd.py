"""Rows of weights as values that live in vector registers.

In a kernel, `load(table, i)` gives a row that supports `a + b`, `a - b`, `x * a` and `dot(a, b)`.
The row's width is part of the table's Numba type, so every operation is unrolled for it. LLVM
lowers the 16-float lanes to whatever the CPU has: AVX-512, AVX2, SSE or NEON.
"""

import operator
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from sisg_spark.ragged import Array

LANE = 16  # floats in a cache line
_LANE_TYPE = ir.VectorType(ir.FloatType(), LANE)
_INT = ir.IntType(32)
_FUSE = ("contract",)  # lets a multiply and an add become one instruction, and nothing more


class Matrix(NamedTuple):
    """Rows padded with zeros to whole cache lines, and aligned to them."""

    values: Array  # float32 (rows, padded width)
    lanes: tuple[int, ...]  # only its length matters: it carries the width into the Numba type

    @staticmethod
    def zeros(rows: int, dim: int) -> "Matrix":
        width = padded(dim)
        memory = np.zeros(rows * width + LANE, np.float32)
        skip = -(memory.ctypes.data // 4) % LANE
        values = memory[skip : skip + rows * width].reshape(rows, width)
        return Matrix(values, (0,) * (width // LANE))

    @staticmethod
    def of(values: Array) -> "Matrix":
        table = Matrix.zeros(*values.shape)
        table.values[:, : values.shape[1]] = values
        return table


def padded(dim: int) -> int:
    return -(-dim // LANE) * LANE


class _Vector(types.Type):
    def __init__(self, lanes: int) -> None:
        self.lanes = lanes
        super().__init__(f"Vector{lanes}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, row: _Vector) -> None:
        super().__init__(manager, row, ir.ArrayType(_LANE_TYPE, row.lanes))


def _row_of(table: Any) -> _Vector:
    return _Vector(len(table[1]))


def _split(builder: Any, row: Any) -> list[Any]:
    return [builder.extract_value(row, lane) for lane in range(row.type.count)]


def _addresses(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """Return a pointer to each lane of the row that (table, index, ...) names."""
    row = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return _lanes_at(context, builder, signature.args[0], arguments[0], row)


def _lanes_at(context: Any, builder: Any, kind: Any, table: Any, row: Any) -> list[Any]:
    values = context.make_array(kind[0])(context, builder, builder.extract_value(table, 0))
    lanes = _row_of(kind).lanes
    first = builder.bitcast(values.data, _LANE_TYPE.as_pointer())
    start = builder.gep(first, [builder.mul(row, row.type(lanes))])
    return [builder.gep(start, [_INT(lane)]) for lane in range(lanes)]


def _group(context: Any, builder: Any, signature: Any, arguments: Any) -> tuple[Any, Any]:
    """For (table, indices, numbers, first, size, ...), point at each row and at its number."""

    def elements(argument: int) -> list[Any]:
        array = context.make_array(signature.args[argument])(context, builder, arguments[argument])
        start = builder.gep(array.data, [arguments[3]])
        return [builder.gep(start, [_INT(j)]) for j in range(signature.args[4].literal_value)]

    rows = [builder.zext(builder.load(at), arguments[3].type) for at in elements(1)]
    table = signature.args[0], arguments[0]
    return [_lanes_at(context, builder, *table, row) for row in rows], elements(2)


def _multiply_add(builder: Any, total: Any, a: Any, b: Any) -> Any:
    product = builder.fmul(a, b, flags=_FUSE)
    return product if total is None else builder.fadd(total, product, flags=_FUSE)


def _summed(builder: Any, lane: Any) -> Any:
    while (half := lane.type.count // 2) > 0:
        picks = [ir.VectorType(_INT, half)(list(range(at, at + half))) for at in (0, half)]
        lane = builder.fadd(*[builder.shuffle_vector(lane, lane, pick) for pick in picks])
    return builder.extract_element(lane, _INT(0))


def _spread(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_LANE_TYPE(None), number, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, LANE)(None))


@intrinsic
def load(_: Any, table: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        addresses = _addresses(context, builder, signature, arguments)
        return cgutils.pack_array(builder, [builder.load(at, align=64) for at in addresses])

    return _row_of(table)(table, index), emit


@intrinsic
def store(_: Any, table: Any, index: Any, row: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        addresses = _addresses(context, builder, signature, arguments)
        for at, lane in zip(addresses, _split(builder, arguments[2]), strict=True):
            builder.store(lane, at, align=64)

    return types.void(table, index, row), emit


@intrinsic
def prefetch(_: Any, table: Any, index: Any) -> Any:
    """Start to fetch a row that will soon be read and written."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for_writing, keep_close, is_data = _INT(1), _INT(3), _INT(1)
        for at in _addresses(context, builder, signature, arguments):
            address = builder.bitcast(at, cgutils.voidptr_t)
            builder.call(function, [address, for_writing, keep_close, is_data])

    return types.void(table, index), emit


@intrinsic
def zero_row(_: Any, table: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_value_type(signature.return_type)(None)

    return _row_of(table)(table), emit


@intrinsic
def dot(_: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        total = None
        for a, b in zip(*(_split(builder, row) for row in arguments), strict=True):
            total = _multiply_add(builder, total, a, b)
        return _summed(builder, total)

    return types.float32(left, right), emit


# The next two treat rows `indices[first:first + size]` at once, where `size` is a constant. They
# go lane by lane, so that no row has to be held whole: wide rows would spill out of the registers.


@intrinsic(prefer_literal=True)
def dots(_: Any, table: Any, indices: Any, scores: Any, first: Any, size: Any, h: Any) -> Any:
    """For each row u, set its score to dot(h, u)."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        rows, places = _group(context, builder, signature, arguments)
        totals = [None] * len(rows)
        for lane, of_h in enumerate(_split(builder, arguments[5])):
            for j, row in enumerate(rows):
                u = builder.load(row[lane], align=64)
                totals[j] = _multiply_add(builder, totals[j], of_h, u)
        for total, place in zip(totals, places, strict=True):
            builder.store(_summed(builder, total), place)

    return types.void(table, indices, scores, types.intp, size, h), emit


@intrinsic(prefer_literal=True)
def exchange(
    _: Any, table: Any, indices: Any, gains: Any, first: Any, size: Any, h: Any, total: Any
) -> Any:
    """For each row u, add gain * u to `total` and gain * h to u. Return the new total."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows, places = _group(context, builder, signature, arguments)
        factors = [_spread(builder, builder.load(place)) for place in places]
        totals = _split(builder, arguments[6])
        for lane, of_h in enumerate(_split(builder, arguments[5])):
            for row, gain in zip(rows, factors, strict=True):
                u = builder.load(row[lane], align=64)
                totals[lane] = _multiply_add(builder, totals[lane], gain, u)
                builder.store(_multiply_add(builder, u, gain, of_h), row[lane], align=64)
        return cgutils.pack_array(builder, totals)

    return total(table, indices, gains, types.intp, size, h, total), emit


@type_callable(operator.add)
@type_callable(operator.iadd)
@type_callable(operator.sub)
def _type_add(_: Any) -> Any:
    return lambda left, right: left if isinstance(left, _Vector) and left == right else None


@lower_builtin(operator.add, _Vector, _Vector)
@lower_builtin(operator.iadd, _Vector, _Vector)
def _emit_add(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pairs = zip(*(_split(builder, row) for row in arguments), strict=True)
    return cgutils.pack_array(builder, [builder.fadd(a, b, flags=_FUSE) for a, b in pairs])


@lower_builtin(operator.sub, _Vector, _Vector)
def _emit_subtract(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    pairs = zip(*(_split(builder, row) for row in arguments), strict=True)
    return cgutils.pack_array(builder, [builder.fsub(a, b) for a, b in pairs])


@type_callable(operator.mul)
def _type_scale(_: Any) -> Any:
    return lambda number, row: row if number == types.float32 and isinstance(row, _Vector) else None


@lower_builtin(operator.mul, types.float32, _Vector)
def _emit_scale(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    spread = _spread(builder, arguments[0])
    lanes = [builder.fmul(spread, lane, flags=_FUSE) for lane in _split(builder, arguments[1])]
    return cgutils.pack_array(builder, lanes)
