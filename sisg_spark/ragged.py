"""Lists of lists of any length, held as two flat arrays, and the index arithmetic for them."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Item = TypeVar("Item")


class Ragged(NamedTuple):
    """List `i` is `values[starts[i]:starts[i + 1]]`."""

    starts: Array  # int64. There is one more of these than there are lists.
    values: Array

    @staticmethod
    def from_lengths(lengths: Array, values: Array) -> "Ragged":
        starts = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=starts[1:])
        return Ragged(starts, values)

    @property
    def lengths(self) -> Array:
        return np.diff(self.starts)

    def take(self, lists: Array) -> "Ragged":
        """Return the given lists, in that order."""
        lists = lists.astype(np.intp, copy=False)
        first = self.starts.take(lists)
        lengths = self.starts[1:].take(lists) - first
        if (lengths == 1).all():  # This case is common in tokenising, and needs no `runs`.
            return Ragged(np.arange(len(lists) + 1), self.values.take(first))
        positions = runs(first, lengths)
        return Ragged.from_lengths(lengths, self.values.take(positions))

    def filter(self, keep: Array) -> "Ragged":
        """Return the same lists with only the values where `keep` is true."""
        kept = np.flatnonzero(keep)
        return Ragged(np.searchsorted(kept, self.starts), self.values.take(kept))


def steps(span: range, size: int) -> Iterator[range]:
    """Cut a range into pieces of `size`, of which the last may be shorter."""
    return (span[start : start + size] for start in range(0, len(span), size))


def divide(span: range, parts: int) -> list[range]:
    """Cut a range into `parts` whose lengths differ by at most one."""
    edges = [span.start + len(span) * part // parts for part in range(parts + 1)]
    return [range(start, stop) for start, stop in pairwise(edges)]


def batches(items: Array, sizes: Array, limit: int) -> Iterator[Array]:
    """Cut `items` into batches whose sizes add up to about `limit`."""
    batch_numbers = np.cumsum(sizes) // limit
    starts = np.flatnonzero(np.diff(batch_numbers, prepend=-1))
    for start, stop in pairwise([*starts.tolist(), len(items)]):
        yield items[start:stop]


def deal(items: list[Item], most_parts: int) -> list[list[Item]]:
    """Give the items to the parts in turn, as cards are dealt. No part is empty."""
    return [items[first::most_parts] for first in range(min(most_parts, len(items)))]


def within(ascending: Array, span: range) -> Array:
    """Return those numbers that lie in `span`, counted from its start."""
    first, stop = np.searchsorted(ascending, [span.start, span.stop])
    inside: Array = ascending[first:stop]
    return inside - span.start


def find_sorted(known: Array, wanted: Array) -> Array:
    """Return the position of each of `wanted` in the ascending `known`, or -1."""
    if not len(known):
        return np.full(len(wanted), -1)
    positions = np.minimum(np.searchsorted(known, wanted), len(known) - 1)
    return np.where(known[positions] == wanted, positions, -1)


def runs(first: Array | int, lengths: Array) -> Array:
    """Join the ranges that start at `first[i]` and have `lengths[i]` numbers.

    For example, first = [10, 3] and lengths = [2, 3] give [10, 11, 3, 4, 5].
    """
    starts_in_result = np.cumsum(lengths, dtype=np.int64) - lengths
    positions: Array = np.repeat(first - starts_in_result, lengths)
    positions += np.arange(len(positions))
    return positions
