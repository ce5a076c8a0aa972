"""Spark's part in preparing a corpus: read it once, count it, and shuffle it."""

import math
from functools import partial

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from sisg_spark.corpus import counting, encoded
from sisg_spark.corpus.chunks import Reading
from sisg_spark.corpus.counting import Vocabulary
from sisg_spark.corpus.encoded import Stream
from sisg_spark.errors import UsageError
from sisg_spark.rounds.plan import divide
from sisg_spark.settings import MODEL, Settings
from sisg_spark.spark.cluster import Cluster
from sisg_spark.storage import Location
from sisg_spark.text.ngrams import Subwords

_TASK_CHUNKS = 32
_TASK_WORDS = 400_000  # whose n-grams one task can count in about a gigabyte, at worst
_PART_TOKENS = 1 << 21
_MOST_PARTS = 4096
_HELD_OUT = -1  # the part that is not trained on
_HELD_OUT_TOKENS = 30_000
_HELD_OUT_SHARE = 0.005
_TINY_CORPUS = 200_000  # tokens; a smaller corpus holds nothing out
_COPIES_AT_ONCE = 1 << 14


def count(cluster: Cluster, folder: Location, reading: Reading, settings: Settings) -> Vocabulary:
    """Count the words, and then the character n-grams of those that are frequent enough."""
    task = partial(counting.partial_counts, folder)
    frequent = (
        cluster.frame(task, _chunk_groups(cluster, reading), "word string, count bigint")
        .groupBy("word")
        .agg(F.sum("count").alias("count"))
        .where(F.col("count") >= min(settings.min_count, reading.tokens + 1))
        .repartition(1)
    )
    ranked = cluster.reduce(frequent, partial(counting.write_words, folder, settings.max_vocab))
    if not ranked or not ranked[0].size:
        raise UsageError(
            f"No word occurs {settings.min_count:,} times among the {reading.tokens:,} tokens of "
            "the input. Lower --min-count, or add text."
        )
    [words], subwords = ranked, Subwords.of_settings(settings.values(MODEL))
    ranges = divide(range(subwords.buckets), math.ceil(words.size / _TASK_WORDS))
    return Vocabulary(
        words, cluster.map(partial(counting.count_ngrams, folder, words, subwords), ranges)
    )


def encode(
    cluster: Cluster, folder: Location, reading: Reading, vocabulary: Vocabulary, seed: int
) -> tuple[Stream, Stream]:
    """Write the sentences as ids in a random order; return those to train on, and those held out.

    A sentence's place is a hash of the seed, its words, and which copy of them it is. So the order
    depends on neither the input's order nor its partitions, and copies are spread apart.
    """
    is_held_out = _is_held_out(reading.tokens)
    task = partial(encoded.encode, folder, vocabulary.words)
    sentences = cluster.frame(
        task, _chunk_groups(cluster, reading), "fingerprint bigint, ids binary"
    )
    distinct = sentences.groupBy("fingerprint", "ids").agg(F.count("*").alias("copies"))
    parts = min(math.ceil(vocabulary.words.tokens / _PART_TOKENS), _MOST_PARTS)
    place = F.xxhash64("fingerprint", "copy", F.lit(seed).cast("bigint"))
    part = F.when(is_held_out, _HELD_OUT).otherwise(F.pmod("place", F.lit(parts)))
    shuffled = (
        _each_copy(distinct)
        .withColumn(
            "place",
            F.when(is_held_out, F.xxhash64("fingerprint", "copy")).otherwise(place),
        )
        .select(part.cast("int").alias("part"), "place", "ids")
        .repartition(math.ceil(parts / 2), "part")
        .sortWithinPartitions("part", "place")
        .select("part", "ids")
    )
    written = cluster.reduce(shuffled, partial(encoded.write_parts, folder))
    every = sorted(part for parts in written for part in parts)
    held_out = [part for part in every if part.position == _HELD_OUT]
    return Stream(every[len(held_out) :]), Stream(held_out)


def _chunk_groups(cluster: Cluster, reading: Reading) -> list[list[str]]:
    chunks = reading.chunks
    tasks = max(min(len(chunks), cluster.slots), len(chunks) // _TASK_CHUNKS)
    return [chunks[task::tasks] for task in range(tasks)]


def _each_copy(distinct: DataFrame) -> DataFrame:
    """Give each copy a row and a number, in two steps since one line may occur a billion times."""
    last = F.col("copies") - 1
    firsts = F.sequence(F.lit(0).cast("bigint"), last, F.lit(_COPIES_AT_ONCE).cast("bigint"))
    numbers = F.sequence("first", F.least(F.col("first") + _COPIES_AT_ONCE - 1, last))
    return distinct.withColumn("first", F.explode(firsts)).withColumn("copy", F.explode(numbers))


def _is_held_out(tokens: int) -> Column:
    """Choose sentences by their words alone. As a corpus grows, the choice only narrows."""
    if tokens < _TINY_CORPUS:
        return F.lit(False)
    share = min(_HELD_OUT_SHARE, _HELD_OUT_TOKENS / tokens)
    chosen = F.shiftrightunsigned("fingerprint", 1) < int(share * 2**63)
    # All copies go or stay together, so one that is very common must stay.
    return chosen & ((F.col("copies") - 1) * F.length("ids") / 4 <= share * tokens / 10)
