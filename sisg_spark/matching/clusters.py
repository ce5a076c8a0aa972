"""Unit vectors grouped by k-means, so that a query is compared with only the nearest groups."""

import math

import numpy as np

from sisg_spark.kernels.matching import Best, offer_all
from sisg_spark.lookup.vectors import unit
from sisg_spark.ragged import Array, Ragged, steps

_ITERATIONS = 4
_TRAINING_ROWS = 40  # for each group
_BLOCK = 8192


class Clusters:
    def __init__(self, vectors: Array, compared: int) -> None:
        """A query will be compared with about `compared` of the vectors."""
        self._vectors = vectors
        count = math.isqrt(len(vectors)) if len(vectors) > 4 * compared else 1
        self._probes = min(math.ceil(count * compared / max(len(vectors), 1)), count)
        sample = vectors[
            np.random.default_rng(0).permutation(len(vectors))[: count * _TRAINING_ROWS]
        ]
        self._centres = sample[:count]
        for _ in range(_ITERATIONS * (count > 1)):
            sums = np.zeros_like(self._centres)
            np.add.at(sums, self._nearest(sample, 1)[:, 0], sample)
            self._centres = unit(sums)
        self._members = _by_group(self._nearest(vectors, 1), count)

    def search(self, queries: Array, size: int) -> Best:
        best = Best.empty(len(queries), size)
        asking = _by_group(self._nearest(queries, self._probes), len(self._centres))
        for group in np.flatnonzero(asking.lengths):
            own = asking.values[asking.starts[group] : asking.starts[group + 1]]
            for span in steps(range(*self._members.starts[group : group + 2]), _BLOCK // 4):
                rows = self._members.values[span.start : span.stop]
                offer_all(queries[own] @ self._vectors[rows].T, own, rows, best)
        return best

    def _nearest(self, vectors: Array, count: int) -> Array:
        best, groups = Best.empty(len(vectors), count), np.arange(len(self._centres), dtype="i4")
        for span in steps(range(len(vectors)), _BLOCK):
            scores = vectors[span.start : span.stop] @ self._centres.T
            offer_all(scores, np.arange(span.start, span.stop, dtype="i4"), groups, best)
        return best.rows


def _by_group(groups: Array, count: int) -> Ragged:
    """Return the rows that name each group."""
    order = np.argsort(groups.ravel(), kind="stable") // max(groups.shape[1], 1)
    return Ragged.from_lengths(np.bincount(groups.ravel(), minlength=count), order.astype(np.int32))
