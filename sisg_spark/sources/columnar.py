"""Parquet and ORC. A split takes its share of the file's row groups or stripes."""

import contextlib
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from sisg_spark.errors import UsageError
from sisg_spark.sources.reader import Reader
from sisg_spark.sources.splits import BLOCK_BYTES


class ParquetReader(Reader):
    def schema(self) -> pa.Schema:
        with _opened(self, "Parquet") as source:
            schema = pq.ParquetFile(source).schema_arrow
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        return pa.schema([f for f in schema if not (f.name in index and f.name.startswith("__"))])

    def rows(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        with _opened(self, "Parquet") as source:
            file = pq.ParquetFile(source, buffer_size=BLOCK_BYTES, pre_buffer=False)
            for group in self.split.share(file.num_row_groups):
                yield from file.iter_batches(4096, [group], schema.names, use_threads=False)


class OrcReader(Reader):
    def schema(self) -> pa.Schema:
        from pyarrow import orc

        with _opened(self, "ORC") as source:
            return orc.ORCFile(source).schema

    def rows(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        from pyarrow import orc

        with _opened(self, "ORC") as source:
            file = orc.ORCFile(source)
            for stripe in self.split.share(file.nstripes):
                yield file.read_stripe(stripe, schema.names)


@contextlib.contextmanager
def _opened(reader: Reader, kind: str) -> Iterator[Any]:
    try:
        with reader.file.open() as source:
            yield source
    except (pa.ArrowException, OSError) as error:
        if isinstance(error, OSError) and error.errno:
            raise  # the storage failed, not the file
        cause = str(error).splitlines()[0]
        raise UsageError(f"{reader.file} is truncated, damaged or not {kind}: {cause}") from None
