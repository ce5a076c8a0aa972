"""Spark's part in preparing a corpus that has been read: count it, and shuffle it.

A SQL query takes seconds to start, so one plain task does each step for a small corpus. The
result is the same either way.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sisg_spark.corpus import counting, encoded
from sisg_spark.corpus.chunks import Reading
from sisg_spark.corpus.counting import Vocabulary, Words
from sisg_spark.corpus.encoded import HELD_OUT, Part, Stream
from sisg_spark.corpus.shuffling import Shuffle, shuffled
from sisg_spark.errors import TooLittleTextError
from sisg_spark.rounds.plan import divide
from sisg_spark.settings import Settings
from sisg_spark.spark.cluster import Cluster
from sisg_spark.storage import Location
from sisg_spark.text.ngrams import Subwords

ONE_TASK_TOKENS = 1 << 24
_TASK_CHUNKS = 32
_TASK_WORDS = 400_000  # whose n-grams one task can count in about a gigabyte, at worst
_COPIES_AT_ONCE = 1 << 14


@dataclass
class Corpus:
    """Chunks of tokens in `folder`. They are counted and encoded once, when first needed."""

    cluster: Cluster
    folder: Location
    reading: Reading
    settings: Settings

    @cached_property
    def words(self) -> Words:
        """The words that are frequent enough."""
        least = min(self.settings.min_count, self.reading.tokens + 1)
        count = partial(counting.partial_counts, self.folder)
        write = partial(counting.write_words, self.folder, self.settings.max_vocab)
        if self._is_small:
            ranked = self.cluster.map(
                lambda chunks: write(counting.frequent(count(chunks), least)), [self.reading.chunks]
            )
        else:
            counts = self.cluster.frame(count, self._chunk_groups(), "word string, count bigint")
            totals = counts.groupBy("word").agg(F.sum("count").alias("count"))
            frequent = totals.where(F.col("count") >= least).repartition(1)
            ranked = self.cluster.reduce(frequent, write)
        if not ranked or not ranked[0].size:
            raise TooLittleTextError(
                f"No word occurs {self.settings.min_count:,} times among the "
                f"{self.reading.tokens:,} tokens of the input. Lower --min-count, or add text."
            )
        return ranked[0]

    def vocabulary(self, subwords: Subwords) -> Vocabulary:
        """Count the character n-grams of the words."""
        ranges = divide(range(subwords.buckets), math.ceil(self.words.size / _TASK_WORDS))
        task = partial(counting.count_ngrams, self.folder, self.words, subwords)
        return Vocabulary(self.words, self.cluster.map(task, ranges))

    @cached_property
    def streams(self) -> tuple[Stream, Stream]:
        """The sentences as ids in a random order: those to train on, and those held out."""
        shuffle = Shuffle.of(self.settings.seed, self.reading.tokens, self.words.tokens)
        encode = partial(encoded.encode, self.folder, self.words)
        write = partial(encoded.write_parts, self.folder)
        written: list[list[Part]]
        if self._is_small:
            written = self.cluster.map(
                lambda chunks: write(shuffled(shuffle, encode(chunks))), [self.reading.chunks]
            )
        else:
            schema = "fingerprint bigint, ids binary"
            sentences = self.cluster.frame(encode, self._chunk_groups(), schema)
            written = self.cluster.reduce(_shuffled(shuffle, sentences), write)
        every = sorted(part for parts in written for part in parts)
        held_out = [part for part in every if part.position == HELD_OUT]
        return Stream(every[len(held_out) :]), Stream(held_out)

    def copied_to(self, folder: Location) -> "Corpus":
        """Give a run a copy of the counted words and the encoded sentences, to own."""
        source = self.folder
        names = [self.words.file, *(name for stream in self.streams for name in stream.files)]
        self.cluster.map(lambda name: (source / name).copy(folder / name), names)
        copy = replace(self, folder=folder)
        copy.words, copy.streams = self.words, self.streams
        return copy

    @property
    def _is_small(self) -> bool:
        return self.reading.tokens <= ONE_TASK_TOKENS

    def _chunk_groups(self) -> list[list[str]]:
        chunks = self.reading.chunks
        tasks = max(min(len(chunks), self.cluster.slots), len(chunks) // _TASK_CHUNKS)
        return [chunks[task::tasks] for task in range(tasks)]


def _shuffled(shuffle: Shuffle, sentences: DataFrame) -> DataFrame:
    """Do what `shuffling.shuffled` does, at any size."""
    distinct = sentences.groupBy("fingerprint", "ids").agg(F.count("*").alias("copies"))
    lot = F.shiftrightunsigned("fingerprint", 1)
    repeated = (F.col("copies") - 1) * F.length("ids") / 4
    is_held_out = (lot < shuffle.lot_limit) & (repeated <= shuffle.most_repeated)
    hashed = F.xxhash64("fingerprint", "copy", F.lit(shuffle.seed).cast("bigint"))
    part = F.when(is_held_out, HELD_OUT).otherwise(F.pmod(hashed, F.lit(shuffle.parts)))
    place = F.when(is_held_out, lot).otherwise(hashed)
    return (
        _each_copy(distinct)
        .select(part.cast("int").alias("part"), place.alias("place"), "ids")
        .repartition(math.ceil(shuffle.parts / 2), "part")
        .sortWithinPartitions("part", "place")
    )


def _each_copy(distinct: DataFrame) -> DataFrame:
    """Give each copy a row and a number, in two steps since one line may occur a billion times."""
    last = F.col("copies") - 1
    firsts = F.sequence(F.lit(0).cast("bigint"), last, F.lit(_COPIES_AT_ONCE).cast("bigint"))
    numbers = F.sequence("first", F.least(F.col("first") + _COPIES_AT_ONCE - 1, last))
    return distinct.withColumn("first", F.explode(firsts)).withColumn("copy", F.explode(numbers))
