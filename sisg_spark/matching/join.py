"""The fuzzy join, as Spark runs it.

The distinct records of the right side are cut into shards that one task can index. A left record
goes to the shards that hold its key. Those of one shard are cut into blocks, and each block is a
task. The rows themselves never leave the JVM: they are joined back by their records.
"""

import math
from functools import partial
from itertools import accumulate

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from sisg_spark.matching.frames import Sizes, weights_of
from sisg_spark.matching.join_tasks import LEFT, RIGHT, SCHEMA, best_pairs
from sisg_spark.spark.cluster import Cluster, cluster_of
from sisg_spark.spark.tasks import streamed
from sisg_spark.vectors.served import ServedModel

_SHARD_SIZE = 16 << 20  # A shard's index takes about 25 times as much memory as this.
_PIECES_PER_SHARD = 4  # Keys are cut this finely, so that hashing them fills the shards evenly.


def fuzzy_join(
    model: ServedModel,
    left: DataFrame,
    right: DataFrame,
    *,
    columns: int,
    k: int,
    min_similarity: float,
    meaning: float,
) -> DataFrame:
    """Join two frames of records, whose structs are `left` and `right`."""
    cluster = cluster_of(left.sparkSession)
    left_records = _distinct_records(left, LEFT)
    right_records = _distinct_records(right, RIGHT)
    weights = weights_of(cluster, "match", left_records.union(right_records), columns)

    search = partial(streamed, partial(best_pairs, model, weights, k, meaning))
    best_by_shard = _in_tasks(cluster, left_records, right_records).mapInArrow(search, SCHEMA)
    from_all_shards = F.sort_array(F.flatten(F.collect_list("best")))
    best = best_by_shard.groupBy("record").agg(F.slice(from_all_shards, 1, k).alias("best"))

    similarity = -F.col("cost")
    least = F.lit(min_similarity).cast("float")  # as a similarity is rounded
    pairs = best.select("record", F.inline("best")).where(similarity >= least)
    matches = left.join(_ranked(pairs, right, k), "record")
    return matches.select("left", "right", similarity.alias("similarity"), "rank")


def _distinct_records(rows: DataFrame, side: int) -> DataFrame:
    return rows.select("record", "key", "size").distinct().withColumn("side", F.lit(side))


def _ranked(pairs: DataFrame, right: DataFrame, k: int) -> DataFrame:
    """Replace the records that were found by their rows, and keep the best `k` of those."""
    # Several right rows may have the same record. They are numbered in a repeatable order, and no
    # more than `k` of them can be needed.
    same_record = Window.partitionBy("record").orderBy(F.col("right").cast("string"))
    duplicate = F.row_number().over(same_record).alias("duplicate")
    numbered = right.select("right", F.col("record").alias("found"), duplicate)
    candidates = pairs.join(numbered.where(F.col("duplicate") <= k), "found")

    best_first = Window.partitionBy("record").orderBy("cost", "doubt", "found", "duplicate")
    ranked = candidates.withColumn("rank", F.row_number().over(best_first))
    return ranked.where(F.col("rank") <= k)


def _in_tasks(cluster: Cluster, left: DataFrame, right: DataFrame) -> DataFrame:
    """Return (side, record), with a sorted partition for each block of each shard."""
    piece_size = math.ceil(_SHARD_SIZE / _PIECES_PER_SHARD)
    sizes = Sizes.of(right, large=piece_size)
    shards = max(math.ceil(sizes.total / _SHARD_SIZE), 1)

    # A left record goes to every shard of its key, and to one block there. A right record does
    # the opposite.
    first_shard = F.pmod("key", F.lit(shards))
    shards_of_key = _shards_of_key(sizes, piece_size, shards)
    left = _numbered(left, "shard", first_shard, _every(shards_of_key), shards)
    right = _numbered(right, "shard", first_shard, _hashed(shards_of_key), shards)

    blocks = _blocks_by_shard(left, shards, cluster.slots)
    first_task = _item([0, *accumulate(blocks)], "shard")
    blocks_of_shard = _item(blocks, "shard")
    left = _numbered(left, "task", first_task, _hashed(blocks_of_shard), sum(blocks))
    right = _numbered(right, "task", first_task, _every(blocks_of_shard), sum(blocks))

    partition_keys = cluster.partition_keys("match: plan", sum(blocks))
    partition_key = _item(partition_keys, "task").cast("long").alias("partition_key")
    tasks = left.union(right).select("side", "record", partition_key)
    return tasks.repartition(sum(blocks), "partition_key").sortWithinPartitions("side", "record")


def _shards_of_key(sizes: Sizes, piece_size: int, shards: int) -> Column:
    """How many shards a row's key is spread over."""
    entries = []
    for key, size in sizes.of_large_keys.items():
        entries += [F.lit(key).cast("long"), F.lit(min(math.ceil(size / piece_size), shards))]
    if not entries:
        return F.lit(1)
    return F.coalesce(F.try_element_at(F.create_map(*entries), "key"), F.lit(1))


def _blocks_by_shard(left: DataFrame, shards: int, slots: int) -> list[int]:
    """Share the cluster's slots among the shards, by how many left records each must search for."""
    if shards == 1:
        return [slots]
    loads: dict[int, int] = dict(left.groupBy("shard").count().collect())
    total = max(sum(loads.values()), 1)
    return [math.ceil(slots * loads.get(shard, 1) / total) for shard in range(shards)]


def _numbered(rows: DataFrame, name: str, first: Column, offset: Column, count: int) -> DataFrame:
    """Add the column `name`, which is `first` + `offset`, wrapped around at `count`."""
    rows = rows.withColumn("offset", offset)
    return rows.withColumn(name, ((first + F.col("offset")) % count).cast("int"))


def _item(numbers: list[int], position: str) -> Column:
    return F.get(F.array(*map(F.lit, numbers)), position)


def _hashed(count: Column) -> Column:
    """One number below `count`, chosen by the record."""
    return F.pmod(F.xxhash64("record"), count)


def _every(count: Column) -> Column:
    """A copy of the row for every number below `count`."""
    return F.explode(F.sequence(F.lit(0), count - 1))
