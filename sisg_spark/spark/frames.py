"""A DataFrame or a catalog table as input."""

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import pyarrow as pa
from pyspark.errors import AnalysisException, ParseException, PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, BinaryType, DataType, StringType, StructType

from sisg_spark.corpus.chunks import InputStats, read_columns
from sisg_spark.errors import UsageError
from sisg_spark.settings import Settings
from sisg_spark.sources.columns import Column, choose_columns
from sisg_spark.spark.cluster import Cluster
from sisg_spark.spark.failures import first_line
from sisg_spark.spark.filtering import filtered
from sisg_spark.storage.location import Location
from sisg_spark.text.strings import as_bytes, is_list

_VERSIONS = {
    "delta": "DESCRIBE HISTORY {} LIMIT 1",
    "iceberg": "SELECT snapshot_id FROM {}.refs WHERE name = 'main'",
}


def open_table(spark: SparkSession, name: str) -> tuple[DataFrame, dict[str, Any]]:
    """Return a table and its description. One that has versions is read at the one described."""
    try:
        frame, described = spark.table(name), {"format": "table", "path": name}
        schema = frame.schema
    except (AnalysisException, ParseException) as error:
        raise UsageError(f"Cannot read the table {name}: {first_line(error)}") from None
    with contextlib.suppress(PySparkException):  # a view has no provider, nor a new table a version
        rows = spark.sql(f"DESCRIBE EXTENDED {name}").collect()
        provider = {row[0]: str(row[1]).lower() for row in rows}.get("Provider", "")
        for row in (
            spark.sql(_VERSIONS[provider].format(name)).collect() if provider in _VERSIONS else []
        ):
            described |= {"format": provider, "version": row[0]}
            pinned = spark.sql(f"SELECT * FROM {name} VERSION AS OF {row[0]}")
            # An Iceberg snapshot has the columns' names of its own time.
            frame = pinned if pinned.schema == schema else frame
    return frame, described


def read_frame(
    cluster: Cluster, job: str, frame: DataFrame, settings: Settings, folder: Location
) -> tuple[list[Column], list[InputStats]]:
    if frame.isStreaming:
        raise UsageError("Training needs a batch DataFrame, and this one is streaming.")
    schema = pa.schema(_arrow_type(frame.schema))
    columns = choose_columns(schema, settings.column, settings.table or "The DataFrame")
    if settings.where:
        frame = filtered(frame, settings.where, frame.columns)
    names = [".".join(f"`{name.replace('`', '``')}`" for name in each.path) for each in columns]
    texts = frame.select([F.col(name).alias(f"text{at}") for at, name in enumerate(names)])
    # Spark does not check that its strings are UTF-8, so they cross to Arrow as bytes.
    depths = {name: kind.count("array<") for name, kind in texts.dtypes}
    raw = [F.col(name).cast("array<" * n + "binary" + ">" * n) for name, n in depths.items()]
    flattenings = [n - is_list(each.type) for n, each in zip(depths.values(), columns, strict=True)]

    def tokenise(batches: Iterable[pa.RecordBatch]) -> InputStats:
        stats = InputStats()

        def arrays() -> Iterator[pa.Array]:
            for batch in batches:
                stats.rows += len(batch)
                for array, times in zip(batch.columns, flattenings, strict=True):
                    yield as_bytes(array.flatten() if times else array)

        stats.add(read_columns(folder, settings, arrays()))
        return stats

    return columns, cluster.reduce(job, texts.select(raw), tokenise)


def _arrow_type(kind: DataType) -> pa.DataType:
    """Translate just enough to tell text from the rest: not every Spark type has an Arrow one."""
    if isinstance(kind, StructType):
        return pa.struct([(field.name, _arrow_type(field.dataType)) for field in kind])
    if isinstance(kind, ArrayType):
        return pa.list_(_arrow_type(kind.elementType))
    if isinstance(kind, StringType | BinaryType):
        return pa.string() if isinstance(kind, StringType) else pa.binary()
    return pa.opaque(pa.int8(), kind.simpleString(), "Spark")
