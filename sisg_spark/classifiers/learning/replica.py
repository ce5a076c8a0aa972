"""A classifier's weights in memory, and training them on some examples."""

import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from sisg_spark.classifiers.kernels import sgd
from sisg_spark.classifiers.kernels.sgd import Examples
from sisg_spark.classifiers.learning.features import WordRows
from sisg_spark.classifiers.learning.recipe import Recipe
from sisg_spark.ragged import Array, divide
from sisg_spark.simd.rows import Matrix
from sisg_spark.text.lexicon import SENTENCE_END

_BLOCK_IDS = 1 << 16  # what a thread takes at a time
_LEAST_BLOCKS = 16


class Learnt(NamedTuple):
    """What one block of examples came to."""

    share: float  # of the examples that are done with it
    loss: float
    examples: int


def all_examples(ids: Array) -> Examples:
    ends = np.flatnonzero(ids == SENTENCE_END)
    return Examples(ids, np.append(0, ends + 1)[:-1])


class Replica:
    def __init__(self, recipe: Recipe, word_rows: WordRows, outputs: Array) -> None:
        """The input rows start at zero."""
        self._recipe, self._word_rows = recipe, word_rows
        last = recipe.dim - 1
        is_last = np.arange(recipe.dim) == last
        self.weights = sgd.Weights(
            inputs=Matrix.zeros(len(word_rows.features.hashes) + recipe.bucket_rows, recipe.dim),
            outputs=Matrix.of(outputs),
            output_squares=np.zeros(len(outputs), np.float32),
            masks=Matrix.of(np.array([~is_last, is_last])),
            last=last,
        )
        self.inputs = self.weights.inputs.values[:, : recipe.dim]
        self.outputs = self.weights.outputs.values[:, : recipe.dim]

    def train(
        self,
        examples: Examples,
        decay: tuple[float, float],
        seed: list[int],
        run_blocks: Callable[..., Iterator[Any]] = map,
    ) -> Iterator[Learnt]:
        """Take the examples once, in a random order. A pool's `map` makes that Hogwild."""
        random = np.random.default_rng(seed)
        starts = random.permutation(examples.starts)
        most_rows = self._most_rows(examples.ids)
        options = self._options()

        def learn(block: range, state: Array) -> Learnt:
            shares = block.start / len(starts), block.stop / len(starts)
            first, last = np.interp(shares, (0, 1), decay)
            taken = Examples(examples.ids, starts[block.start : block.stop])
            scratch = self._scratch(most_rows, state)
            features = self._word_rows.features
            loss = sgd.learn(taken, (first, last), features, options, self.weights, scratch)
            return Learnt(shares[1], loss, len(block))

        count = min(max(len(examples.ids) // _BLOCK_IDS, _LEAST_BLOCKS), len(starts))
        blocks = divide(range(len(starts)), count) if count else []
        return run_blocks(learn, blocks, random.integers(2**63, size=(count, 1), dtype=np.uint64))

    def scores(self, examples: Examples) -> Array:
        """Return each example's score for each label."""
        hidden = Matrix.zeros(len(examples.starts), self._recipe.dim)
        scratch = self._scratch(self._most_rows(examples.ids), np.zeros(1, np.uint64))
        sgd.hidden_vectors(examples, self._word_rows.features, self.weights, scratch, hidden)
        scores: Array = hidden.values @ self.weights.outputs.values.T
        return scores

    def _options(self) -> sgd.Options:
        recipe = self._recipe
        usual_rows = self._word_rows.rows_a_text * (1 - recipe.dropout) + 1
        return sgd.Options(
            is_one_vs_all=recipe.loss == "ova",
            dropout=recipe.dropout,
            usual_rows=usual_rows,
            # The mean dilutes each row of a long text. This makes one `lr` suit all lengths.
            input_rate=recipe.lr * math.sqrt(usual_rows),
            output_rate=recipe.output_rate(len(self.outputs)),
        )

    def _most_rows(self, ids: Array) -> int:
        """Return a bound on the rows of one text. Memory that no text reaches is never touched."""
        longest = np.diff(np.flatnonzero(ids == SENTENCE_END), prepend=-1).max(initial=0)
        most_of_a_word = self._word_rows.features.rows.lengths.max() + self._recipe.word_ngrams
        return int(longest * most_of_a_word)

    def _scratch(self, rows: int, state: Array) -> sgd.Scratch:
        errors = np.empty(len(self.outputs), np.float32)
        return sgd.Scratch(np.empty(rows, np.uint32), errors, state.copy())
