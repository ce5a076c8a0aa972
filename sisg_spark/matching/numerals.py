"""The numbers among a value's words, which tell 12 Main Street from 14 Main Street."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.matching.plain_words import plain_words
from sisg_spark.matching.records import Fields, batches
from sisg_spark.ragged import Array
from sisg_spark.text.strings import matches, word_fingerprints

_BITS_PER_NUMBER = 3


def numbers_in(records: pa.Array, columns: int) -> Array:
    """Return each value's set of numbers, as a Bloom filter of 64 bits: (records, columns)."""
    sets = [_numbers_in(Fields.of(records[span]).values) for span in batches(records)]
    return np.concatenate(sets).reshape(len(records), columns)


def conflict(left: Array, right: Array) -> Array:
    """Return whether each of two sets has a number that the other lacks."""
    shared = left & right
    conflicts: Array = (shared != left) & (shared != right)
    return conflicts


def _numbers_in(values: pa.Array) -> Array:
    """A value with no letters gets no numbers, since its spelling already compares only those."""
    words, ids = plain_words(values)
    digits = pc.replace_substring_regex(words, r"\D", "")
    places = word_fingerprints(digits).view(np.uint8).reshape(-1, 8)[:, :_BITS_PER_NUMBER] % 64
    bits = np.bitwise_or.reduce(np.uint64(1) << places.astype(np.uint64), axis=1)
    bits[~matches(words, r"\d")] = 0

    owners = np.repeat(np.arange(len(values)), ids.lengths)
    sets = np.zeros(len(values), np.uint64)
    np.bitwise_or.at(sets, owners, bits[ids.values])
    has_letters = np.zeros(len(values), np.bool_)
    has_letters[owners[matches(words, r"\pL")[ids.values]]] = True
    return np.where(has_letters, sets, np.uint64(0))
