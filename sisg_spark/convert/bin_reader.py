"""The word vectors in fastText's .bin, as the tables of a model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow.compute as pc

from sisg_spark.model import fasttext_format as layout
from sisg_spark.model.fasttext_file import Dense, FastTextFile, Quantised
from sisg_spark.model.format import PART_FLOATS, empty_subwords
from sisg_spark.ragged import Array, Ragged, steps
from sisg_spark.text.inline_labels import END_OF_SENTENCE
from sisg_spark.text.ngrams import Subwords
from sisg_spark.vectors.row_sums import row_means

# A word's vector needs rows from all over the buckets, which may not fit in memory. So the words
# are taken in groups of at most this size, and each group makes one pass over the buckets.
_PASS_FLOATS = 1 << 25
_PASS_WORDS = 100_000


class BinReader:
    def __init__(self, file: FastTextFile) -> None:
        self._file = file
        arguments = file.arguments
        self.settings = {"algorithm": layout.ALGORITHMS[arguments.model]} | file.settings
        self._dim = arguments.dim
        self._buckets = arguments.buckets if arguments.maxn else 0
        # Under hierarchical softmax the output rows belong to a tree's nodes, not to words.
        self._has_contexts = arguments.loss != layout.HIERARCHICAL_SOFTMAX

        # A model has its most frequent words first. After an update, gensim's file does not.
        self._file_rows = np.argsort(-file.words.counts, kind="stable")
        self._words = file.words.names.take(self._file_rows)
        self._counts = file.words.counts[self._file_rows]

    @property
    def invalid_words(self) -> int:
        return self._file.invalid_words

    def parts(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield (table, columns) for each file of the model."""
        part_rows = max(PART_FLOATS // self._dim, 1)
        group_size = min(_PASS_FLOATS // self._dim, _PASS_WORDS)
        for group in steps(range(len(self._words)), group_size):
            group_vectors = self._word_vectors(group)
            for span in steps(group, part_rows):
                words = self._file.decoded(self._words[span.start : span.stop])
                counts = self._counts[span.start : span.stop]
                vectors = group_vectors[span.start - group.start : span.stop - group.start]
                yield "words", {"word": words, "count": counts, "vector": vectors}

                inputs = self._word_rows(self._file.inputs, span)
                contexts = self._word_rows(self._file.outputs, span)
                if not self._has_contexts:
                    contexts *= 0
                yield "training", {"word": words, "input": inputs, "context": contexts}

        for span in steps(range(self._buckets), part_rows):
            yield "subwords", {"bucket": np.array(span), "vector": self._bucket_rows(span)}
        if not self._buckets:
            yield "subwords", empty_subwords(self._dim)

    def _word_vectors(self, group: range) -> Array:
        """Return the mean of each word's own row and its n-grams' rows."""
        ngrams = self._ngram_buckets(group)
        row_counts = ngrams.lengths + 1
        vectors = self._word_rows(self._file.inputs, group)
        vectors /= row_counts[:, None].astype(np.float32)

        by_bucket = np.argsort(ngrams.values, kind="stable")
        sorted_buckets = ngrams.values[by_bucket]
        for span in steps(range(self._buckets), _PASS_FLOATS // 2 // self._dim):
            # Find the n-grams whose buckets are in this span, and put them back in word order.
            start, stop = np.searchsorted(sorted_buckets, [span.start, span.stop])
            span_ngrams = np.sort(by_bucket[start:stop])
            word_by_ngram = np.searchsorted(ngrams.starts, span_ngrams, side="right") - 1
            words, lengths = np.unique(word_by_ngram, return_counts=True)
            rows = Ragged.from_lengths(lengths, ngrams.values[span_ngrams] - span.start)
            vectors[words] += row_means(self._bucket_rows(span), rows, row_counts[words])
        return vectors

    def _ngram_buckets(self, group: range) -> Ragged:
        """Cut n-grams from the words' raw bytes, as fastText does even if they are not UTF-8."""
        words = self._words[group.start : group.stop]
        is_end_of_sentence = pc.equal(words, END_OF_SENTENCE.encode())
        words = pc.if_else(is_end_of_sentence, b"", words)
        buckets = Subwords.of_settings(self.settings).of(words).buckets
        has_ngrams = pc.binary_length(words).to_numpy() > 0
        return buckets.filter(np.repeat(has_ngrams, buckets.lengths))

    def _bucket_rows(self, span: range) -> Array:
        numbers = len(self._words) + np.arange(span.start, span.stop)
        return self._file.rows(self._file.inputs, numbers)

    def _word_rows(self, matrix: Dense | Quantised, ranks: range) -> Array:
        return self._file.rows(matrix, self._file_rows[ranks.start : ranks.stop])
