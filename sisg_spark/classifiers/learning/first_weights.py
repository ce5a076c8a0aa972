"""The weights before any training."""

import numpy as np

from sisg_spark.classifiers.learning.features import WordRows
from sisg_spark.classifiers.learning.recipe import Recipe
from sisg_spark.classifiers.learning.replica import Replica, first_outputs
from sisg_spark.classifiers.learning.run import Data
from sisg_spark.ragged import Array


class FirstWeights:
    def __init__(self, data: Data, recipe: Recipe) -> None:
        self._recipe = recipe
        entries, pretrained = data.entries(), data.pretrained
        has_row = entries.are_frequent(recipe.min_count)
        if pretrained:
            has_row |= pretrained.knows(entries.words)
        self.word_rows = WordRows.of(entries, has_row, recipe)
        self.outputs = first_outputs(recipe, data.label_shares, pretrained.dim if pretrained else 0)

        # These input rows are not zeros.
        self.rows: Array = np.flatnonzero(has_row)[1:] if pretrained else np.zeros(0, np.int64)
        self.inputs = np.zeros((len(self.rows), recipe.dim), np.float32)
        if pretrained:
            words = entries.words.take(self.rows)
            self.inputs[:, : pretrained.dim] = pretrained.rows(words, entries, self.word_rows)

    def replica(self) -> Replica:
        replica = Replica(self._recipe, self.word_rows, self.outputs)
        replica.inputs[self.rows] = self.inputs
        return replica
