"""Where each sentence goes: into which part, at which place, or among those held out.

A sentence's place is a hash of the seed, its words, and which copy of them it is. So the order
depends on neither the input's order nor its partitions, and copies are spread apart.

spark/corpus.py states the same rules in SQL, for a corpus that one task cannot hold.
"""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sisg_spark.corpus.encoded import HELD_OUT, LOTS
from sisg_spark.ragged import Array, runs
from sisg_spark.text.strings import to_bytes

_PART_TOKENS = 1 << 21
_MOST_PARTS = 4096
_HELD_OUT_TOKENS = 30_000
_HELD_OUT_SHARE = 0.005
_TINY_CORPUS = 200_000  # tokens; a smaller corpus holds nothing out


class Shuffle(NamedTuple):
    seed: int
    parts: int
    lot_limit: int  # a sentence whose lot is lower is held out
    most_repeated: float  # all copies go or stay together, so one with more ids in copies stays

    @staticmethod
    def of(seed: int, tokens_read: int, tokens_kept: int) -> "Shuffle":
        parts = min(math.ceil(tokens_kept / _PART_TOKENS), _MOST_PARTS)
        share = held_out_share(tokens_read)
        return Shuffle(seed, parts, int(share * LOTS), share * tokens_read / 10)


def held_out_share(tokens: int) -> float:
    """A sentence's lot depends on its words alone. So as a corpus grows, the choice narrows."""
    return 0.0 if tokens < _TINY_CORPUS else min(_HELD_OUT_SHARE, _HELD_OUT_TOKENS / tokens)


def shuffled(shuffle: Shuffle, sentences: Iterable[pa.RecordBatch]) -> list[pa.RecordBatch]:
    """Turn rows of (fingerprint, ids) into sorted rows of (part, place, ids), in memory."""
    table = pa.Table.from_batches(sentences)
    all_ids = table["ids"].combine_chunks()
    prints, first, copies = np.unique(
        table["fingerprint"].to_numpy().view(np.uint64), return_index=True, return_counts=True
    )
    lots = (prints >> np.uint64(1)).view(np.int64)
    repeated = (copies - 1) * to_bytes(all_ids).lengths[first] / 4
    is_held_out = (lots < shuffle.lot_limit) & (repeated <= shuffle.most_repeated)

    which = np.repeat(np.arange(len(prints)), copies)
    hashes = _xxhash64(prints[which], runs(0, copies), np.full(len(which), shuffle.seed))
    place = np.where(is_held_out[which], lots[which], hashes)
    part = np.where(is_held_out[which], HELD_OUT, hashes % shuffle.parts)
    order = np.lexsort((place, part))
    rows = {"part": part[order], "place": place[order], "ids": all_ids.take(first[which][order])}
    return [pa.record_batch(rows)]


def _xxhash64(*columns: Array) -> Array:
    """Return Spark SQL's xxhash64 of 64-bit columns."""
    p1, p2, p3, p4, p5 = _PRIMES
    state: Array = np.full(len(columns[0]), 42, np.uint64)
    for column in columns:
        state = (state + p5 + np.uint64(8)) ^ (_rotated(column.astype(np.uint64) * p2, 31) * p1)
        state = _rotated(state, 27) * p1 + p4
        state = (state ^ (state >> np.uint64(33))) * p2
        state = (state ^ (state >> np.uint64(29))) * p3
        state ^= state >> np.uint64(32)
    return state.view(np.int64)


def _rotated(values: Array, bits: int) -> Array:
    return (values << np.uint64(bits)) | (values >> np.uint64(64 - bits))


_PRIMES = (
    np.uint64(0x9E3779B185EBCA87),
    np.uint64(0xC2B2AE3D27D4EB4F),
    np.uint64(0x165667B19E3779F9),
    np.uint64(0x85EBCA77C2B2AE63),
    np.uint64(0x27D4EB2F165667C5),
)
