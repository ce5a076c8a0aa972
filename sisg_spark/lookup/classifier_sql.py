"""A classifier's SQL functions. Each takes a batch of rows as Arrow columns, and returns one."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.classifiers.served import ServedClassifier
from sisg_spark.errors import UsageError
from sisg_spark.model.format import vector_column
from sisg_spark.text.strings import as_bytes, is_list, joined, matches
from sisg_spark.vectors.arguments import as_counts, as_text, is_vector, list_column, null_rows

_NUMBER = r"^-?\d+(\.\d+)?([eE][-+]?\d+)?$"


@dataclass(frozen=True)
class ClassifierSql(ServedClassifier):
    RESULT_TYPES: ClassVar[dict[str, str]] = {
        "predict": "array<struct<label: string, probability: float>>",
        "probability": "float",
        "tokens": "array<string>",
    }

    def predict(self, texts: pa.Array, k: pa.Array | None = None) -> pa.Array:
        is_null = null_rows(texts, k)
        counts = as_counts(k, "k", default=1, rows=len(texts)) * ~is_null
        labels, probabilities = self.predictor.predict(as_texts(texts, "predict"), counts)
        names = self.predictor.labels.take(labels.values)
        pairs = pa.StructArray.from_arrays([names, probabilities], ["label", "probability"])
        return list_column(labels.starts, pairs, is_null)

    def probability(self, texts: pa.Array, labels: pa.Array) -> pa.Array:
        labels = _as_labels(labels, self.predictor.labels)
        is_asked = ~null_rows(texts, labels)
        asked = as_bytes(labels).filter(is_asked)
        column = as_texts(texts, "probability")
        probabilities = np.full(len(texts), np.nan, np.float32)
        probabilities[is_asked] = self.predictor.probability(column.filter(is_asked), asked)
        return pa.array(probabilities, mask=np.isnan(probabilities))

    def tokens(self, texts: pa.Array) -> pa.Array:
        lists = self.predictor.tokens(as_texts(texts, "tokens"))
        return list_column(
            lists.offsets.to_numpy(), lists.values.cast(pa.string()), null_rows(texts)
        )

    def probabilities(self, places: list[int], texts: pa.Array) -> pa.Array:
        """Return all the labels' probabilities, each in its place. Only `sisg_spark.ml` asks."""
        counts = len(places) * ~null_rows(texts)
        labels, probabilities = self.predictor.predict(as_texts(texts, "transform"), counts)
        vectors = np.zeros((len(texts), len(places)), np.float32)
        rows = np.repeat(np.arange(len(texts)), labels.lengths)
        vectors[rows, np.take(places, labels.values)] = probabilities
        return vector_column(vectors)


def as_texts(column: pa.Array, function: str) -> pa.Array:
    """Return bytes with no NULL. As in training, an array is the text of its items with spaces."""
    if is_vector(column):
        raise UsageError(f"{function} takes a text or its tokens, not a vector.")
    if not is_list(column.type):
        return as_bytes(as_text(column, function)).fill_null(b"")
    items = as_text(column.values, function, "a text or its tokens")
    return joined(column.cast(pa.large_list(items.type)))


def _as_labels(column: pa.Array, known: pa.Array) -> pa.Array:
    """Find a number among the `known` labels by its value, if its text is not among them.

    Spark wrote 1.0 in training, where Arrow writes 1, and pandas may pass that double as an int.
    """
    written = as_text(column, "probability", "a label")
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal)
    if not any(is_kind(column.type) for is_kind in kinds):
        return written
    written = pc.if_else(column.is_null(nan_is_null=True), None, written)
    numerals = known.filter(matches(known, _NUMBER)).cast(written.type)
    by_text = pc.index_in(written, numerals)
    by_value = pc.index_in(written.cast(pa.float64()), numerals.cast(pa.float64()))
    return pc.coalesce(numerals.take(pc.coalesce(by_text, by_value)), written)
