"""Rows of weights as values that live in vector registers.

In a kernel, `load(table, i)` gives a row that supports `dot(a, b)`, and `+ - * /` number by
number, with another row or with one float32.
The row's width is part of the table's Numba type, so every operation is unrolled for it. LLVM
lowers the 16-float lanes to whatever the CPU has: AVX-512, AVX2, SSE or NEON.
"""

import operator
from itertools import zip_longest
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

    def part(self, start: int, stop: int | None = None) -> "Matrix":
        return Matrix(self.values[start:stop], self.lanes)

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


def _indices(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """For (_, indices, first, size, ...), load those indices."""
    indices = context.make_array(signature.args[1])(context, builder, arguments[1])
    start = builder.gep(indices.data, [arguments[2]])
    places = [builder.gep(start, [_INT(j)]) for j in range(signature.args[3].literal_value)]
    return [builder.zext(builder.load(at), arguments[2].type) for at in places]


def _group(context: Any, builder: Any, signature: Any, arguments: Any) -> list[list[Any]]:
    """For (matrix, indices, first, size, ...), point at the lanes of each row."""
    rows = _indices(context, builder, signature, arguments)
    return [_lanes_at(context, builder, signature.args[0], arguments[0], row) for row in rows]


def _multiply_add(builder: Any, total: Any, a: Any, b: Any) -> Any:
    product = builder.fmul(a, b, flags=_FUSE)
    return product if total is None else builder.fadd(total, product, flags=_FUSE)


def _summed(builder: Any, lanes: list[Any]) -> Any:
    """Return a lane whose j-th number is the sum of `lanes[j]`, and whose others are zero.

    Each step adds the halves of two lanes at once, so six sums cost little more than one.
    """
    count, width, zeros = len(lanes), LANE, _LANE_TYPE(None)
    while (width := width // 2) > 0:
        low = [at for at in range(2 * LANE) if at // width % 2 == 0]
        lanes = [
            builder.fadd(_pick(builder, a, b, low), _pick(builder, a, b, [i + width for i in low]))
            for a, b in zip_longest(lanes[::2], lanes[1::2], fillvalue=zeros)
        ]
    return _pick(builder, lanes[0], zeros, [j if j < count else LANE for j in range(LANE)])


def _pick(builder: Any, a: Any, b: Any, positions: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(_INT, LANE)(positions))


def _spread(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_LANE_TYPE(None), number, _INT(0))
    return _pick(builder, first, first, [0] * LANE)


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
        return builder.extract_element(_summed(builder, [total]), _INT(0))

    return types.float32(left, right), emit


@intrinsic
def clip(_: Any, row: Any, low: Any, high: Any) -> Any:
    """Keep each number within two float32 bounds. NaN stays NaN."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = _split(builder, arguments[0])
        for beyond, number in zip("<>", arguments[1:], strict=True):
            bound = _spread(builder, number)
            lanes = [
                builder.select(builder.fcmp_ordered(beyond, x, bound), bound, x) for x in lanes
            ]
        return cgutils.pack_array(builder, lanes)

    return row(row, types.float32, types.float32), emit


@intrinsic(prefer_literal=True)
def take(_: Any, numbers: Any, indices: Any, first: Any, size: Any) -> Any:
    """Return one lane with `numbers[indices[first:first + size]]`, where `size` is a constant."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        lane = _LANE_TYPE(None)
        for j, at in enumerate(_indices(context, builder, signature, arguments)):
            lane = builder.insert_element(lane, builder.load(builder.gep(data, [at])), _INT(j))
        return cgutils.pack_array(builder, [lane])

    return _Vector(1)(numbers, indices, types.intp, size), emit


# The next two treat rows `indices[first:first + size]` at once, where `size` is a constant. They
# go lane by lane, so that no row has to be held whole: wide rows would spill out of the registers.


@intrinsic(prefer_literal=True)
def dots(_: Any, matrix: Any, indices: Any, first: Any, size: Any, h: Any) -> Any:
    """Return one lane with dot(h, u) for each row u."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows = _group(context, builder, signature, arguments)
        totals = [None] * len(rows)
        for lane, of_h in enumerate(_split(builder, arguments[4])):
            for j, row in enumerate(rows):
                u = builder.load(row[lane], align=64)
                totals[j] = _multiply_add(builder, totals[j], of_h, u)
        return cgutils.pack_array(builder, [_summed(builder, totals)])

    return _Vector(1)(matrix, indices, types.intp, size, h), emit


@intrinsic(prefer_literal=True)
def exchange(
    _: Any,
    matrix: Any,
    indices: Any,
    first: Any,
    size: Any,
    gains: Any,
    steps: Any,
    h: Any,
    total: Any,
) -> Any:
    """For each row u, add gain * u to `total`, and step * h to u. Return the new total."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows = _group(context, builder, signature, arguments)
        both = [_split(builder, argument)[0] for argument in arguments[4:6]]
        factors = [
            [_pick(builder, lane, lane, [j] * LANE) for lane in both] for j in range(len(rows))
        ]
        totals = _split(builder, arguments[7])
        for lane, of_h in enumerate(_split(builder, arguments[6])):
            for row, (gain, step) in zip(rows, factors, strict=True):
                u = builder.load(row[lane], align=64)
                totals[lane] = _multiply_add(builder, totals[lane], gain, u)
                builder.store(_multiply_add(builder, u, step, of_h), row[lane], align=64)
        return cgutils.pack_array(builder, totals)

    return total(matrix, indices, types.intp, size, gains, steps, h, total), emit


def _define(operation: Any, instruction: str) -> None:
    """Give rows an arithmetic operator, whose other side may be a row or a float32."""

    def result_type(left: Any, right: Any) -> Any:
        rows = {left, right} - {types.float32}
        return row if len(rows) == 1 and isinstance(row := rows.pop(), _Vector) else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = signature.return_type.lanes
        left, right = (
            [_spread(builder, side)] * lanes if kind == types.float32 else _split(builder, side)
            for kind, side in zip(signature.args, arguments, strict=True)
        )
        apply = getattr(builder, instruction)
        results = [apply(a, b, flags=_FUSE) for a, b in zip(left, right, strict=True)]
        return cgutils.pack_array(builder, results)

    type_callable(operation)(lambda _: result_type)
    for sides in (_Vector, _Vector), (types.float32, _Vector), (_Vector, types.float32):
        lower_builtin(operation, *sides)(emit)


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
