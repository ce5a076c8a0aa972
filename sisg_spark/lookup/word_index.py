"""The nearest words in a large vocabulary, searched for in only some of its clusters.

How many is measured on the model's own words. Where that would save little, the search is exact.
"""

import math
from functools import lru_cache, partial

import numpy as np
from filelock import FileLock

from sisg_spark.lookup.clusters import Clusters
from sisg_spark.lookup.mapped import folder_of
from sisg_spark.lookup.neighbours import Neighbours, nearest
from sisg_spark.lookup.vectors import Vectors, unit
from sisg_spark.ragged import Array, Ragged

_RECALL = 0.96  # of the ten nearest
_SAMPLE = 500
_MOST_SEARCHED = 0.3  # of the clusters


def indexed_nearest(
    vectors: Vectors, version: str, queries: Array, k: int, itself: Array, size: int
) -> Neighbours:
    """As `nearest`, among the first `size` words."""
    clusters, probes = _index(vectors, version, size)
    if probes > _MOST_SEARCHED * len(clusters.centres):
        return nearest(vectors, queries, k, itself[:, None], size)
    asking = np.flatnonzero(queries.any(axis=1))
    best = clusters.search(partial(_directions, vectors), unit(queries[asking]), k + 1, probes)
    is_kept = (best.rows >= 0) & (best.rows != itself[asking, None])
    is_kept &= is_kept.cumsum(axis=1) <= k
    lengths = np.zeros(len(queries), np.int64)
    lengths[asking] = is_kept.sum(axis=1)
    words = Ragged.from_lengths(lengths, best.rows[is_kept])
    return Neighbours(words, best.scores[is_kept].clip(-1, 1))


@lru_cache(maxsize=4)
def _index(vectors: Vectors, version: str, size: int) -> tuple[Clusters, int]:
    """A machine builds it once, beside its copy of the model."""
    file = folder_of(version) / f"clusters-{size}.npz"
    file.parent.mkdir(exist_ok=True)  # the copy may have been evicted since it was mapped
    with FileLock(file.with_suffix(".lock")):
        if not file.exists():
            built = Clusters.of(partial(_directions, vectors), size, 2 * math.isqrt(size))
            probes, draft = _probes(vectors, built), file.with_suffix(".draft.npz")
            members = built.members.filter(vectors.arrays.norms[built.members.values] > 0)
            np.savez(draft, built.centres, *members, probes)
            draft.rename(file)
        with np.load(file) as arrays:
            centres, starts, rows, probes = arrays.values()
    return Clusters(centres, Ragged(starts, rows)), int(probes)


def _probes(vectors: Vectors, clusters: Clusters) -> int:
    """Return how many clusters hold `_RECALL` of the true neighbours of some words."""
    size, centres = len(clusters.members.values), clusters.centres
    words = np.random.default_rng(1).integers(size, size=_SAMPLE)
    queries = _directions(vectors, words)
    found = nearest(vectors, queries, 10, words[:, None], size).words
    homes = (_directions(vectors, found.values) @ centres.T).argmax(axis=1)
    places = (-queries @ centres.T).argsort().argsort()
    needed = places[np.repeat(np.arange(_SAMPLE), found.lengths), homes]
    return 1 + int(np.quantile(needed, _RECALL)) if len(needed) else len(centres)


def _directions(vectors: Vectors, words: Array) -> Array:
    rows, norms = vectors.word_rows.take(words), vectors.arrays.norms[words]
    rows *= 1 / np.where(norms > 0, norms, np.float32(1))[:, None]
    return rows
