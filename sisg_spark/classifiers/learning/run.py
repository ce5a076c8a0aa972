"""What every task of a classifier's training is given. It is small: names of files, and counts."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from sisg_spark.classifiers.learning.features import Entries
from sisg_spark.classifiers.learning.pretrained import Pretrained
from sisg_spark.classifiers.learning.recipe import Recipe
from sisg_spark.corpus.encoded import Stream
from sisg_spark.corpus.input_stats import InputStats
from sisg_spark.corpus.labels import ranked
from sisg_spark.corpus.vocabulary import Words
from sisg_spark.ragged import Array
from sisg_spark.storage.location import Location
from sisg_spark.training.checkpoint import Weights
from sisg_spark.training.plan import Plan


@dataclass(frozen=True, kw_only=True)
class Data:
    """The labelled corpus, and the word vectors that training starts from, if any."""

    folder: Location
    words: Words
    training: Stream
    held_out: Stream
    sentences: int
    label_shares: Array  # of the rows, smoothed so that none is 0 or 1
    pretrained: Pretrained | None

    @staticmethod
    def of(
        folder: Location,
        words: Words,
        streams: tuple[Stream, Stream],
        stats: InputStats,
        pretrained: Pretrained | None,
    ) -> "Data":
        training, held_out = streams
        label_counts = np.array([stats.labels[label] for label in ranked(stats.labels)])
        return Data(
            folder=folder,
            words=words,
            training=training,
            held_out=held_out,
            sentences=stats.sentences,
            label_shares=(label_counts + 0.5) / (stats.labelled_rows + 1),
            pretrained=pretrained,
        )

    def entries(self) -> Entries:
        return Entries.read(self.folder, self.words, self.sentences)


@dataclass(frozen=True, kw_only=True)
class ClassifierRun:
    data: Data
    recipe: Recipe
    plan: Plan
    work_folder: Location

    @property
    def word_rows(self) -> int:
        """One is for the sentence's end."""
        return self.data.words.size + 1

    @property
    def shards(self) -> list[range]:
        return self.plan.shards(range(self.word_rows + self.recipe.bucket_rows))


class Snapshot(NamedTuple):
    run: ClassifierRun
    weights: Weights
