"""Folding the workers' deltas to a row into one delta.

A plain mean keeps only 1/n of what n workers learn about a rare row, and a plain sum overshoots
on a frequent one. The curvature rule moves between the two, by row and by direction. If a row's
loss is quadratic with total curvature x along a direction, one pass covers 1 - exp(-x) of the way
to the minimum, while each of n workers covers 1 - exp(-x/n). So their summed delta is scaled by

    f = (1 - exp(-x)) / (n * (1 - exp(-x/n)))        1 for small x, 1/n for large x

The curvature along a direction is the row's counter (see `Counters`) times the second moment, along
that direction, of the vectors that the row was scored against.

Merging also lets the two tables drift out of balance along the direction that all word vectors
share: words grow long in it and contexts short, which makes every later step noisy. Shrinking one
table along it and scaling up the other by as much changes no score, and so each merge does that.
"""

import math
from typing import NamedTuple

import numpy as np

from sisg_spark.kernels.jit import kernel, step
from sisg_spark.kernels.simd import Matrix, dot, load, store
from sisg_spark.ragged import Array

RANK = 8  # directions treated one by one; the others share their mean second moment
BALANCE = 4.0  # words' second moment to contexts' along the shared direction, as one worker has it


class Spectrum(NamedTuple):
    """The second moment of the vectors that a table's rows are scored against."""

    directions: Matrix  # its leading eigenvectors
    moments: Array  # their eigenvalues, then one value for all the remaining directions

    @staticmethod
    def of(second_moment: Array, workers: int) -> "Spectrum":
        values, vectors = np.linalg.eigh(second_moment)  # ascending
        minor = max(len(values) - RANK, 1)
        moments = np.append(values[minor:], minor_damping(workers) * values[:minor].mean())
        return Spectrum(Matrix.of(vectors[:, minor:].T), np.maximum(moments, 1e-8))


def minor_damping(workers: int) -> float:
    """Return extra damping for the minor directions: 1 at two workers, 1.5 at 32.

    Without it, rare words' own rows outgrow their n-grams, and syntactic analogies suffer.
    """
    return 1 + math.log2(workers / 2) / 8


class Scaling(NamedTuple):
    """Scales rows by `factor` along one unit direction."""

    direction: Matrix
    factor: float

    @staticmethod
    def none(dim: int) -> "Scaling":
        return Scaling(Matrix.zeros(1, dim), 1.0)


def rebalancing(word_moment: Array, context_moment: Array) -> tuple[Scaling, Scaling]:
    """Return the scalings of the input table and of the context table."""
    values, vectors = np.linalg.eigh(word_moment)
    shared = vectors[:, -1]
    in_words, in_contexts = values[-1], shared @ context_moment @ shared
    factor = 1.0
    if in_words > BALANCE * in_contexts > 0:
        factor = float(BALANCE * in_contexts / in_words) ** 0.25
    return Scaling(Matrix.of(shared[None]), factor), Scaling(Matrix.of(shared[None]), 1 / factor)


class DeltaSums(NamedTuple):
    """The deltas to a range of rows, added up over the workers."""

    delta: Matrix
    curvature: Array  # float32
    workers: Array  # int32: how many touched the row

    @staticmethod
    def zeros(rows: int, dim: int) -> "DeltaSums":
        curvature, workers = np.zeros(rows, np.float32), np.zeros(rows, np.int32)
        return DeltaSums(Matrix.zeros(rows, dim), curvature, workers)


@kernel
def scale_by_curvature(sums: DeltaSums, spectrum: Spectrum, damping: float) -> None:
    """Turn the summed deltas into the merged ones. More `damping` moves toward the mean."""
    for row, workers in enumerate(sums.workers):
        if workers > 1:
            curvature = damping * sums.curvature[row]
            total = load(sums.delta, row)
            common = _merge_factor(curvature * spectrum.moments[-1], workers)
            merged = np.float32(common) * total
            for j in range(len(spectrum.moments) - 1):
                direction = load(spectrum.directions, j)
                extra = _merge_factor(curvature * spectrum.moments[j], workers) - common
                merged += np.float32(extra * dot(direction, total)) * direction
            store(sums.delta, row, merged)


def scale_to_mean(sums: DeltaSums) -> None:
    """Turn the summed deltas into their mean over the workers that touched each row."""
    sums.delta.values[:] /= np.maximum(sums.workers, 1, dtype=np.float32)[:, None]


@kernel
def apply(sums: DeltaSums, scaling: Scaling, values: Array) -> float:
    """Add the deltas to `values` and scale them. Return the new rows' summed squared length."""
    direction, extra = load(scaling.direction, 0), np.float32(scaling.factor - 1)
    squared_length = 0.0
    for row in range(len(values)):
        weights, scratch = values[row], sums.delta.values[row]
        for j in range(len(weights)):
            scratch[j] += weights[j]
        merged = load(sums.delta, row)
        merged += extra * dot(merged, direction) * direction
        store(sums.delta, row, merged)
        for j in range(len(weights)):
            weights[j] = scratch[j]
        squared_length += dot(merged, merged)
    return squared_length


@step
def _merge_factor(x: float, workers: int) -> float:
    if x < 0.01:  # the series to first order, which most rows take
        return 1 - 0.5 * x * (1 - 1 / workers)
    return math.expm1(-x) / (workers * math.expm1(-x / workers))
