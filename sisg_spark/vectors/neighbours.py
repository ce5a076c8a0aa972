"""The exact search for the words nearest to many vectors at once.

A batch of queries is multiplied with one block of the vocabulary after another. Only each query's
best words are kept between blocks, so memory does not grow with the vocabulary.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from sisg_spark.ragged import Array, Ragged, runs, steps
from sisg_spark.vectors.vectors import Vectors, pair_cosines, unit

# One matrix product has at most this many queries, words and scores.
_QUERIES = 1024
_BLOCK_WORDS = 8192
_TILE_SCORES = 1 << 19

_KEPT_SCORES = 1 << 19  # the most that a batch of queries keeps between blocks
_PAIR_FLOATS = 1 << 17  # the size of the vectors that get their final cosine at once
_K_GROUPS = (10, 30, 100, 300, 1000, 3000)  # the largest k of each group but the last
_NO_WORD = -1


class Neighbours(NamedTuple):
    words: Ragged  # for each query, positions in the vocabulary, nearest first
    cosines: Array  # one for each of `words.values`

    def first(self, queries: Array, k_by_query: Array) -> "Neighbours":
        """Return the answers of some queries, in that order, each cut to its own k."""
        lengths = np.minimum(self.words.lengths[queries], k_by_query)
        kept = runs(self.words.starts[queries], lengths)
        return Neighbours(Ragged.from_lengths(lengths, self.words.values[kept]), self.cosines[kept])


def each_with_its_k(search: Callable[[Array, int], Neighbours], k_by_query: Array) -> Neighbours:
    """Call `search(queries, k)` for each group of similar k, since its cost grows with k."""
    group_by_query = np.searchsorted(_K_GROUPS, k_by_query)
    lengths = [np.zeros(0, np.int64)]
    words = [np.zeros(0, np.int64)]
    cosines = [np.zeros(0, np.float32)]
    for group in np.unique(group_by_query):
        queries = np.flatnonzero(group_by_query == group)
        found = search(queries, int(k_by_query[queries].max()))
        lengths.append(found.words.lengths)
        words.append(found.words.values)
        cosines.append(found.cosines)

    all_words = Ragged.from_lengths(np.concatenate(lengths), np.concatenate(words))
    by_group = Neighbours(all_words, np.concatenate(cosines))
    place_by_query = np.argsort(np.argsort(group_by_query, kind="stable"))
    return by_group.first(place_by_query, k_by_query)


def nearest(
    vectors: Vectors, queries: Array, k: int, excluded: Array, candidates: int | None = None
) -> Neighbours:
    """Find each query's `k` nearest among the first `candidates` words. A zero vector has none.

    `excluded` has a row for each query, of positions to leave out of its answer; -1 is padding.
    """
    if candidates is None:
        candidates = len(vectors.lexicon.words)
    k = min(k, candidates)
    # The excluded words may be among the best, so the search keeps that many more.
    kept = min(k + excluded.shape[1], candidates)

    directions = unit(queries)
    answerable = np.flatnonzero(directions.any(axis=1) & (k > 0))
    batch_size = min(_QUERIES, _KEPT_SCORES // (kept + 1))
    words = np.full((len(queries), kept), _NO_WORD)
    for span in steps(range(len(answerable)), max(batch_size, 1)):
        batch = answerable[span.start : span.stop]
        words[batch] = _best_words(vectors, directions[batch], kept, candidates)
    return ranked(vectors, directions, words, k, excluded)


def ranked(
    vectors: Vectors, directions: Array, words: Array, k: int, excluded: Array
) -> Neighbours:
    """Return the `k` best of each query's row of `words`, in which -1 is padding.

    How a matrix product rounds depends on its shape. So the cosines are computed again here, in
    the way that `similarity` does, and a pair has the same cosine in any batch.
    """
    is_allowed = words != _NO_WORD
    for unwanted in excluded.T:
        is_allowed &= words != unwanted[:, None]

    pair_queries, pair_columns = np.nonzero(is_allowed)
    cosines = np.full(words.shape, -np.inf, np.float32)
    pairs_at_once = max(_PAIR_FLOATS // vectors.dim, 1)
    for span in steps(range(len(pair_queries)), pairs_at_once):
        queries = pair_queries[span.start : span.stop]
        columns = pair_columns[span.start : span.stop]
        word_directions = unit(vectors.word_rows.take(words[queries, columns]))
        cosines[queries, columns] = pair_cosines(directions[queries], word_directions)

    # Frequent words come first in the vocabulary, so the more frequent word wins a tie.
    order = np.lexsort((words, -cosines))[:, :k]
    words = np.take_along_axis(words, order, axis=1)
    cosines = np.take_along_axis(cosines, order, axis=1)
    is_found = cosines > -np.inf
    found = Ragged.from_lengths(is_found.sum(axis=1), words[is_found])
    return Neighbours(found, cosines[is_found])


def _best_words(vectors: Vectors, queries: Array, k: int, candidates: int) -> Array:
    """Return each query's `k` best words. A block's scores are few enough to stay in cache."""
    block_words = max(_TILE_SCORES // len(queries), k)
    block_words = min(block_words, _BLOCK_WORDS)
    buffer = np.empty(len(queries) * block_words, np.float32)
    best = _BestWords(len(queries), k)
    for block in steps(range(candidates), block_words):
        scores = buffer[: len(queries) * len(block)].reshape(len(queries), len(block))
        _score_block(vectors, queries, slice(block.start, block.stop), scores)
        best.offer(scores, first_word=block.start)
    best.merge_pending()
    return best.words


def _score_block(vectors: Vectors, queries: Array, block: slice, scores: Array) -> None:
    """Fill `scores` with cosines, and with -inf for a word that has no direction."""
    rows = vectors.word_rows.take(block)
    norms = vectors.arrays.norms[block]
    has_direction = (norms > 0) & (norms < np.inf)
    scales = 1 / np.where(has_direction, norms, np.float32(1))

    # Either the words or their scores must be scaled. Take whichever has fewer numbers.
    if len(queries) > vectors.dim:
        np.matmul(queries, (rows * scales[:, None]).T, out=scores)
    else:
        np.matmul(queries, rows.T, out=scores)
        scores *= scales
    if not has_direction.all():
        scores[:, ~has_direction] = -np.inf


class _Candidates(NamedTuple):
    """Three arrays of one length: each word is a candidate for its query, with that score."""

    queries: Array
    words: Array
    scores: Array


class _BestWords:
    """Each query's best `k` words so far. New candidates wait until there are enough to sort."""

    def __init__(self, queries: int, k: int) -> None:
        self.words = np.full((queries, k), _NO_WORD)
        self._scores = np.full((queries, k), -np.inf, np.float32)
        self._thresholds = np.full((queries, 1), -np.inf, np.float32)  # what a score must beat
        self._pending: list[_Candidates] = []
        self._pending_count = 0

    def offer(self, scores: Array, first_word: int) -> None:
        """Take the scores of one block of words, with the shape (queries, words)."""
        k = self.words.shape[1]
        block_words = scores.shape[1]
        if first_word == 0 and k < block_words:
            # With no threshold yet, the whole first block would have to be sorted.
            kth_best = np.partition(scores, -k, axis=1)[:, -k, None]
            self._thresholds = np.nextafter(kth_best, np.float32(-np.inf))

        # Most queries have no candidate in a block, and argmax is NumPy's fastest way to tell.
        highest = scores[np.arange(len(scores)), scores.argmax(axis=1)]
        queries = np.flatnonzero(highest > self._thresholds[:, 0])
        scores = scores[queries]
        cells = np.flatnonzero(scores > self._thresholds[queries])
        rows, columns = np.divmod(cells, block_words)

        self._pending.append(_Candidates(queries[rows], first_word + columns, scores.take(cells)))
        self._pending_count += len(cells)
        if self._pending_count >= self.words.size:
            self.merge_pending()

    def merge_pending(self) -> None:
        if not self._pending_count:
            return
        query_count, k = self.words.shape
        all_queries = np.arange(query_count)
        current = _Candidates(np.repeat(all_queries, k), self.words.ravel(), self._scores.ravel())
        parts = [current, *self._pending]
        queries = np.concatenate([part.queries for part in parts])
        words = np.concatenate([part.words for part in parts])
        scores = np.concatenate([part.scores for part in parts])

        # One key sorts by query and then by score. The sort is stable, so that the more frequent
        # word wins a tie.
        keys = (queries.astype(np.int64) << 32) | _descending_keys(scores)
        order = np.argsort(keys, kind="stable")
        query_starts = np.searchsorted(queries[order], all_queries)
        best = order[query_starts[:, None] + np.arange(k)]

        self.words = words[best]
        self._scores = scores[best]
        self._thresholds = self._scores[:, -1:].copy()
        self._pending = []
        self._pending_count = 0


def _descending_keys(scores: Array) -> Array:
    """Return unsigned integers whose ascending order is the descending order of float32 scores."""
    bits = scores.view(np.uint32)
    return np.where(np.signbit(scores), bits, bits ^ np.uint32(0x7FFFFFFF))
