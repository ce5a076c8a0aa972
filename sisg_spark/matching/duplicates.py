"""Giving each row a cluster, as Spark runs it.

Only distinct records are clustered, and a task clusters one window of them at a time. A key whose
records fit in a window is done in one pass. A larger key takes several. Each pass sends a record,
with the cluster that it has so far, to a window that is chosen by a new MinHash, where it is likely
to meet its duplicates. So the time grows in proportion to the records.
"""

import math
from functools import partial

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from sisg_spark.matching.duplicate_tasks import SCHEMA, Deduplication
from sisg_spark.matching.frames import Sizes, snapshot, weights_of
from sisg_spark.spark.cluster import cluster_of
from sisg_spark.spark.tasks import streamed
from sisg_spark.vectors.served import ServedModel

_WINDOW_SIZE = 8 << 20
_PASSES = 6


def with_clusters(
    model: ServedModel, rows: DataFrame, columns: int, min_similarity: float | None, meaning: float
) -> DataFrame:
    """Take a frame of records whose struct is `row`. Return that row's columns, and `cluster`."""
    distinct = rows.groupBy("record", "key", "size").agg(F.count("*").alias("copies"))
    weights = weights_of(cluster_of(rows.sparkSession), "duplicates", distinct, columns)
    tasks = Deduplication(model, weights, meaning, min_similarity, _WINDOW_SIZE)
    clusters = snapshot(_clustered(distinct, tasks).select("record", "cluster"))

    # A row whose record got no cluster is alone, even beside a copy of itself.
    whole_row = F.col("row").cast("string")
    copy = F.row_number().over(Window.partitionBy(whole_row).orderBy("record"))
    alone = rows.join(clusters, "record", "anti").withColumn("cluster", F.xxhash64(whole_row, copy))
    joined = rows.join(clusters, "record")
    return joined.select("row.*", "cluster").union(alone.select("row.*", "cluster"))


def _clustered(distinct: DataFrame, tasks: Deduplication) -> DataFrame:
    sizes = Sizes.of(distinct, large=_WINDOW_SIZE)
    large_size = sum(sizes.of_large_keys.values())
    has_large_key = F.col("key").isin(list(sizes.of_large_keys))
    records = distinct.select(
        "record",
        "key",
        "size",
        F.xxhash64("record").alias("id"),
        "copies",
        F.xxhash64("record").alias("cluster"),
        F.lit(0.0).alias("rival"),
        F.col("key").alias("route"),
    )

    of_small_keys = _one_pass(records.where(~has_large_key), sizes.total - large_size, tasks, 0)
    if not large_size:
        return of_small_keys

    route = partial(streamed, partial(tasks.routed, 0))
    of_large_keys = records.where(has_large_key).mapInArrow(route, SCHEMA)
    for seed in range(1, _PASSES + 1):
        of_large_keys = _one_pass(of_large_keys, large_size, tasks, seed)
    return of_small_keys.union(of_large_keys)


def _one_pass(records: DataFrame, size: int, tasks: Deduplication, seed: int) -> DataFrame:
    """The partitions follow from the records alone, so any cluster gives the same result."""
    partitions = max(math.ceil(size / _WINDOW_SIZE), 1)
    by_route = records.repartition(partitions, "route")
    in_order = by_route.sortWithinPartitions("route", "cluster", "id")
    return in_order.mapInArrow(partial(streamed, partial(tasks.clustered, seed)), SCHEMA)
