"""Folding the workers' changes to a row into one change.

A plain mean keeps only 1/n of what n workers learn about a rare row, and a plain sum overshoots
on a frequent one. The curvature rule moves between the two, by row and by direction. If a row's
loss is quadratic with total curvature x along a direction, one pass covers 1 - exp(-x) of the way
to the minimum, while each of n workers covers 1 - exp(-x/n). So their summed change is scaled by

    f = (1 - exp(-x)) / (n * (1 - exp(-x/n)))        1 for small x, 1/n for large x

The curvature along a direction is the row's counter (see `Tally`) times the second moment, along
that direction, of the vectors that the row was scored against.
"""

import math
from typing import NamedTuple

import numpy as np

from sisg_spark.learning.compiling import kernel, step
from sisg_spark.learning.simd import Table, dot, load, store
from sisg_spark.ragged import Array

RANK = 8  # directions treated one by one; the others share their mean second moment


class Geometry(NamedTuple):
    """The second moment of the vectors that a table's rows are scored against."""

    directions: Table  # its leading eigenvectors
    moments: Array  # their eigenvalues, then the mean of the remaining ones

    @staticmethod
    def of(second_moment: Array) -> "Geometry":
        values, vectors = np.linalg.eigh(
            np.nan_to_num(second_moment, posinf=0, neginf=0)
        )  # ascending
        rest = max(len(values) - RANK, 1)
        moments = np.maximum(np.append(values[rest:], values[:rest].mean()), 1e-8)
        return Geometry(Table.of(vectors[:, rest:].T), moments)


class Sums(NamedTuple):
    """The changes to a range of rows, added up over the workers."""

    change: Table
    curvature: Array  # float32
    workers: Array  # int32: how many touched the row

    @staticmethod
    def zeros(rows: int, dim: int) -> "Sums":
        return Sums(Table.zeros(rows, dim), np.zeros(rows, np.float32), np.zeros(rows, np.int32))


@kernel
def scale_by_curvature(sums: Sums, geometry: Geometry, caution: float) -> None:
    """Turn the summed changes into the merged ones. More `caution` moves toward the mean."""
    for row, workers in enumerate(sums.workers):
        if workers > 1:
            curvature = caution * sums.curvature[row]
            total = load(sums.change, row)
            common = _share(curvature * geometry.moments[-1], workers)
            merged = np.float32(common) * total
            for j in range(len(geometry.moments) - 1):
                direction = load(geometry.directions, j)
                extra = _share(curvature * geometry.moments[j], workers) - common
                merged += np.float32(extra * dot(direction, total)) * direction
            store(sums.change, row, merged)


def scale_to_mean(sums: Sums) -> None:
    """Turn the summed changes into their mean over the workers that touched each row."""
    sums.change.values[:] /= np.maximum(sums.workers, 1, dtype=np.float32)[:, None]


@kernel
def apply(sums: Sums, values: Array) -> float:
    """Add the changes to `values`, and return the summed squared length of the new rows."""
    squared_length = 0.0
    for row in range(len(values)):
        weights, change = values[row], sums.change.values[row]
        for j in range(len(weights)):
            change[j] += weights[j]
        for j in range(len(weights)):
            weights[j] = change[j]
        padded_row = load(sums.change, row)
        squared_length += dot(padded_row, padded_row)
    return squared_length


@step
def _share(x: float, workers: int) -> float:
    if x < 0.01:  # the series to first order, which most rows take
        return 1 - 0.5 * x * (1 - 1 / workers)
    return math.expm1(-x) / (workers * math.expm1(-x / workers))
