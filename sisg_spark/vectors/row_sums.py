"""Summing and averaging lists of a table's rows.

Each list is added up in its own order, so its sum does not depend on the lists beside it, nor on
whether it is added in several parts.
"""

import numpy as np

from sisg_spark.ragged import Array, Ragged, steps
from sisg_spark.vectors.mapped import Rows

_BLOCK_FLOATS = 1 << 16  # Sums are built in blocks of this size, which stay in cache.
_LONG_LIST = 256  # A longer list is worth NumPy calls of its own.


def add_rows(sums: Array, table: Array | Rows, rows: Ragged) -> None:
    """Add each list's rows of `table` to its row of `sums`."""
    lengths = rows.lengths
    block_size = max(_BLOCK_FLOATS // table.shape[1], 1)
    longest_first = np.argsort(-lengths, kind="stable")
    long_lists = np.count_nonzero(lengths > _LONG_LIST)

    for number in longest_first[:long_lists].tolist():
        for span in steps(range(rows.starts[number], rows.starts[number + 1]), block_size):
            terms = table.take(rows.values[span.start : span.stop], axis=0)
            terms[0] += sums[number]
            sums[number] = np.add.reduce(terms)

    for span in steps(range(long_lists, len(lengths)), block_size):
        block = longest_first[span.start : span.stop]
        block_starts = rows.starts[block]
        block_lengths = lengths[block]
        block_sums = sums[block]

        # Add every list's first row, then every second one, and so on. That takes few NumPy
        # calls, and the lists that are still long enough are always the first of the block.
        offsets = np.arange(block_lengths[0])
        unfinished = np.searchsorted(-block_lengths, -offsets, side="left")
        for offset, count in enumerate(unfinished.tolist()):
            next_rows = rows.values[block_starts[:count] + offset]
            block_sums[:count] += table.take(next_rows, axis=0)
        sums[block] = block_sums


def row_mean(rows: Array, divisor: int) -> Array:
    """Do what `row_means` does, for one list."""
    total: Array = np.add.reduce(rows)
    if divisor > 1:
        total /= divisor
    return total


def row_means(table: Array | Rows, rows: Ragged, divisors: Array) -> Array:
    """Sum each list's rows of `table`, in the list's order, and divide by the list's divisor."""
    sums = np.zeros((len(rows.starts) - 1, table.shape[1]), np.float32)
    add_rows(sums, table, rows)
    sums /= np.maximum(divisors, 1, dtype=np.float32)[:, None]
    return sums
