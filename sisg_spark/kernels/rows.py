"""Picking out the rows that some words use, without copies the size of the vocabulary's index."""

import numpy as np

from sisg_spark.kernels.jit import kernel
from sisg_spark.ragged import Array, Ragged


def narrow(rows: Ragged, words: Array, table_rows: int) -> tuple[Array, Ragged]:
    """Keep only the words of a mask.

    Returns the rows that they use, ascending, and each word's positions among those. The other
    words keep their ids, and have no rows.
    """
    used = np.zeros(table_rows, np.bool_)
    _mark_rows(rows, words, used)
    lengths = rows.lengths * words
    narrowed = Ragged.from_lengths(lengths, np.empty(lengths.sum(), np.int32))
    _renumber(rows, np.cumsum(used, dtype=np.int32) - np.int32(1), narrowed)
    return np.flatnonzero(used), narrowed


@kernel
def copy_rows(source: Array, rows: Array, target: Array) -> None:
    """Copy the given rows of `source` to the start of each row of `target`."""
    for i, row in enumerate(rows):
        values, copy = source[row], target[i]
        for j in range(len(values)):
            copy[j] = values[j]


@kernel
def add_rows(shard: Array, first_row: int, rows: Ragged, sums: Array) -> None:
    """Add to each word's sum those of its rows that lie in `shard`."""
    for word in range(len(sums)):
        total = sums[word]
        for row in rows.values[rows.starts[word] : rows.starts[word + 1]]:
            if 0 <= row - first_row < len(shard):
                values = shard[row - first_row]
                for j in range(len(values)):
                    total[j] += values[j]


@kernel
def _mark_rows(rows: Ragged, words: Array, used: Array) -> None:
    for word, wanted in enumerate(words):
        if wanted:
            for row in rows.values[rows.starts[word] : rows.starts[word + 1]]:
                used[row] = True


@kernel
def _renumber(rows: Ragged, numbers: Array, narrowed: Ragged) -> None:
    for word in range(len(rows.starts) - 1):
        shift = rows.starts[word] - narrowed.starts[word]
        for at in range(narrowed.starts[word], narrowed.starts[word + 1]):
            narrowed.values[at] = numbers[rows.values[at + shift]]
