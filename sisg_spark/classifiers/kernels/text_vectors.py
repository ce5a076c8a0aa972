"""From a text to its vector: the mean of the rows of its words and n-grams, as fastText has it.

Texts repeat their tokens. So a token's rows are summed once, and the sum is kept in a cache.
"""

from typing import NamedTuple

import numpy as np

from sisg_spark.classifiers.kernels.dictionary import (
    ABSENT,
    Dictionary,
    bucket_row,
    find,
    hash_byte,
    hash_word,
    starts_with,
)
from sisg_spark.ragged import Array, Ragged
from sisg_spark.simd.jit import kernel, step
from sisg_spark.simd.rows import (
    LANE,
    Matrix,
    add_to,
    load,
    prefetch,
    prefetch_number,
    store,
    zero_row,
)
from sisg_spark.text.inline_labels import END_OF_SENTENCE, LABEL_PREFIX
from sisg_spark.text.ngram_hashes import FNV_OFFSET

_CACHE_BYTES = 8 << 20
_SPACES = sum(1 << byte for byte in b"\0\t\n\v\f\r ")
_END = np.frombuffer(END_OF_SENTENCE.encode(), np.uint8)
_PREFIX = np.frombuffer(LABEL_PREFIX.encode(), np.uint8)
_OPENING, _CLOSING = ord("<"), ord(">")
_WIDE_OFFSET, _WIDE_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
# What the cache has of a token: two hashes that tell it from all others, and what it adds.
_WIDE_HASH, _HASH, _ROWS, _KNOWN = range(4)
_UNKNOWN, _BY_NGRAMS = -2, -1  # in place of its own row, which is how a word is known
_SKIPPED = -1  # in place of its count of rows
_CHARACTERS = 64  # of a token are hashed at a time
_SCANNED = 32  # tokens are found and prefetched, and then added, this many at a time
_START, _STOP = 2, 3  # with the two hashes, what the scan has of a token
_ONE = np.float32(1)


class Features(NamedTuple):
    """What a model makes of tokens."""

    inputs: Matrix
    dictionary: Dictionary
    bucket_index: Array
    words: int  # the dictionary's later entries are labels
    buckets: int
    minn: int
    lengths: tuple[int, ...]  # from 0 to maxn. As a part of the type, it unrolls the loops.
    word_ngrams: int
    is_pruned: bool
    least_known: float  # as `ClassifierRules` has it; below zero, every text counts as known


class Scratch(NamedTuple):
    """One thread's cache of tokens, and its buffers."""

    tokens: Array
    sums: Matrix  # a row for each of `tokens`
    scanned: Array
    ngrams: Array  # for each character, the hashes of the 0, 1, 2... characters that end with it
    ngram_rows: Array
    run_rows: Array
    runs: Array  # the hashes of the last token, of the last two, and so on

    @staticmethod
    def of(features: Features) -> "Scratch":
        width, maxn = features.inputs.values.shape[1], len(features.lengths) - 1
        # With no character n-grams, a token's sum is its own row, and needs no copy.
        slots = 1 << (_CACHE_BYTES // (4 * (width if maxn else LANE))).bit_length() - 1
        return Scratch(
            tokens=np.zeros((slots, 4), np.int64),
            sums=Matrix.zeros(slots if maxn else 1, width),
            scanned=np.zeros((_SCANNED, 4), np.int64),
            ngrams=np.full((_CHARACTERS + 2) * (maxn + 1), FNV_OFFSET, np.uint32),
            ngram_rows=np.zeros((_CHARACTERS + 1) * maxn + 1, np.uint32),
            run_rows=np.zeros(_SCANNED * features.word_ngrams + 1, np.uint32),
            runs=np.zeros(features.word_ngrams, np.uint64),
        )


@kernel
def text_vectors(
    texts: Ragged, features: Features, scratch: Scratch, vectors: Matrix, has_vector: Array
) -> None:
    """Fill in a row of `vectors` for each text. They must be zeros."""
    for number in range(len(has_vector)):
        text = texts.values[texts.starts[number] : texts.starts[number + 1]]
        rows, is_known = _sum_text(text, features, scratch, vectors, number)
        has_vector[number] = rows > 0 and is_known
        store(vectors, number, load(vectors, number) / np.float32(max(rows, 1)))


@step
def _sum_text(
    text: Array, features: Features, scratch: Scratch, sums: Matrix, number: int
) -> tuple[int, bool]:
    """Add the text's rows to `sums[number]`. Return their count, and whether it is known at all."""
    rows = tokens = at = 0
    is_known = features.least_known < 0
    while at < len(text):
        at, found = _scan(text, at, features, scratch)
        total, pending = zero_row(sums), 0
        for number_in_scan in range(found):
            slot = _cached(text, scratch.scanned[number_in_scan], features, scratch)
            token = scratch.tokens[slot]
            if token[_ROWS] == _SKIPPED:
                continue
            if len(features.lengths) > 1:
                total += load(scratch.sums, slot)
            elif token[_KNOWN] > _BY_NGRAMS:
                prefetch(features.inputs, token[_KNOWN])
                scratch.run_rows[pending] = token[_KNOWN]
                pending += 1
            pending, runs = _list_runs(token[_HASH], tokens, features, scratch, pending)
            rows += token[_ROWS] + runs
            is_known |= token[_KNOWN] != _UNKNOWN
            tokens += 1
        add_to(sums, number, _ONE, total + _sum(features.inputs, scratch.run_rows[:pending]))

    # fastText ends every text with a token of its own.
    end_hash = _hash(_END)
    pending, runs = _list_runs(int(end_hash), tokens, features, scratch, 0)
    add_to(sums, number, _ONE, _sum(features.inputs, scratch.run_rows[:pending]))
    entry = find(features.dictionary, _END, end_hash)
    if ABSENT < entry < features.words:
        add_to(sums, number, _ONE, load(features.inputs, entry))
        rows += 1
    return rows + runs, is_known


@step
def _scan(text: Array, at: int, features: Features, scratch: Scratch) -> tuple[int, int]:
    """Find and hash the next few tokens. Return where they end, and how many they are."""
    found = 0
    while at < len(text) and found < _SCANNED:
        if _is_space(text[np.uint64(at)]):
            at += 1
            continue
        token = scratch.scanned[found]
        token[_START] = at
        token_hash, wide_hash = np.uint32(FNV_OFFSET), _WIDE_OFFSET
        while at < len(text) and not _is_space(text[np.uint64(at)]):
            byte = text[np.uint64(at)]
            token_hash = hash_byte(token_hash, byte)
            wide_hash = (wide_hash ^ byte) * _WIDE_PRIME
            at += 1
        token[_WIDE_HASH], token[_HASH], token[_STOP] = np.int64(wide_hash), token_hash, at
        slot = _slot(token, scratch)
        prefetch_number(scratch.tokens, 4 * slot)
        if len(features.lengths) > 1:
            prefetch(scratch.sums, slot)
        found += 1
    return at, found


@step
def _slot(token: Array, scratch: Scratch) -> int:
    return int((token[_WIDE_HASH] >> 32 ^ token[_HASH]) & (len(scratch.tokens) - 1))


@step
def _cached(text: Array, token: Array, features: Features, scratch: Scratch) -> int:
    """Return a scanned token's slot in the cache, after filling it if need be."""
    slot = _slot(token, scratch)
    cached = scratch.tokens[slot]
    if cached[_WIDE_HASH] != token[_WIDE_HASH] or cached[_HASH] != token[_HASH]:
        cached[_WIDE_HASH], cached[_HASH] = token[_WIDE_HASH], token[_HASH]
        spelling = text[token[_START] : token[_STOP]]
        _sum_token(spelling, np.uint32(token[_HASH]), features, scratch, slot)
    return slot


@step
def _sum_token(
    token: Array, token_hash: np.uint32, features: Features, scratch: Scratch, slot: int
) -> None:
    """Work out what the cache has of a token."""
    entry = find(features.dictionary, token, token_hash)
    is_label = entry >= features.words or (entry == ABSENT and starts_with(token, _PREFIX))
    # fastText would stop reading at a </s> within the text.
    if is_label or (len(token) == len(_END) and starts_with(token, _END)):
        scratch.tokens[slot, _ROWS] = _SKIPPED
        return
    is_word = entry != ABSENT
    ngrams = stored = 0
    if len(features.lengths) > 1:
        own = load(features.inputs, entry) if is_word else zero_row(scratch.sums)
        store(scratch.sums, slot, own)
        ngrams, stored = _add_ngrams(token, features, scratch, slot)
    scratch.tokens[slot, _ROWS] = is_word + (stored if features.is_pruned else ngrams)
    # A short token's few n-grams may all have rows by collisions, so it counts as having two more.
    has_ngrams = stored > features.least_known * (ngrams + 2)
    scratch.tokens[slot, _KNOWN] = entry if is_word else _BY_NGRAMS if has_ngrams else _UNKNOWN


@step
def _add_ngrams(token: Array, features: Features, scratch: Scratch, slot: int) -> tuple[int, int]:
    """Add the rows of the n-grams of <token>. Return their count, and how many have a row."""
    width, hashes = len(features.lengths), scratch.ngrams
    hashes[width + 1] = hash_byte(np.uint32(FNV_OFFSET), np.uint8(_OPENING))
    ngrams = stored = at = 0
    earlier, last = 0, 1  # the characters before those in `hashes`, and the place of the latest
    while True:
        at, last = _hash_characters(token, at, last, features, hashes)
        is_whole = at > len(token)
        pending = 0
        for length in range(features.minn, width):
            is_single = length == 1  # A bracket alone is no n-gram.
            first = max(length + is_single - earlier, 1)
            for place in range(first, last + 1 - (is_single and is_whole)):
                ngram_hash = hashes[np.uint64(place * width + length)]
                bucket = np.int64(ngram_hash % np.uint32(features.buckets))
                row, has_row = bucket_row(features.bucket_index, bucket)
                scratch.ngram_rows[np.uint64(pending)] = row
                pending += has_row
                ngrams += 1
        add_to(scratch.sums, slot, _ONE, _sum(features.inputs, scratch.ngram_rows[:pending]))
        stored += pending
        if is_whole:
            return ngrams, stored
        for length in range(width):
            hashes[length] = hashes[last * width + length]
        earlier, last = earlier + last, 0


@step
def _hash_characters(
    token: Array, at: int, last: int, features: Features, hashes: Array
) -> tuple[int, int]:
    """Hash on to the closing bracket, or until `hashes` is full. Return the new `at` and `last`."""
    width = len(features.lengths)
    while at <= len(token):
        byte = token[np.uint64(at)] if at < len(token) else np.uint8(_CLOSING)
        is_new = byte & 0xC0 != 0x80  # or it is a later byte of the same character
        if last == _CHARACTERS and is_new:
            break
        last += is_new
        # A new character extends the shorter n-grams that ended with the one before it.
        source = last * width - is_new * (width + 1)
        for length in range(1, width):
            state = hashes[np.uint64(source + length)]
            hashes[np.uint64(last * width + length)] = hash_byte(state, byte)
        at += 1
    return at, last


@step
def _sum(table: Matrix, rows: Array) -> Array:
    total: Array = zero_row(table)
    for row in rows:
        total += load(table, row)
    return total


@step
def _list_runs(
    token_hash: int, earlier: int, features: Features, scratch: Scratch, pending: int
) -> tuple[int, int]:
    """List the rows of the word n-grams that end with this token, after `earlier` others.

    Return the new length of the list, and how many rows they count as in the mean.
    """
    counted = 0
    for shorter in range(min(earlier, features.word_ngrams - 1) - 1, -1, -1):
        run = hash_word(scratch.runs[shorter], np.int32(token_hash))
        scratch.runs[shorter + 1] = run
        bucket = np.int64(run % np.uint64(features.buckets))
        row, has_row = bucket_row(features.bucket_index, bucket)
        prefetch(features.inputs, row)
        scratch.run_rows[pending] = row
        pending += has_row
        counted += has_row if features.is_pruned else 1
    scratch.runs[0] = hash_word(np.uint64(0), np.int32(token_hash))
    return pending, counted


@step
def _hash(token: Array) -> np.uint32:
    state = np.uint32(FNV_OFFSET)
    for byte in token:
        state = hash_byte(state, byte)
    return state


@step
def _is_space(byte: np.uint8) -> bool:
    return bool(byte <= ord(" ") and (_SPACES >> byte) & 1)
