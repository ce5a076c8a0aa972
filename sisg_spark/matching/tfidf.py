"""A value's spelling as a sparse vector: TF-IDF over the hashed character n-grams of its words.

An index keeps millions of n-grams, so a vector is stored as counts, and is weighted as it is read.
Kernels cannot allocate, so each has a Python function above it that makes its arrays. Where a
kernel casts an index to uint32, that spares Numba the check for a negative one.
"""

from typing import NamedTuple

import numpy as np

from sisg_spark.ragged import Array, Ragged
from sisg_spark.simd.jit import kernel, step
from sisg_spark.text.ngrams import Subwords
from sisg_spark.text.tokenizers import Tokens

WIDTH = 1 << 21  # N-grams are hashed to this many buckets, of which each column has its own part.

# An entry is an int32 with an n-gram's bucket in its high bits, and its count in the low ones.
_COUNT_BITS = 10
_MAX_COUNT = (1 << _COUNT_BITS) - 1
_TERM_FREQUENCIES = 1 + np.log(np.arange(_MAX_COUNT + 1, dtype=np.float32).clip(min=1))


class Spellings(NamedTuple):
    """Value `i` has the entries from `starts[i]` to `starts[i + 1]`."""

    starts: Array
    entries: Array
    scales: Array  # what gives each value's vector the length 1, or 0 if it has no n-grams

    @staticmethod
    def of(words: Tokens, columns: int, idf: Array) -> "Spellings":
        starts, entries = count_ngrams(words, columns)
        spellings = Spellings(starts, entries, np.zeros(len(starts) - 1, np.float32))
        _fill_scales(spellings, idf)
        return spellings


@kernel
def _fill_scales(spellings: Spellings, idf: Array) -> None:
    for value in range(len(spellings.scales)):
        squares = 0.0
        for entry in spellings.entries[span_of(spellings, value)]:
            squares += weight_of(entry, idf) ** 2
        if squares > 0:
            spellings.scales[value] = 1 / np.sqrt(squares)


@step
def span_of(spellings: Spellings, value: int) -> slice:
    return slice(spellings.starts[value], spellings.starts[value + 1])


@step
def ngram_of(entry: int) -> np.uint32:
    return np.uint32(entry >> _COUNT_BITS)


@step
def weight_of(entry: int, idf: Array) -> float:
    """Return idf * (1 + log count)."""
    weight: float = idf[ngram_of(entry)] * _TERM_FREQUENCIES[np.uint32(entry & _MAX_COUNT)]
    return weight


def ngrams_in(entries: Array) -> Array:
    return entries >> _COUNT_BITS


def count_ngrams(words: Tokens, columns: int) -> Ragged:
    """Return the entries of each value. The values come record by record."""
    ngrams = Subwords(minn=2, maxn=4, buckets=WIDTH // columns).buckets_of(words.words)
    capacity = int(ngrams.lengths[words.ids.values].sum())
    counts = Ragged(np.zeros_like(words.ids.starts), np.empty(capacity, np.int32))
    _count_ngrams(words.ids, ngrams, columns, np.zeros(WIDTH // columns, np.int32), counts)
    return Ragged(counts.starts, counts.values[: counts.starts[-1]])


@kernel
def _count_ngrams(
    words: Ragged, ngrams: Ragged, columns: int, tally: Array, counts: Ragged
) -> None:
    """`tally` has a zero for each of a column's buckets, and is zeros again after each value."""
    used = 0
    for value in range(len(words.starts) - 1):
        for word in words.values[words.starts[value] : words.starts[value + 1]]:
            for ngram in ngrams.values[ngrams.starts[word] : ngrams.starts[word + 1]]:
                if tally[ngram] == 0:
                    counts.values[used] = ngram
                    used += 1
                tally[ngram] += 1

        first_bucket = value % columns * len(tally)
        for place in range(counts.starts[value], used):
            ngram = counts.values[place]
            count = min(tally[ngram], _MAX_COUNT)
            counts.values[place] = (first_bucket + ngram) << _COUNT_BITS | count
            tally[ngram] = 0
        counts.starts[value + 1] = used


class Pairs(NamedTuple):
    """Pairs of records, by their rows. Those with the same left row are best kept together."""

    left: Array  # int64
    right: Array


def cosines(left: Spellings, right: Spellings, pairs: Pairs, columns: int, idf: Array) -> Array:
    """Return the cosine of each pair's values, with the shape (pairs, columns)."""
    products = np.zeros((len(pairs.left), columns))
    _cosines(left, right, pairs, idf, np.zeros(WIDTH, np.float32), products)
    return products


@kernel
def _cosines(
    left: Spellings, right: Spellings, pairs: Pairs, idf: Array, dense: Array, products: Array
) -> None:
    """`dense` has the left record's weights, multiplied by the IDF that the right ones lack."""
    columns = products.shape[1]
    first = 0
    while first < len(products):
        row = pairs.left[first]
        stop = first + 1
        while stop < len(products) and pairs.left[stop] == row:
            stop += 1

        entries = left.entries[left.starts[row * columns] : left.starts[(row + 1) * columns]]
        for entry in entries:
            dense[ngram_of(entry)] = weight_of(entry, idf) * idf[ngram_of(entry)]

        for pair in range(first, stop):
            for column in range(columns):
                value = pairs.right[pair] * columns + column
                total = 0.0
                for entry in right.entries[span_of(right, value)]:
                    frequency = _TERM_FREQUENCIES[np.uint32(entry & _MAX_COUNT)]
                    total += dense[ngram_of(entry)] * frequency
                scale = left.scales[row * columns + column] * right.scales[value]
                products[pair, column] = total * scale

        for entry in entries:
            dense[ngram_of(entry)] = 0
        first = stop
