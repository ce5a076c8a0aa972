"""Sparse vectors of character n-grams, their inverted index, and the search of it."""

from typing import NamedTuple

import numpy as np

from sisg_spark.kernels.jit import kernel, step
from sisg_spark.ragged import Array, Ragged


class Sparse(NamedTuple):
    """A matrix by rows."""

    starts: Array
    columns: Array  # int32
    values: Array  # float32


class Best(NamedTuple):
    """For each query, its best rows so far, best first. The lower row wins a tie."""

    rows: Array
    scores: Array

    @staticmethod
    def empty(queries: int, size: int) -> "Best":
        shape = queries, size
        return Best(np.full(shape, -1, np.int32), np.full(shape, -np.inf, np.float32))


def counted(tokens: Ragged, ngrams: Ragged, width: int) -> Sparse:
    """Count the n-grams of each text's tokens."""
    most = int(ngrams.lengths[tokens.values].sum())
    counts = Sparse(np.zeros_like(tokens.starts), np.empty(most, np.int32), np.empty(most, "f4"))
    _count(tokens, ngrams, np.zeros(width, np.int32), counts)
    return Sparse(counts.starts, *(array[: counts.starts[-1]] for array in counts[1:]))


def transposed(matrix: Sparse, width: int) -> Sparse:
    starts = np.append(0, np.cumsum(np.bincount(matrix.columns, minlength=width)))
    result = Sparse(starts, np.empty_like(matrix.columns), np.empty_like(matrix.values))
    _transpose(matrix, starts.copy(), result)
    return result


@kernel
def weigh(counts: Sparse, idf: Array) -> None:
    """Turn counts into sublinear TF-IDF, in rows of length 1."""
    starts, columns, values = counts
    for row in range(len(starts) - 1):
        squares = 0.0
        for at in range(starts[row], starts[row + 1]):
            values[at] = idf[columns[at]] * (1 + np.log(values[at]) if values[at] > 1 else 1)
            squares += values[at] ** 2
        for at in range(starts[row], starts[row + 1]):
            values[at] /= np.sqrt(squares)


@kernel
def shortlist(
    queries: Sparse, longest: Array, postings: Sparse, sums: Array, seen: Array, best: Best
) -> None:
    """Rank rows by the n-grams they share with a query, of those that have at most `longest` rows.

    `sums` is zeros, and `seen` has room for every row and one more.
    """
    for query in range(len(longest)):
        size = 0
        for at in range(queries.starts[query], queries.starts[query + 1]):
            first, stop = (
                postings.starts[queries.columns[at]],
                postings.starts[queries.columns[at] + 1],
            )
            if stop - first <= longest[query]:
                weight = queries.values[at]
                for entry in range(first, stop):
                    row = np.uint32(postings.columns[entry])
                    seen[size] = row
                    size += sums[row] == 0
                    sums[row] += weight * postings.values[entry]
        for row in seen[:size]:
            if sums[row] >= best.scores[query, -1]:
                offer(best, query, row, sums[row])
            sums[row] = 0


@kernel
def affordable(queries: Sparse, postings: Sparse, budget: int, longest: Array) -> None:
    """Find how common an n-gram of each query may be, for all rarer ones to fit in `budget`."""
    for query in range(len(longest)):
        low, high = 0, budget
        while low < high:
            middle, total = (low + high + 1) // 2, 0
            for column in queries.columns[queries.starts[query] : queries.starts[query + 1]]:
                length = postings.starts[column + 1] - postings.starts[column]
                total += length * (length <= middle)
            low, high = (middle, high) if total <= budget else (low, middle - 1)
        longest[query] = low


@kernel
def offer_all(scores: Array, queries: Array, rows: Array, best: Best) -> None:
    for at, query in enumerate(queries):
        for column, row in enumerate(rows):
            if scores[at, column] >= best.scores[query, -1]:
                offer(best, query, row, scores[at, column])


@kernel
def sparse_cosines(
    queries: Sparse, matrix: Sparse, rows: Array, spread: Array, cosines: Array
) -> None:
    """Multiply each query with some rows, of which -1 is none. `spread` is a row of zeros."""
    for query in range(len(rows)):
        own = range(queries.starts[query], queries.starts[query + 1])
        for at in own:
            spread[queries.columns[at]] = queries.values[at]
        for place, row in enumerate(rows[query]):
            total = 0.0
            for at in range(matrix.starts[row], matrix.starts[row + 1] if row >= 0 else 0):
                total += spread[np.uint32(matrix.columns[at])] * matrix.values[at]
            cosines[query, place] = total
        for at in own:
            spread[queries.columns[at]] = 0


@step
def offer(best: Best, query: int, row: int, score: float) -> None:
    rows, scores = best.rows[query], best.scores[query]
    place = len(rows)
    while place and (scores[place - 1], -rows[place - 1]) < (score, -row):
        if place < len(rows):
            rows[place], scores[place] = rows[place - 1], scores[place - 1]
        place -= 1
    if place < len(rows):
        rows[place], scores[place] = row, score


@kernel
def _count(tokens: Ragged, ngrams: Ragged, tally: Array, counts: Sparse) -> None:
    size = 0
    for text in range(len(tokens.starts) - 1):
        for token in tokens.values[tokens.starts[text] : tokens.starts[text + 1]]:
            for ngram in ngrams.values[ngrams.starts[token] : ngrams.starts[token + 1]]:
                if not tally[ngram]:
                    counts.columns[size] = ngram
                    size += 1
                tally[ngram] += 1
        for at in range(counts.starts[text], size):
            counts.values[at], tally[counts.columns[at]] = tally[counts.columns[at]], 0
        counts.starts[text + 1] = size


@kernel
def _transpose(matrix: Sparse, ends: Array, result: Sparse) -> None:
    for row in range(len(matrix.starts) - 1):
        for at in range(matrix.starts[row], matrix.starts[row + 1]):
            place = ends[matrix.columns[at]]
            result.columns[place], result.values[place] = row, matrix.values[at]
            ends[matrix.columns[at]] += 1
