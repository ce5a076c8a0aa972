"""Arrow strings as flat bytes, and 64-bit fingerprints of words and sentences."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.ragged import Array, Ragged, runs

_BATCH = 1 << 15  # About this many values are hashed at a time, so that they stay in the cache.
_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)  # This is the increment of SplitMix64.


def to_bytes(strings: pa.Array) -> Ragged:
    """View a string or binary array as its bytes."""
    if len(strings) == 0:
        return Ragged(np.zeros(1, np.int64), np.zeros(0, np.uint8))
    is_large = pa.types.is_large_string(strings.type) or pa.types.is_large_binary(strings.type)
    offset_type = np.int64 if is_large else np.int32
    _validity, offset_buffer, data_buffer = strings.buffers()
    # An array may be a slice of its buffers, which begins at the string `strings.offset`.
    offsets: Array = np.frombuffer(offset_buffer, offset_type, strings.offset + len(strings) + 1)
    starts = offsets[strings.offset :].astype(np.int64)
    data = np.frombuffer(data_buffer or b"", np.uint8)
    return Ragged(starts - starts[0], data[starts[0] : starts[-1]])


def from_bytes(text: Ragged, kind: pa.DataType | None = None) -> pa.Array:
    """View bytes as an array of `kind`: large strings, or large binary."""
    buffers = [None, pa.py_buffer(text.starts), pa.py_buffer(text.values)]
    return pa.Array.from_buffers(kind or pa.large_string(), len(text.starts) - 1, buffers)


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def item_type(kind: pa.DataType) -> pa.DataType:
    """Return the type of a column's values, or of the items in its lists."""
    if is_list(kind):
        kind = kind.value_type
    if pa.types.is_dictionary(kind):
        kind = kind.value_type
    return kind


def as_bytes(column: pa.Array) -> pa.Array:
    """Return texts as bytes, or tokens as lists of them."""
    kind = pa.large_binary()
    return column.cast(pa.large_list(kind) if is_list(column.type) else kind)


def joined(lists: pa.Array) -> pa.Array:
    """Return each list of strings as the bytes of one text, with spaces between its items."""
    items = lists.values.cast(pa.large_binary()).fill_null(b"")
    whole = pa.LargeListArray.from_arrays(lists.offsets, items)
    texts = pc.binary_join(whole, pa.scalar(b" ", pa.large_binary()))
    return pc.if_else(lists.is_valid(), texts, b"") if lists.null_count else texts


def matches(strings: pa.Array, pattern: str) -> Array:
    """Return which strings have a match of the pattern somewhere."""
    found: Array = pc.match_substring_regex(strings, pattern).to_numpy(zero_copy_only=False)
    return found


def beyond_ascii(strings: pa.Array, pattern: str) -> Array:
    """Return the positions of the strings with a match of a pattern that no ASCII text has."""
    others = np.flatnonzero(~pc.string_is_ascii(strings).to_numpy(zero_copy_only=False))
    found: Array = others[matches(strings.take(others), pattern)]
    return found


def word_fingerprints(words: pa.Array) -> Array:
    return fingerprints(to_bytes(words))


def fingerprints(lists: Ragged) -> Array:
    """Hash each list of unsigned integers to a uint64 that depends on its values and their order.

    The hash is mix(sum of mix(i * GOLDEN_RATIO + value i)), where i counts from 1. It chooses the
    held-out sentences, so it must never change.
    """
    starts, values = lists
    sums = np.zeros(len(starts) - 1, np.uint64)
    first_lists = np.searchsorted(starts, range(0, starts[-1], _BATCH))  # One for each batch.
    for first, stop in pairwise([*first_lists, len(sums)]):
        edges = starts[first : stop + 1]
        lengths = np.diff(edges)
        terms = runs(1, lengths).view(np.uint64)
        terms *= _GOLDEN_RATIO
        terms += values[edges[0] : edges[-1]]
        not_empty = np.flatnonzero(lengths)  # `reduceat` would not give an empty list the sum 0.
        sums[first + not_empty] = np.add.reduceat(_mix(terms), edges[not_empty] - edges[0])
    return _mix(sums)


def _mix(values: Array) -> Array:
    """Apply the finaliser of SplitMix64, in place."""
    values ^= values >> np.uint64(30)
    values *= np.uint64(0xBF58476D1CE4E5B9)
    values ^= values >> np.uint64(27)
    values *= np.uint64(0x94D049BB133111EB)
    values ^= values >> np.uint64(31)
    return values
