"""Parquet and ORC. A split takes its share of the file's row groups or stripes."""

import contextlib
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import orc

from sisg_spark.errors import UsageError
from sisg_spark.lakehouse.schemas import conformed, stored_names
from sisg_spark.sources.reader import Reader
from sisg_spark.storage.blocks import BLOCK_BYTES

# Spark's timestamps, such as 9999-12-31, would overflow as nanoseconds.
_parquet = partial(
    pq.ParquetFile, buffer_size=BLOCK_BYTES, coerce_int96_timestamp_unit="us", pre_buffer=False
)


class ParquetReader(Reader):
    def schema(self) -> pa.Schema:
        with _opened(self, "Parquet") as source:
            schema = _parquet(source).schema_arrow
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        return pa.schema([f for f in schema if not (f.name in index and f.name.startswith("__"))])

    def rows(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        with _opened(self, "Parquet") as source:
            file = _parquet(source)
            names = list(filter(None, stored_names(schema, file.schema_arrow)))
            sizes = (file.metadata.row_group(n).num_rows for n in range(file.num_row_groups))
            starts = [0, *accumulate(sizes)]
            for group in self.split.share(file.num_row_groups):
                at = starts[group]
                for stored in file.iter_batches(4096, [group], names, use_threads=False):
                    yield self.split.file.live(conformed(stored, schema), at)
                    at += len(stored)


class OrcReader(Reader):
    def schema(self) -> pa.Schema:
        with _opened(self, "ORC") as source:
            return orc.ORCFile(source).schema

    def rows(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        with _opened(self, "ORC") as source:
            file = orc.ORCFile(source)
            names = list(filter(None, stored_names(schema, file.schema))) or file.schema.names[:1]
            for stripe in self.split.share(file.nstripes):
                yield conformed(file.read_stripe(stripe, names), schema)


@contextlib.contextmanager
def _opened(reader: Reader, kind: str) -> Iterator[Any]:
    try:
        with reader.file.open() as source:
            yield source
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, OSError) and error.errno:
            raise  # the storage failed, not the file
        problem = f"truncated, damaged or not {kind}, or has other types than the other files"
        raise UsageError(f"{reader.file} is {problem}: {str(error).splitlines()[0]}") from None
