"""Finding the row of a word and of a bucket, with fastText's hashes."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sisg_spark.model.fasttext_format import WORD_NGRAM_FACTOR
from sisg_spark.ragged import Array
from sisg_spark.simd.jit import kernel, step
from sisg_spark.simd.rows import count_ones
from sisg_spark.text.ngram_hashes import FNV_OFFSET, FNV_PRIME
from sisg_spark.text.strings import to_bytes

ABSENT = -1
_GROUP = 32  # buckets in an entry of the index


class Dictionary(NamedTuple):
    """Words and then labels, in a hash table with open addressing."""

    starts: Array
    text: Array
    slots: Array  # an entry's number, or ABSENT. Their count is a power of two.

    @staticmethod
    def of(entries: pa.Array) -> "Dictionary":
        slots = np.full(2 << len(entries).bit_length(), ABSENT, np.int32)
        _fill(slots, word_hashes(entries))
        return Dictionary(*to_bytes(entries), slots)


def word_hashes(words: pa.Array) -> Array:
    """Return each word's hash as fastText takes it for word n-grams: as a signed number."""
    hashes = np.empty(len(words), np.int32)
    starts, text = to_bytes(words)
    _hash_each(starts, text.copy(), hashes)  # A read-only array would be compiled for again.
    return hashes


def bucket_index(stored: Array, buckets: int, first_row: int) -> Array:
    """For each 32 buckets, return a bit for each that has a row, and above those the first row."""
    index = np.zeros(buckets // _GROUP + 1, np.int64)
    groups, places = np.divmod(stored.astype(np.int64), _GROUP)
    np.add.at(index, groups, 1 << places)
    sizes = np.bincount(groups, minlength=len(index))
    index |= (first_row + np.cumsum(sizes) - sizes) << _GROUP
    return index


@step
def bucket_row(index: Array, bucket: np.int64) -> tuple[int, int]:
    """Return a row, and 1 if it is the bucket's or 0 if the bucket has none, with no branch."""
    entry = index[np.uint64(bucket >> 5)]
    place = bucket & (_GROUP - 1)
    earlier = count_ones(entry & ((1 << place) - 1))
    return (entry >> _GROUP) + earlier, (entry >> place) & 1


@step
def hash_byte(state: np.uint32, byte: np.uint8) -> np.uint32:
    """One step of FNV-1a. fastText takes the byte as signed."""
    return np.uint32((state ^ np.uint32(np.int8(byte))) * np.uint32(FNV_PRIME))


@step
def hash_word(run: np.uint64, word_hash: np.int32) -> np.uint64:
    """Extend the hash of a run of words, which starts at zero, by one more."""
    return run * np.uint64(WORD_NGRAM_FACTOR) + np.uint64(np.int64(word_hash))


@step
def find(dictionary: Dictionary, token: Array, token_hash: np.uint32) -> int:
    """Return the number of the token's entry, or ABSENT."""
    last_slot = len(dictionary.slots) - 1
    slot = np.int64(token_hash) & last_slot
    while True:
        entry = dictionary.slots[slot]
        if entry == ABSENT:
            return ABSENT
        spelling = dictionary.text[dictionary.starts[entry] : dictionary.starts[entry + 1]]
        if len(spelling) == len(token) and starts_with(token, spelling):
            return int(entry)
        slot = (slot + 1) & last_slot


@step
def starts_with(token: Array, prefix: Array) -> bool:
    same = 0
    while same < min(len(token), len(prefix)) and token[same] == prefix[same]:
        same += 1
    return same == len(prefix)


@kernel
def _hash_each(starts: Array, text: Array, hashes: Array) -> None:
    for word in range(len(hashes)):
        state = np.uint32(FNV_OFFSET)
        for at in range(starts[word], starts[word + 1]):
            state = hash_byte(state, text[at])
        hashes[word] = np.int32(state)


@kernel
def _fill(slots: Array, hashes: Array) -> None:
    last_slot = len(slots) - 1
    for entry in range(len(hashes)):
        slot = hashes[entry] & last_slot
        while slots[slot] != ABSENT:
            slot = (slot + 1) & last_slot
        slots[slot] = entry
