"""A table's rows from its format's own library, for a Spark that lacks the connector.

Both libraries are optional. They apply the table's log, its deletes and its renames. Spark then
filters the rows that they give.
"""

import contextlib
import importlib
import re
from collections.abc import Iterator
from functools import partial
from typing import Any, Protocol

import pyarrow as pa
from pyspark.sql.pandas.types import to_arrow_type
from pyspark.sql.types import StructType

from sisg_spark.corpus.reading import Reading
from sisg_spark.errors import SisgError, UsageError, is_final
from sisg_spark.sources.arrow_types import spark_schema
from sisg_spark.sources.columns import text_and_label
from sisg_spark.sources.frames import Rows, columns_of
from sisg_spark.sources.tables.detection import USE_SPARK, Table
from sisg_spark.spark.cluster import Cluster

_TASKS_PER_SLOT = 4


class Snapshot(Protocol):
    """One version of a table, as `delta.py` and `iceberg.py` open it. It is sent to the tasks."""

    version: int | None
    schema: pa.Schema
    partitions: list[str]  # the columns by whose values the table is partitioned

    def parts(self, count: int) -> list[Any]:
        """Share the rows out among at most `count` tasks."""

    def rows(self, part: Any, columns: list[str]) -> Iterator[pa.RecordBatch]: ...


def read_with_library(cluster: Cluster, table: Table, reading: Reading) -> Rows:
    module = importlib.import_module(f"sisg_spark.sources.tables.{table.format}")
    with _explained_errors(table):
        snapshot: Snapshot = module.open_snapshot(table.entry)
    schema = spark_schema(snapshot.schema)
    if not reading.where:  # a filter may need any column, but otherwise only these are read
        columns = columns_of(schema)
        texts, label = text_and_label(columns, reading, table.location, snapshot.partitions)
        needed = {column.path[0] for column in (*texts, label) if column}
        schema = StructType([field for field in schema if field.name in needed])
    with _explained_errors(table):
        parts = snapshot.parts(_TASKS_PER_SLOT * cluster.slots)
    frame = cluster.frame(partial(_read_part, table, snapshot, schema), parts, schema)
    return Rows(frame, table.location, table.description(snapshot.version), snapshot.partitions)


def _read_part(
    table: Table, snapshot: Snapshot, schema: StructType, part: Any
) -> Iterator[pa.RecordBatch]:
    with _explained_errors(table):
        for rows in snapshot.rows(part, schema.names):
            columns = [rows[field.name].cast(to_arrow_type(field.dataType)) for field in schema]
            yield pa.record_batch(columns, schema.names)


@contextlib.contextmanager
def _explained_errors(table: Table) -> Iterator[None]:
    """Only a store that fails is worth a retry. A file that the table lists and lacks is not."""
    try:
        yield
    except SisgError:
        raise
    except Exception as error:  # each library has exceptions of its own
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        is_missing = isinstance(error, FileNotFoundError) or re.search("(?i)not ?found", cause)
        if isinstance(error, OSError) and not is_missing and not is_final(error):
            raise
        name = f"{table.format.title()} table {table.location}"
        raise UsageError(f"Cannot read the {name}: {cause}. {USE_SPARK}") from error
