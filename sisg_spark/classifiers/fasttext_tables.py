"""The classifier in fastText's .bin or .ftz, as the tables of a model."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow.compute as pc

from sisg_spark.model import fasttext_format as layout
from sisg_spark.model.fasttext_file import FastTextFile
from sisg_spark.model.format import PART_FLOATS, ClassifierRules, empty_subwords
from sisg_spark.ragged import Array, steps
from sisg_spark.settings import RULES
from sisg_spark.text.inline_labels import LABEL_PREFIX


class FastTextTables:
    def __init__(self, file: FastTextFile) -> None:
        self._file = file
        arguments = file.arguments
        word_ngrams = max(arguments.word_ngrams, 1) if arguments.buckets else 1
        if word_ngrams > (RULES["word_ngrams"].most or 0):
            raise file.error(f"has word n-grams of {word_ngrams:,} words, which are too long")
        has_prefix = pc.all(pc.starts_with(file.labels.names, LABEL_PREFIX)).as_py()
        self.rules = ClassifierRules(
            loss=layout.LOSSES[arguments.loss],
            word_ngrams=word_ngrams,
            is_pruned=file.kept_buckets is not None,
            label_prefix=LABEL_PREFIX if has_prefix else "",
        )
        self.settings = file.settings | {"word_ngrams": word_ngrams, "loss": self.rules.loss}

    @property
    def invalid_words(self) -> int:
        return self._file.invalid_words

    @property
    def input_rows(self) -> int:
        return self._file.inputs.rows

    def parts(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield (table, columns) for each file of the model."""
        file = self._file
        part_rows = max(PART_FLOATS // file.arguments.dim, 1)
        names, counts = file.words
        for span in steps(range(len(names)), part_rows):
            rows = np.array(span)
            words, vectors = file.decoded(names.take(rows)), file.rows(file.inputs, rows)
            yield "words", {"word": words, "count": counts[rows], "vector": vectors}

        buckets, bucket_rows = self._buckets()
        for span in steps(range(len(buckets)), part_rows):
            part = slice(span.start, span.stop)
            vectors = file.rows(file.inputs, len(names) + bucket_rows[part])
            yield "subwords", {"bucket": buckets[part], "vector": vectors}
        if not len(buckets):
            yield "subwords", empty_subwords(file.arguments.dim)

        names, counts = file.labels
        labels = pc.utf8_slice_codeunits(file.decoded(names), len(self.rules.label_prefix))
        vectors = file.rows(file.outputs, np.arange(len(labels)))
        yield "labels", {"label": labels, "count": counts, "vector": vectors}

    def _buckets(self) -> tuple[Array, Array]:
        """Return the buckets that have a row, ascending, and the place of each among the rows."""
        kept = self._file.kept_buckets
        if kept is None:
            every = np.arange(self._file.arguments.buckets)
            return every, every
        ascending = kept[np.argsort(kept[:, 0])].astype(np.int64)
        return ascending[:, 0], ascending[:, 1]
