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

    @staticmethod
    def over(values: Array) -> "Matrix":
        """Wrap rows that are padded and aligned already."""
        return Matrix(values, (0,) * (values.shape[1] // LANE))

    def part(self, start: int, stop: int | None = None) -> "Matrix":
        return Matrix(self.values[start:stop], self.lanes)

    @staticmethod
    def of(values: Array) -> "Matrix":
        table = Matrix.zeros(*values.shape)
        table.values[:, : values.shape[1]] = values
        return table


def unshared(count: int, kind: type) -> Array:
    """Return a few zeros in cache lines of their own, which one thread may write often."""
    return np.zeros(count + 4 * LANE, kind)[2 * LANE : 2 * LANE + count]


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
    kind, table = signature.args[0], arguments[0]
    values = context.make_array(kind[0])(context, builder, builder.extract_value(table, 0))
    lanes = _row_of(kind).lanes
    first = builder.bitcast(values.data, _LANE_TYPE.as_pointer())
    start = builder.gep(first, [builder.mul(row, row.type(lanes))])
    return [builder.gep(start, [_INT(lane)]) for lane in range(lanes)]


def row_width(table: Any) -> int:
    """Return the floats in a row, from the Numba type of a `Matrix`."""
    return LANE * _row_of(table).lanes


def multiply_add(builder: Any, total: Any, a: Any, b: Any) -> Any:
    product = builder.fmul(a, b, flags=_FUSE)
    return product if total is None else builder.fadd(total, product, flags=_FUSE)


def horizontal_sums(builder: Any, vectors: list[Any]) -> Any:
    """Return a vector whose j-th number is the sum of `vectors[j]`, and whose others are zero.

    Each step adds the halves of two vectors at once, so six sums cost little more than one.
    """
    count, zeros = len(vectors), vectors[0].type(None)
    width = floats = zeros.type.count
    while (width := width // 2) > 0:
        low = [at for at in range(2 * floats) if at // width % 2 == 0]
        vectors = [
            builder.fadd(pick(builder, a, b, low), pick(builder, a, b, [i + width for i in low]))
            for a, b in zip_longest(vectors[::2], vectors[1::2], fillvalue=zeros)
        ]
    return pick(builder, vectors[0], zeros, [j if j < count else floats for j in range(floats)])


def pick(builder: Any, a: Any, b: Any, positions: list[int]) -> Any:
    return builder.shuffle_vector(a, b, ir.VectorType(_INT, len(positions))(positions))


def broadcast(builder: Any, number: Any, floats: int = LANE) -> Any:
    first = builder.insert_element(_LANE_TYPE(None), number, _INT(0))
    return pick(builder, first, first, [0] * floats)


def _prefetch(builder: Any, address: Any) -> None:
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT, _INT, _INT])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    hints = _INT(0), _INT(2), _INT(1)  # to read, into the second-level cache, and of data
    builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), *hints])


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
def add_to(_: Any, table: Any, index: Any, factor: Any, row: Any) -> Any:
    """Add `factor * row` to a row of the table, lane by lane, so that few registers are needed."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        addresses = _addresses(context, builder, signature, arguments)
        factors = broadcast(builder, arguments[2])
        for at, lane in zip(addresses, _split(builder, arguments[3]), strict=True):
            moved = multiply_add(builder, builder.load(at, align=64), factors, lane)
            builder.store(moved, at, align=64)

    return types.void(table, index, types.float32, row), emit


@intrinsic
def prefetch(_: Any, table: Any, index: Any) -> Any:
    """Start to fetch a row that will soon be read and written."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        for at in _addresses(context, builder, signature, arguments):
            _prefetch(builder, at)

    return types.void(table, index), emit


@intrinsic
def prefetch_number(_: Any, numbers: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        _prefetch(builder, builder.gep(data, [arguments[1]]))

    return types.void(numbers, types.intp), emit


@intrinsic
def count_ones(_: Any, bits: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), emit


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
            total = multiply_add(builder, total, a, b)
        return builder.extract_element(horizontal_sums(builder, [total]), _INT(0))

    return types.float32(left, right), emit


@intrinsic
def clip(_: Any, row: Any, low: Any, high: Any) -> Any:
    """Keep each number within two float32 bounds. NaN stays NaN."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = _split(builder, arguments[0])
        for beyond, number in zip("<>", arguments[1:], strict=True):
            bound = broadcast(builder, number)
            lanes = [
                builder.select(builder.fcmp_ordered(beyond, x, bound), bound, x) for x in lanes
            ]
        return cgutils.pack_array(builder, lanes)

    return row(row, types.float32, types.float32), emit


def _define(operation: Any, instruction: str) -> None:
    """Give rows an arithmetic operator, whose other side may be a row or a float32."""

    def result_type(left: Any, right: Any) -> Any:
        rows = {left, right} - {types.float32}
        return row if len(rows) == 1 and isinstance(row := rows.pop(), _Vector) else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = signature.return_type.lanes
        left, right = (
            [broadcast(builder, side)] * lanes if kind == types.float32 else _split(builder, side)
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
