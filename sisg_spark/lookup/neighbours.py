"""The words nearest to many vectors at once, by matrix products over blocks of the vocabulary."""

from typing import NamedTuple

import numpy as np

from sisg_spark.lookup.vectors import Vectors, unit
from sisg_spark.ragged import Array, Ragged

_BLOCK_WORDS = 8192
_BLOCK_SCORES = 1 << 22


class Neighbours(NamedTuple):
    words: Ragged  # for each query, positions in the vocabulary, nearest first
    cosines: Array


def nearest(
    vectors: Vectors, queries: Array, k: int, excluded: Array, candidates: int | None = None
) -> Neighbours:
    """Find each query's `k` nearest among the first `candidates` words. A zero vector has none.

    `excluded` has a row for each query, of positions to leave out of its answer; -1 is padding.
    """
    size = len(vectors.lexicon.words) if candidates is None else candidates
    k = min(k, size)
    words = np.zeros((len(queries), k), np.int64)
    cosines = np.full((len(queries), k), -np.inf, np.float32)
    asking = np.flatnonzero(queries.any(axis=1) & (k > 0))
    step = max(_BLOCK_SCORES // (_BLOCK_WORDS + k), 1)
    for batch in (asking[at : at + step] for at in range(0, len(asking), step)):
        directions = unit(queries[batch])
        words[batch], cosines[batch] = _best(vectors, directions, k, excluded[batch], size)
    found = cosines > -np.inf
    by_query = Ragged.from_lengths(found.sum(axis=1), words[found])
    return Neighbours(by_query, cosines[found].clip(-1, 1))


def _best(
    vectors: Vectors, queries: Array, k: int, excluded: Array, size: int
) -> tuple[Array, Array]:
    """Keep each query's best `k` so far, and look only at scores that beat the worst of them."""
    rows = np.arange(len(queries))
    words = np.zeros((len(queries), k), np.int64)
    cosines = np.full((len(queries), k), -np.inf, np.float32)
    for start in range(0, size, _BLOCK_WORDS):
        block = slice(start, min(start + _BLOCK_WORDS, size))
        norms = vectors.arrays.norms[block]
        scores = queries @ vectors.word_rows.take(block).T
        scores *= 1 / np.where(norms > 0, norms, np.float32(1))
        scores[:, norms == 0] = -np.inf
        query, which = np.nonzero((excluded >= block.start) & (excluded < block.stop))
        scores[query, excluded[query, which] - start] = -np.inf
        bar = cosines[:, -1]
        if start == 0 and k < len(norms):
            bar = np.nextafter(np.partition(scores, -k, axis=1)[:, -k], -np.inf)
        query, word = np.divmod(np.flatnonzero(scores > bar[:, None]), len(norms))
        owners = np.concatenate([np.repeat(rows, k), query])
        all_words = np.concatenate([words.ravel(), word + start])
        all_cosines = np.concatenate([cosines.ravel(), scores[query, word]])
        order = np.lexsort((-all_cosines, owners))  # stable, so the more frequent word wins a tie
        best = order[np.searchsorted(owners[order], rows)[:, None] + np.arange(k)]
        words, cosines = all_words[best], all_cosines[best]
    return words, cosines
