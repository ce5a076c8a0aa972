"""Folding the workers' changes to a row into one change.

A plain mean keeps only 1/n of what n workers learn about a rare row, and a plain sum overshoots
on a frequent one. The curvature rule moves between the two, by row and by direction. If a row's
loss is quadratic with total curvature x along a direction, one pass covers 1 - exp(-x) of the way
to the minimum, while each of n workers covers 1 - exp(-x/n). So their summed change is scaled by

    f = (1 - exp(-x)) / (n * (1 - exp(-x/n)))        1 for small x, 1/n for large x

The curvature along a direction is the row's counter (see `Tally`) times the second moment, along
that direction, of the vectors that the row was scored against.

Merging also lets the two tables drift out of balance along the direction that all word vectors
share: words grow long in it and contexts short, which makes every later step noisy. Shrinking one
table along it and stretching the other by as much changes no score, and so each merge does that.
"""

import math
from typing import NamedTuple

import numpy as np

from sisg_spark.learning.compiling import kernel, step
from sisg_spark.learning.simd import Table, dot, load, store
from sisg_spark.ragged import Array

RANK = 8  # directions treated one by one; the others share their mean second moment
BALANCE = 4.0  # words' second moment to contexts' along the shared direction, as one worker has it


class Geometry(NamedTuple):
    """The second moment of the vectors that a table's rows are scored against."""

    directions: Table  # its leading eigenvectors
    moments: Array  # their eigenvalues, then one value for all the remaining directions

    @staticmethod
    def of(second_moment: Array, workers: int) -> "Geometry":
        values, vectors = np.linalg.eigh(second_moment)  # ascending
        minor = max(len(values) - RANK, 1)
        moments = np.append(values[minor:], minor_caution(workers) * values[:minor].mean())
        return Geometry(Table.of(vectors[:, minor:].T), np.maximum(moments, 1e-8))


def minor_caution(workers: int) -> float:
    """Return extra caution for the minor directions: 1 at two workers, 1.5 at 32.

    Without it, rare words' own rows outgrow their n-grams, and syntactic analogies suffer.
    """
    return 1 + math.log2(workers / 2) / 8


class Stretch(NamedTuple):
    """Scales rows by `factor` along one unit direction."""

    direction: Table
    factor: float

    @staticmethod
    def none(dim: int) -> "Stretch":
        return Stretch(Table.zeros(1, dim), 1.0)


def rebalancing(word_moment: Array, context_moment: Array) -> tuple[Stretch, Stretch]:
    """Return the stretches of the input table and of the context table."""
    values, vectors = np.linalg.eigh(word_moment)
    shared = vectors[:, -1]
    in_words, in_contexts = values[-1], shared @ context_moment @ shared
    factor = 1.0
    if in_words > BALANCE * in_contexts > 0:
        factor = float(BALANCE * in_contexts / in_words) ** 0.25
    return Stretch(Table.of(shared[None]), factor), Stretch(Table.of(shared[None]), 1 / factor)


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
def apply(sums: Sums, stretch: Stretch, values: Array) -> float:
    """Add the changes to `values` and stretch them. Return the new rows' summed squared length."""
    direction, extra = load(stretch.direction, 0), np.float32(stretch.factor - 1)
    squared_length = 0.0
    for row in range(len(values)):
        weights, scratch = values[row], sums.change.values[row]
        for j in range(len(weights)):
            scratch[j] += weights[j]
        merged = load(sums.change, row)
        merged += extra * dot(merged, direction) * direction
        store(sums.change, row, merged)
        for j in range(len(weights)):
            weights[j] = scratch[j]
        squared_length += dot(merged, merged)
    return squared_length


@step
def _share(x: float, workers: int) -> float:
    if x < 0.01:  # the series to first order, which most rows take
        return 1 - 0.5 * x * (1 - 1 / workers)
    return math.expm1(-x) / (workers * math.expm1(-x / workers))
