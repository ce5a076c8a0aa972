"""A classifier in memory. Python and SQL both give it columns of texts."""

import json
import threading
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.classifiers.kernels import ranking, text_vectors
from sisg_spark.classifiers.kernels.dictionary import Dictionary
from sisg_spark.classifiers.mapped import MappedClassifier
from sisg_spark.display.tables import printable
from sisg_spark.errors import UsageError
from sisg_spark.model.format import ClassifierRules
from sisg_spark.model.token_tables import unflattened
from sisg_spark.ragged import Array, Ragged, steps
from sisg_spark.simd.rows import Matrix
from sisg_spark.storage.records import from_json
from sisg_spark.text.inline_labels import without_labels
from sisg_spark.text.ngrams import Subwords
from sisg_spark.text.rewriting import Rewriting
from sisg_spark.text.strings import from_bytes, joined, to_bytes
from sisg_spark.text.tokenizers import TokenizerRules, pieces_of, too_long

_BATCH_NUMBERS = 1 << 18  # in the vectors, or in the labels, of the texts that are taken together
_LISTED_LABELS = 10


class Predictions(NamedTuple):
    labels: Ragged  # for each text, as positions in the model's labels
    probabilities: Array


class Predictor:
    """Its texts are bytes, with no NULL. It is safe to share between threads."""

    def __init__(self, arrays: MappedClassifier) -> None:
        tokenizer, subwords, rules = json.loads(arrays.rules[0])
        self._tokenizer_rules: TokenizerRules = from_json(TokenizerRules, tokenizer)
        self._tokenizer = self._tokenizer_rules.tokenizer
        tables = unflattened(arrays.table_sizes, arrays.table_word_starts, arrays.table_word_bytes)
        self._rewriting = Rewriting.of(self._tokenizer_rules, tables)

        self.rules: ClassifierRules = from_json(ClassifierRules, rules)
        self.labels = from_bytes(Ragged(arrays.label_starts, arrays.label_bytes)).cast(pa.string())
        self._features = _features(arrays, from_json(Subwords, subwords), self.rules)
        self._outputs = _outputs(arrays, self.rules)
        self._offset = np.array(self.rules.offset, np.float32)
        self._of_thread = threading.local()

    def tokens(self, texts: pa.Array) -> pa.Array:
        """Return a list of tokens for each text."""
        tokens = self._tokenizer.split_pieces(without_labels(pieces_of(texts)))
        # Training skips over-long tokens, whose n-grams would drown the text. fastText keeps them.
        is_skipped = too_long(tokens.words)
        if is_skipped.any() and self._tokenizer_rules.name != "fasttext":
            tokens = tokens._replace(ids=tokens.ids.filter(~is_skipped[tokens.ids.values]))
        words, ids = self._rewriting.applied(tokens)
        return pa.LargeListArray.from_arrays(ids.starts, words.take(ids.values))

    def predict(self, texts: pa.Array, k: Array) -> Predictions:
        """Return each text's `k` likeliest labels. A text with nothing known in it has none."""
        counts = np.minimum(k, len(self.labels))
        most = int(counts.max(initial=0))
        labels, probabilities = [np.zeros(0, np.int32)], [np.zeros(0, np.float32)]
        for batch, vectors, has_vector in self._vectors(texts, most):
            counts[batch] *= has_vector
            shape = len(has_vector), most
            best = ranking.Best(
                counts[batch], np.empty(shape, np.int32), np.empty(shape, np.float32)
            )
            ranking.best_labels(vectors, self._outputs, self._scratch().for_labels, best)
            is_filled = np.arange(most) < best.counts[:, None]
            labels.append(best.labels[is_filled])
            probabilities.append(best.probabilities[is_filled])
        lists = Ragged.from_lengths(counts, np.concatenate(labels))
        return Predictions(lists, np.concatenate(probabilities))

    def probability(self, texts: pa.Array, labels: pa.Array) -> Array:
        """Return the probability of each text's label, or NaN if nothing in the text is known."""
        asked = self._positions(labels)
        probabilities = np.empty(len(texts), np.float32)
        for batch, vectors, has_vector in self._vectors(texts, 1):
            found = probabilities[batch]
            ranking.probabilities_of(
                vectors, self._outputs, self._scratch().for_labels, asked[batch], found
            )
            found[~has_vector] = np.nan
        return probabilities

    def _positions(self, labels: pa.Array) -> Array:
        """A misspelled label is refused, since a filter on it would silently drop every row."""
        positions = pc.index_in(labels, self.labels.cast(labels.type))
        if positions.null_count:
            listed = ", ".join(self.labels[:_LISTED_LABELS].to_pylist())
            more = ", and others" if len(self.labels) > _LISTED_LABELS else ""
            raise UsageError(f"The model has no such label. It has {printable(listed)}{more}.")
        return np.array(positions, np.int64)

    def _vectors(self, texts: pa.Array, labels: int) -> Iterator[tuple[slice, Matrix, Array]]:
        """Yield the vectors of a few texts at a time, and which of those texts have one."""
        splits_as_the_kernel = self._tokenizer_rules == TokenizerRules.new("fasttext")
        if not splits_as_the_kernel or any(self._rewriting):
            texts = joined(self.tokens(texts))
        starts, text = to_bytes(texts)
        text.flags.writeable = False  # or the kernel would be compiled once for each kind
        width = self._features.inputs.values.shape[1]
        for span in steps(range(len(texts)), _BATCH_NUMBERS // max(width, labels) + 1):
            batch = Ragged(starts[span.start : span.stop + 1], text)
            vectors = Matrix.zeros(len(span), width)
            has_vector = np.empty(len(span), np.bool_)
            text_vectors.text_vectors(
                batch, self._features, self._scratch().for_texts, vectors, has_vector
            )
            vectors.values[:, : len(self._offset)] += self._offset
            yield slice(span.start, span.stop), vectors, has_vector

    def _scratch(self) -> threading.local:
        own = self._of_thread
        if not hasattr(own, "for_texts"):
            own.for_texts = text_vectors.Scratch.of(self._features)
            own.for_labels = ranking.Scratch.of(self._outputs)
        return own


def _features(
    arrays: MappedClassifier, subwords: Subwords, rules: ClassifierRules
) -> text_vectors.Features:
    return text_vectors.Features(
        inputs=Matrix.over(arrays.inputs),
        dictionary=Dictionary(arrays.entry_starts, arrays.entry_bytes, arrays.entry_slots),
        bucket_index=arrays.bucket_index,
        words=len(arrays.entry_starts) - len(arrays.label_starts),
        buckets=subwords.buckets,
        minn=subwords.minn,
        lengths=tuple(range(subwords.maxn + 1)),
        word_ngrams=rules.word_ngrams,
        is_pruned=rules.is_pruned,
        least_known=-1.0 if rules.least_known is None else float(rules.least_known),
    )


def _outputs(arrays: MappedClassifier, rules: ClassifierRules) -> ranking.Labels:
    parents = np.zeros(2 * len(arrays.tree) + 1, np.int32)
    parents[arrays.tree] = np.arange(len(arrays.tree))[:, None]
    outputs = Matrix.over(arrays.outputs)
    return ranking.Labels(ranking.KINDS[rules.loss], outputs, np.array(arrays.tree), parents)
