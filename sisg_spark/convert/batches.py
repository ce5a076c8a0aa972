"""Cutting a table into the few rows that an export holds at a time."""

from collections.abc import Iterator

from sisg_spark.ragged import steps

_BATCH_FLOATS = 1 << 20


def row_batches(rows: int, dim: int, *, first: int = 0) -> Iterator[slice]:
    """Cover the rows of a table from `first` on."""
    for span in steps(range(first, rows), max(_BATCH_FLOATS // dim, 1)):
        yield slice(span.start, span.stop)
