"""What a table says about its n-grams and its columns, with no labels: the rarer, the weightier."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sisg_spark.matching.plain_words import plain_words
from sisg_spark.matching.records import Fields, batches
from sisg_spark.matching.tfidf import WIDTH, count_ngrams, ngrams_in
from sisg_spark.ragged import Array, Ragged
from sisg_spark.text.strings import fingerprints

# A column is taken to have this many more pairs of values, of which one agrees. So the columns of
# a table that is too small to tell them apart weigh about the same.
_PRIOR_PAIRS = 1000
_LEAST_COLUMN_WEIGHT = 0.01


class Tally(NamedTuple):
    """Counts for only the buckets that occur, so that a task sends the driver little."""

    buckets: Array
    counts: Array

    @staticmethod
    def of(counts: Array) -> "Tally":
        buckets = np.flatnonzero(counts)
        return Tally(buckets.astype(np.int32), counts[buckets].astype(np.uint32))


class Frequencies(NamedTuple):
    """In how many of some records each n-gram occurs, and each whole value."""

    records: int
    ngrams: Tally
    values: Tally

    @staticmethod
    def of(record_arrays: Iterable[pa.Array], columns: int) -> "Frequencies":
        record_count = 0
        ngram_counts = np.zeros(WIDTH, np.int64)
        value_counts = np.zeros(WIDTH, np.int64)
        for records in record_arrays:
            record_count += len(records)
            for span in batches(records):
                spellings = count_ngrams(plain_words(Fields.of(records[span]).values), columns)
                np.add.at(ngram_counts, ngrams_in(spellings.values), 1)
                if columns > 1:  # A lone column's weight makes no difference.
                    np.add.at(value_counts, _value_buckets(spellings, columns), 1)
        return Frequencies(record_count, Tally.of(ngram_counts), Tally.of(value_counts))


class Weights(NamedTuple):
    idf: Array  # for each bucket of n-grams, as float16, since it travels with every task
    columns: Array  # the evidence that two equal values give, in nats
    enough: float  # the evidence that it takes to tell one record from all others

    @staticmethod
    def of(parts: list[Frequencies], columns: int) -> "Weights":
        records = sum(part.records for part in parts)
        idf = 1 + np.log((1 + records) / (1 + _summed([part.ngrams for part in parts])))
        idf = idf.astype(np.float16)
        if columns == 1:
            return Weights(idf, np.ones(1), enough=1.0)

        value_counts = _summed([part.values for part in parts])
        value_counts = value_counts[: WIDTH // columns * columns].reshape(columns, -1)
        filled = value_counts.sum(axis=1)
        # As in Fellegi and Sunter's model, agreement is worth -log(its probability by chance).
        agreeing_pairs = _pairs_among(value_counts).sum(axis=1)
        chances = (agreeing_pairs + 1) / (_pairs_among(filled) + _PRIOR_PAIRS)
        weights = np.maximum(-np.log(chances), _LEAST_COLUMN_WEIGHT)

        of_average_record = weights @ filled / max(records, 1)
        enough = min(math.log(records + 1), of_average_record)
        return Weights(idf, weights, max(enough, _LEAST_COLUMN_WEIGHT))


def _value_buckets(spellings: Ragged, columns: int) -> Array:
    """Hash each value that is not missing into its column's part of the buckets."""
    width = WIDTH // columns
    hashes = fingerprints(Ragged(spellings.starts, spellings.values.view(np.uint32)))
    buckets = (hashes % np.uint64(width)).astype(np.int64)
    buckets += np.arange(len(buckets)) % columns * width
    present: Array = buckets[spellings.lengths > 0]
    return present


def _summed(tallies: list[Tally]) -> Array:
    counts = np.zeros(WIDTH)
    for tally in tallies:
        counts[tally.buckets] += tally.counts
    return counts


def _pairs_among(counts: Array) -> Array:
    pairs: Array = counts * (counts - 1) / 2
    return pairs
