"""The steps on DataFrames that `match` and `duplicates` share.

A frame of records has the user's whole row in a struct, and these columns:

record   the bytes that records.py describes
key      a hash of the key within which the record is compared
size     about how much of an index the record takes, in bytes of text
"""

from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sisg_spark.matching.records import SEPARATOR
from sisg_spark.matching.weights import Frequencies, Weights
from sisg_spark.spark.cluster import Cluster
from sisg_spark.spark.failures import explained_failures
from sisg_spark.storage.location import unique

_RECORD_OVERHEAD = 16
_VALUE_OVERHEAD = 8  # A vector takes about as much memory as this many bytes of text do.
_MAX_COUNTING_TASKS = 32  # Each of them sends the driver up to 34 MB.


def with_records(rows: DataFrame, name: str, values: list[Column], keys: list[Column]) -> DataFrame:
    """Return the rows as the struct `name`, with their records. They are computed now, and once."""
    key = F.concat_ws(",", *[F.coalesce(F.hex(key), F.lit("null")) for key in keys])
    fields = [_without_separator(value) for value in values]
    rows = rows.select(
        F.struct("*").alias(name), F.concat_ws(SEPARATOR, key, *fields).alias("record")
    )

    overhead = _RECORD_OVERHEAD + _VALUE_OVERHEAD * len(values)
    return snapshot(rows).select(
        name,
        F.col("record").cast("binary").alias("record"),
        F.xxhash64(F.substring_index("record", SEPARATOR, 1)).alias("key"),
        (F.octet_length("record") + overhead).cast("long").alias("size"),
    )


def _without_separator(value: Column) -> Column:
    """Spark does not check that its strings are UTF-8, and these functions keep any bytes."""
    text = F.coalesce(value.cast("string"), F.lit(""))
    return F.replace(text, F.lit(SEPARATOR), F.lit(" "))


def snapshot(rows: DataFrame) -> DataFrame:
    """Compute the rows now, and keep them on the executors, so that every use sees the same."""
    with explained_failures():
        try:
            return rows.localCheckpoint()
        except NotImplementedError:
            return _cached(rows)


def _cached(rows: DataFrame) -> DataFrame:
    """Spark Connect 3.5 has no checkpoints. A view fixes random seeds, so the cache is found."""
    view = f"sisg_rows_{unique()}"
    rows.createTempView(view)
    cached = rows.sparkSession.table(view).persist()
    cached.count()
    return cached


def weights_of(cluster: Cluster, job: str, distinct: DataFrame, columns: int) -> Weights:
    records = distinct.select("record").coalesce(min(cluster.slots, _MAX_COUNTING_TASKS))
    parts = cluster.reduce(f"{job}: count the n-grams", records, partial(_frequencies, columns))
    return Weights.of(parts, columns)


def _frequencies(columns: int, rows: Iterable[pa.RecordBatch]) -> Frequencies:
    return Frequencies.of((batch["record"] for batch in rows), columns)


class Sizes(NamedTuple):
    total: int
    of_large_keys: dict[int, int]

    @staticmethod
    def of(distinct: DataFrame, large: int) -> "Sizes":
        """A key is large if its records' sizes come to more than `large`."""
        by_key = distinct.groupBy("key").agg(F.sum("size").alias("size"))
        if_large = F.when(F.col("size") > large, F.struct("key", "size"))
        with explained_failures():
            [(total, large_keys)] = by_key.agg(F.sum("size"), F.collect_list(if_large)).collect()
        return Sizes(total or 0, dict(large_keys))
