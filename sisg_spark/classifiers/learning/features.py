"""The input rows that each word stands for: its own, and those of its character n-grams."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sisg_spark.classifiers.kernels.dictionary import word_hashes
from sisg_spark.classifiers.kernels.sgd import Features
from sisg_spark.classifiers.learning.recipe import Recipe
from sisg_spark.corpus.vocabulary import Words
from sisg_spark.ragged import Array, Ragged, steps
from sisg_spark.storage.arrays import ArrayFile
from sisg_spark.storage.location import Location
from sisg_spark.text.inline_labels import END_OF_SENTENCE
from sisg_spark.text.strings import matches

_WORD_BATCH = 1 << 15


class Entries(NamedTuple):
    """The sentence's end and then the words, each in the place of its own row."""

    words: pa.Array
    counts: Array

    @staticmethod
    def read(corpus: Location, words: Words, sentences: int) -> "Entries":
        file = ArrayFile(corpus / words.file, "words", "counts")
        end = pa.array([END_OF_SENTENCE], pa.large_string())
        spellings = pa.concat_arrays([end, file.strings("words")])
        return Entries(spellings, np.append(sentences, file.array("counts")))

    def are_frequent(self, min_count: int) -> Array:
        """Return which get a row of their own. The model never names the others."""
        is_frequent: Array = self.counts >= min_count
        is_frequent &= ~matches(self.words, rf"\A{END_OF_SENTENCE}\z")
        is_frequent[0] = True
        return is_frequent


class WordRows(NamedTuple):
    """All that training needs of the vocabulary."""

    features: Features
    rows_a_text: float

    @staticmethod
    def of(entries: Entries, has_row: Array, recipe: Recipe) -> "WordRows":
        ngrams = _ngram_rows(entries.words, recipe)
        values = np.insert(ngrams.values, ngrams.starts[:-1][has_row], np.flatnonzero(has_row))
        rows = Ragged.from_lengths(ngrams.lengths + has_row, values)
        uses = entries.counts @ rows.lengths + entries.counts[1:].sum() * (recipe.word_ngrams - 1)
        arrays = [*rows, word_hashes(entries.words), np.array([uses / entries.counts[0]])]
        return WordRows.from_arrays(arrays, recipe)

    @staticmethod
    def from_arrays(arrays: list[Array], recipe: Recipe) -> "WordRows":
        """They may come as bytes. They are copied, so that the kernel always gets one type."""
        kinds = (np.int64, np.int32, np.int32, np.float64)
        starts, rows, hashes, rows_a_text = (
            array.view(kind).copy() for array, kind in zip(arrays, kinds, strict=True)
        )
        features = Features(Ragged(starts, rows), hashes, recipe.word_ngrams, recipe.buckets)
        return WordRows(features, float(rows_a_text[0]))

    def to_arrays(self) -> list[Array]:
        return [*self.features.rows, self.features.hashes, np.array([self.rows_a_text])]

    @property
    def has_row(self) -> Array:
        starts, rows = self.features.rows
        first_rows = np.append(rows, -1)[starts[:-1]]
        has_row: Array = first_rows == np.arange(len(first_rows))
        return has_row


def _ngram_rows(words: pa.Array, recipe: Recipe) -> Ragged:
    lengths, rows = np.zeros(len(words), np.int64), [np.zeros(0, np.int32)]
    for batch in steps(range(1, len(words) if recipe.maxn else 1), _WORD_BATCH):
        buckets = recipe.subwords.buckets_of(words.slice(batch.start, len(batch)))
        lengths[batch.start : batch.stop] = buckets.lengths
        rows.append(buckets.values + len(words))
    return Ragged.from_lengths(lengths, np.concatenate(rows))
