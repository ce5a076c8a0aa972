"""Starting a classifier from word vectors, which fill the first columns of the words' own rows.

Most of the gain is on words that the labelled rows lack. So the classifier also takes over the
frequent words of the vectors, and reads them by what it has learnt of their neighbours.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sisg_spark.classifiers.learning.features import Entries, WordRows
from sisg_spark.model.stored import StoredModel
from sisg_spark.ragged import Array, steps
from sisg_spark.text.lexicon import UNKNOWN, Lexicon
from sisg_spark.vectors.vectors import Vectors

_MOST_WORDS = 200_000
_WORD_BATCH = 1 << 14
LENGTH = 50.0  # by which a word's weighted vector is multiplied, if each word has one row


class Pretrained(NamedTuple):
    model: StoredModel

    @property
    def dim(self) -> int:
        return self.model.manifest.dim

    def knows(self, words: pa.Array) -> Array:
        positions = Vectors.of(self.model).lexicon.find(words)
        is_known: Array = (positions != UNKNOWN) & (positions < _MOST_WORDS)
        return is_known

    def rows(self, words: pa.Array, entries: Entries, word_rows: WordRows) -> Array:
        """Return the words' vectors, long enough to count among their n-grams' rows."""
        words_a_text = entries.counts[1:].sum() / entries.counts[0]
        length = LENGTH * word_rows.rows_a_text / words_a_text
        vectors = Vectors.of(self.model)
        rows: Array = vectors.of_words(words)
        vectors.weigh(rows, vectors.lexicon.find(words))  # Frequent words count less.
        return np.float32(length) * rows

    def other_words(self, entries: Entries) -> Iterator[pa.Array]:
        """Yield, in batches, the words that are taken over although training has not met them."""
        words = Vectors.of(self.model).lexicon.words[:_MOST_WORDS]
        others = words.filter(Lexicon.of(entries.words).find(words) == UNKNOWN)
        for batch in steps(range(len(others)), _WORD_BATCH):
            yield others.slice(batch.start, len(batch))
