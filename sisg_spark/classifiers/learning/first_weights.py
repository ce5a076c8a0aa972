"""The weights before any training."""

import numpy as np

from sisg_spark.classifiers.learning.features import WordRows
from sisg_spark.classifiers.learning.recipe import Recipe
from sisg_spark.classifiers.learning.replica import Replica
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
        taken = pretrained.dim if pretrained else 0
        self.outputs = _first_outputs(recipe, data.label_shares, taken)

        # The input rows that are not zeros, and their values. Only word vectors give any.
        self.rows: Array = np.zeros(0, np.int64)
        self.inputs = np.zeros((0, recipe.dim), np.float32)
        if pretrained:
            self.rows = np.flatnonzero(has_row)[1:]  # The first is the sentence's end.
            words = entries.words.take(self.rows)
            self.inputs = np.zeros((len(words), recipe.dim), np.float32)
            self.inputs[:, :taken] = pretrained.rows(words, entries, self.word_rows)

    def replica(self) -> Replica:
        replica = Replica(self._recipe, self.word_rows, self.outputs)
        replica.inputs[self.rows] = self.inputs
        return replica


def _first_outputs(recipe: Recipe, label_shares: Array, taken: int) -> Array:
    """Return a direction and a bias for each label. Word vectors have `taken` the first columns.

    The directions are at right angles if there is room. Then the input rows can start at zero, so
    a row that training never meets stays there, and need not be stored.
    """
    labels, free = len(label_shares), recipe.dim - 1 - taken
    directions = np.random.default_rng(recipe.seed).normal(size=(max(labels, free), free))
    if labels <= free:
        directions = np.eye(free)
    directions = directions[:labels] / np.linalg.norm(directions[:labels], axis=1, keepdims=True)
    odds = label_shares / (1 - label_shares) if recipe.loss == "ova" else label_shares * labels
    return np.column_stack([np.zeros((labels, taken)), directions, np.log(odds)]).astype(np.float32)
