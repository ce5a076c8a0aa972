"""What a worker sends back: the rows that it changed, and by how much, in 16 bits.

A delta is a bfloat16, the upper half of a float32. It cannot overflow, keeps NaN, and its
rounding error (0.2%) is far below the noise of gradient descent.
"""

import numpy as np

from sisg_spark.kernels.jit import kernel
from sisg_spark.kernels.merge import DeltaSums
from sisg_spark.ragged import Array, Ragged


def delta_type(dim: int) -> np.dtype[np.void]:
    """Return the record of one changed row. It is 4-byte aligned for any `dim`."""
    return np.dtype([("row", "<i4"), ("curvature", "<f4"), ("delta", "<u2", (dim,))], align=True)


def deltas_between(start: Array, start_rows: Array, end: Array, curvature: Array) -> Array:
    """Record how each touched row `i` of `end` differs from row `start_rows[i]` of `start`."""
    touched = np.flatnonzero(curvature)
    records = np.zeros(len(touched), delta_type(start.shape[1]))
    records["row"], records["curvature"] = start_rows[touched], curvature[touched]
    _subtract(end, touched, start, start_rows, _halves(records))
    return records


def add_deltas(records: Array, sums: DeltaSums, dim: int) -> None:
    """Add one worker's records to `sums`."""
    rows = records["row"].astype(np.int64)
    sums.curvature[rows] += records["curvature"]  # also refuses a row that is out of range
    sums.workers[rows] += 1
    _accumulate(_halves(records), rows, sums.delta.values, dim)


def row_curvature(word_curvature: Array, rows: Ragged, size: int) -> Array:
    """Return each input row's counter: the sum over the words that use it."""
    curvature = np.zeros(size, np.float32)
    _spread(word_curvature, rows, curvature)
    return curvature


_HEADER = 4  # 16-bit halves before a record's delta


def _halves(records: Array) -> Array:
    """View records as contiguous rows of 16-bit numbers, whose loops LLVM vectorises."""
    return records.view(np.uint16).reshape(len(records), records.itemsize // 2)


@kernel
def _subtract(end: Array, touched: Array, start: Array, start_rows: Array, records: Array) -> None:
    for i, row in enumerate(touched):
        after, before, delta = end[row], start[start_rows[row]], records[i, _HEADER:]
        for j in range(len(before)):
            bits = np.float32(after[j] - before[j]).view(np.uint32)
            delta[j] = (bits + np.uint32(0x8000)) >> np.uint32(16)


@kernel
def _accumulate(records: Array, rows: Array, sums: Array, dim: int) -> None:
    for i, row in enumerate(rows):
        total, delta = sums[row], records[i, _HEADER:]
        for j in range(dim):
            total[j] += np.uint32(np.uint32(delta[j]) << np.uint32(16)).view(np.float32)


@kernel
def _spread(word_curvature: Array, rows: Ragged, curvature: Array) -> None:
    for word, amount in enumerate(word_curvature):
        if amount != 0:
            for row in rows.values[rows.starts[word] : rows.starts[word + 1]]:
                curvature[row] += amount
