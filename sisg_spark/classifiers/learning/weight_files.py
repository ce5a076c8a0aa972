"""A classifier's weights in the work folder, for reader and writer alike.

The segments of the input files, one after another, are the shards of the input table. Each has
only the rows that are not zeros. In both tables, the last column has a row's summed squared errors.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sisg_spark.classifiers.learning.features import WordRows
from sisg_spark.classifiers.learning.replica import Replica
from sisg_spark.classifiers.learning.run import Snapshot
from sisg_spark.ragged import Array
from sisg_spark.training.metrics import Metrics
from sisg_spark.training.segments import Folder, SegmentFile


class Rows(NamedTuple):
    numbers: Array  # int64, ascending
    values: Array

    @property
    def squared_length(self) -> float:
        weights = self.values[:, :-1]
        return float(np.einsum("ij,ij->", weights, weights))


def read_rows(folder: Folder, file: SegmentFile, number: int, width: int) -> Rows:
    numbers, values = folder.read(file, number)
    return Rows(numbers.view(np.int64), values.view(np.float32).reshape(-1, width))


def output_rows(values: Array, squares: Array) -> Rows:
    return Rows(np.arange(len(values)), np.column_stack([values, squares]).astype(np.float32))


class WeightFiles:
    """One task's access to the weights after some round."""

    def __init__(self, snapshot: Snapshot, metrics: Metrics) -> None:
        self._run, (self._derived, self._state) = snapshot
        self._folder = Folder(self._run.work_folder / self._state.folder, metrics)

    def word_rows(self) -> WordRows:
        [index] = self._derived.index
        corpus = self._folder._replace(location=self._run.data.folder)
        return WordRows.from_arrays(corpus.read(index, 0), self._run.recipe)

    def inputs(self, shards: range) -> Iterator[Rows]:
        places = [(file, at) for file in self._state.inputs for at in range(len(file.sizes))]

        def read(shard: int) -> Rows:
            return read_rows(self._folder, *places[shard], self._run.recipe.dim)

        return self._folder.fetch(read, shards)

    def outputs(self) -> Rows:
        [file] = self._state.outputs
        return read_rows(self._folder, file, 0, self._run.recipe.dim + 1)

    def replica(self) -> tuple[Replica, Array]:
        """Return all the weights in memory, and which of the input rows are stored."""
        outputs = self.outputs().values
        replica = Replica(self._run.recipe, self.word_rows(), outputs[:, :-1])
        replica.weights.output_squares[:] = outputs[:, -1]
        is_stored = np.zeros(len(replica.inputs), np.bool_)
        for numbers, values in self.inputs(range(len(self._run.shards))):
            replica.inputs[numbers] = values
            is_stored[numbers] = True
        return replica, is_stored
