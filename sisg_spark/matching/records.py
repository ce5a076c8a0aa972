"""A record in the form that travels between Spark and the tasks: one string of bytes.

The string has the key within which the record is compared, and then a value for each column. So
Spark can sort, join and hash records as it would texts, and sorting keeps each key's together.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.ragged import Array
from sisg_spark.text.strings import to_bytes

SEPARATOR = "\x1f"  # ASCII's unit separator. Within a value it is replaced by a space.

_BATCH_BYTES = 1 << 19
_BATCH_FIELDS = 1 << 15  # Each value becomes a vector, however short it is.


class Fields(NamedTuple):
    keys: pa.Array
    values: pa.Array  # record by record. A missing value is empty.

    @staticmethod
    def of(records: pa.Array) -> "Fields":
        lists = pc.split_pattern(records, SEPARATOR)
        return Fields(pc.list_element(lists, 0), pc.list_slice(lists, 1).flatten())


def of_texts(texts: pa.Array) -> pa.Array:
    """Return records with one column and no key."""
    values = texts.cast(pa.large_binary()).fill_null(b"")
    values = pc.replace_substring(values, SEPARATOR, " ")
    no_key = pa.scalar(b"", values.type)
    return pc.binary_join_element_wise(no_key, values, pa.scalar(SEPARATOR, values.type))


def batches(records: pa.Array, most: int | None = None) -> Iterator[slice]:
    """Cut records into batches that take little memory to encode, of at most `most` records.

    No records give one empty batch, so that a caller always has results to concatenate.
    """
    fields_per_record = records[0].as_py().count(SEPARATOR.encode()) + 1 if len(records) else 1
    most = min(most or len(records), _BATCH_FIELDS // fields_per_record + 1)
    byte_starts = to_bytes(records).starts
    start = 0
    while True:
        stop_by_size = int(np.searchsorted(byte_starts, byte_starts[start] + _BATCH_BYTES))
        stop = min(stop_by_size, start + most, len(records))
        yield slice(start, stop)
        if stop == len(records):
            return
        start = stop


class KeyRanges(NamedTuple):
    """Which rows have each key, among records that are sorted."""

    keys: pa.Array
    starts: Array  # one for each key, and then the number of rows

    @staticmethod
    def of(records: pa.Array) -> "KeyRanges":
        keys = pa.concat_arrays([Fields.of(records[span]).keys for span in batches(records)])
        counts = keys.value_counts()
        return KeyRanges(counts.field("values"), np.append(0, np.cumsum(counts.field("counts"))))

    def find(self, records: pa.Array) -> Array:
        """Return (first row, stop row) for each record's key. A key that no row has gets (0, 0)."""
        keys = Fields.of(records).keys.cast(self.keys.type)
        positions = pc.index_in(keys, self.keys).fill_null(-1).to_numpy()
        ranges = np.column_stack([self.starts[positions], self.starts[positions + 1]])
        ranges[positions < 0] = 0
        return ranges
