"""The model's size, its shards, and the rounds of a run. training/planner.py chooses these."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from sisg_spark.corpus.vocabulary import Vocabulary
from sisg_spark.ragged import divide

INPUTS, CONTEXTS = "inputs", "contexts"
_PROCESS_BYTES = 350 << 20  # a Python worker with its libraries and buffers


class Shard(NamedTuple):
    """Rows `start` to `stop` of a table: one file, and one unit of merging."""

    table: str
    start: int
    stop: int

    @property
    def rows(self) -> int:
        return self.stop - self.start


class Round(NamedTuple):
    """A part of one epoch, from and to a fraction of the corpus."""

    epoch: int
    start: float
    stop: float


@dataclass(frozen=True)
class ModelSize:
    words: int
    buckets: int  # those that have a row
    ngram_uses: int
    dim: int

    @staticmethod
    def of(vocabulary: Vocabulary, dim: int) -> "ModelSize":
        totals = vocabulary.total("buckets"), vocabulary.total("uses")
        return ModelSize(vocabulary.words.size, *totals, dim)

    @property
    def rows(self) -> dict[str, int]:
        return {INPUTS: self.words + self.buckets, CONTEXTS: self.words}

    @property
    def width(self) -> int:
        """Floats in a row in memory, which is whole cache lines."""
        return math.ceil(self.dim / 16) * 16

    @property
    def bytes(self) -> int:
        return sum(self.rows.values()) * self.dim * 4

    @property
    def shard_bytes(self) -> int:
        return min(max(self.bytes // 128, 16 << 20), 128 << 20)

    @property
    def shards(self) -> list[Shard]:
        """Cut the tables by their size alone, so that files are the same on any cluster."""
        most = self.shard_bytes // (4 * self.dim)
        return [
            Shard(table, span.start, span.stop)
            for table, rows in self.rows.items()
            for span in divide(range(rows), math.ceil(rows / most))
        ]

    def worker_bytes(self, threads: int) -> int:
        """Estimate a worker's memory if its slice touches every row."""
        replica = sum(self.rows.values()) * (4 * self.width + 16)
        index = 2 * 4 * self.ngram_uses + (96 + 8 * threads) * self.words
        return _PROCESS_BYTES + replica + index + 2 * min(self.shard_bytes, self.bytes)

    def traffic_bytes(self, workers: int) -> int:
        """Bound a round's traffic: workers read the model and send half, and merges read that."""
        return 2 * self.bytes * (workers + 1)

    def with_words(self, words: int) -> "ModelSize":
        """Bound the size with only the most frequent words, which are no longer than the rest."""
        uses = math.ceil(self.ngram_uses * words / self.words)
        return ModelSize(words, min(self.buckets, uses), uses, self.dim)


@dataclass(frozen=True)
class Plan:
    """The choices that shape the model. They are frozen at a run's first attempt."""

    workers: int
    rounds_per_epoch: int
    negative_reuse: int
    rounds: list[Round]
    shards: list[Shard]

    def figures(self) -> dict[str, int]:
        return vars(self) | {"rounds": len(self.rounds), "shards": len(self.shards)}
