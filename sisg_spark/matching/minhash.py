"""Weighted MinHash: a number that two records share about as often as they share their n-grams."""

import numpy as np

from sisg_spark.matching.similarity import Similarity
from sisg_spark.matching.tfidf import Spellings, ngram_of, span_of, weight_of
from sisg_spark.ragged import Array
from sisg_spark.simd.jit import kernel, step


def minhashes(spellings: Spellings, similarity: Similarity, seed: int) -> Array:
    """Draw one n-gram from each record, by its share of the record's weight."""
    drawn = np.zeros(len(spellings.scales) // len(similarity.column_weights), np.uint64)
    _draw(spellings, similarity.column_weights, similarity.idf, seed, drawn)
    return drawn


@kernel
def _draw(spellings: Spellings, column_weights: Array, idf: Array, seed: int, drawn: Array) -> None:
    """The n-grams race. Each has one exponential time for all records, divided by its share."""
    columns = len(column_weights)
    for row in range(len(drawn)):
        best_time = np.inf
        for column in range(columns):
            value = row * columns + column
            for entry in spellings.entries[span_of(spellings, value)]:
                weight = weight_of(entry, idf) * spellings.scales[value]
                bits = _splitmix(np.uint64(seed << 32) | ngram_of(entry))
                time = -np.log(bits / 2.0**64) / (column_weights[column] * weight**2)
                if time < best_time:
                    best_time = time
                    drawn[row] = bits


@step
def _splitmix(state: np.uint64) -> np.uint64:
    state *= np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ state >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return state ^ state >> np.uint64(31)
