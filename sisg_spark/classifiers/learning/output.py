"""The tasks that write a trained classifier's tables."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sisg_spark.classifiers.learning.calibration import Assessment
from sisg_spark.classifiers.learning.pretrained import LENGTH
from sisg_spark.classifiers.learning.run import Snapshot
from sisg_spark.classifiers.learning.weight_files import WeightFiles
from sisg_spark.model.format import StoredFile, write_part
from sisg_spark.ragged import Array, within
from sisg_spark.storage.location import Location
from sisg_spark.training.metrics import Metrics


class ModelWriter(NamedTuple):
    snapshot: Snapshot
    staging: Location

    def inputs(self, shards: range) -> list[StoredFile]:
        return list(self._input_files(shards))

    def labels(self, counts: dict[str, int], assessment: Assessment | None) -> list[StoredFile]:
        """The calibration goes into the rows, so that fastText gives the same probabilities."""
        vectors = WeightFiles(self.snapshot, Metrics()).outputs().values[:, :-1].copy()
        vectors /= self._column_scales
        if assessment:
            vectors *= assessment.scale
            vectors[:, -1] += assessment.shift
        columns = {"label": list(counts), "count": list(counts.values()), "vector": vectors}
        (self.staging / "labels").make_folder()
        return [write_part(self.staging, "labels", 0, columns)]

    def pretrained_words(self) -> list[StoredFile]:
        run = self.snapshot.run
        pretrained = run.data.pretrained
        if not pretrained:
            return []
        entries = run.data.entries()
        word_rows = WeightFiles(self.snapshot, Metrics()).word_rows()
        files = []
        for number, words in enumerate(pretrained.other_words(entries), len(run.shards)):
            vectors = np.zeros((len(words), run.recipe.dim), np.float32)
            vectors[:, : pretrained.dim] = pretrained.rows(words, entries, word_rows)
            files.append(self._words(number, words, np.zeros(len(words), np.int64), vectors))
        return files

    def _input_files(self, shards: range) -> Iterator[StoredFile]:
        run = self.snapshot.run
        weights = WeightFiles(self.snapshot, Metrics())
        has_words = run.shards[shards.start].start < run.word_rows
        if has_words:
            entries = run.data.entries()
            with_a_row = np.flatnonzero(weights.word_rows().has_row)
        for shard, (numbers, stored) in zip(shards, weights.inputs(shards), strict=True):
            values = stored.copy()
            values[:, -1] = 0  # in place of the squared errors
            words = np.searchsorted(numbers, run.word_rows)  # The buckets' rows follow these.
            span = run.shards[shard]
            if span.start < run.word_rows:
                # A word that training left at zero still counts in the mean, so it has a row.
                own = span.start + within(with_a_row, span)
                vectors = np.zeros((len(own), run.recipe.dim), np.float32)
                vectors[np.searchsorted(own, numbers[:words])] = values[:words]
                yield self._words(shard, entries.words.take(own), entries.counts[own], vectors)
            if words < len(numbers) or shard == 0:  # Even an empty table has a readable file.
                buckets = numbers[words:] - run.word_rows
                columns = {"bucket": buckets, "vector": values[words:] * self._column_scales}
                yield write_part(self.staging, "subwords", shard, columns)

    @property
    def _column_scales(self) -> Array:
        """Word vectors are stored as short as the other columns, which compressing would lose."""
        run = self.snapshot.run
        scales = np.ones(run.recipe.dim, np.float32)
        if run.data.pretrained:
            scales[: run.data.pretrained.dim] = 1 / LENGTH
        return scales

    def _words(self, number: int, words: pa.Array, counts: Array, vectors: Array) -> StoredFile:
        columns = {"word": words, "count": counts, "vector": vectors * self._column_scales}
        return write_part(self.staging, "words", number, columns)
