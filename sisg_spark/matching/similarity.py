"""The similarity of two records.

    of two values = (1 - meaning) * cosine of TF-IDF + meaning * cosine of weighted text vectors
    of two records = the weighted mean of that, over the columns in which both have a value

If those columns weigh too little to identify a record, the mean is lowered in proportion.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sisg_spark.matching import tfidf
from sisg_spark.matching.plain_words import plain_words
from sisg_spark.matching.records import Fields, batches
from sisg_spark.matching.tfidf import Pairs, Spellings
from sisg_spark.matching.weights import Weights
from sisg_spark.ragged import Array
from sisg_spark.simd.jit import kernel
from sisg_spark.vectors.vectors import Vectors, unit

_UNIT = np.iinfo(np.int16).max  # Unit vectors are kept in 16 bits, as multiples of 1 / _UNIT.
_SAME_SPELLING = 1 - 1e-6  # A cosine above this differs from 1 only by rounding.


class Encoded(NamedTuple):
    """Records that are ready to be compared."""

    spellings: Spellings
    vectors: Array  # (records, columns, dim). If meaning has no share, dim is 0.

    @property
    def has_value(self) -> Array:
        """(records, columns). A value with no words is missing."""
        return self.spellings.scales.reshape(self.vectors.shape[:2]) > 0


class Scores(NamedTuple):
    similarities: Array  # float32
    evidence: Array  # the weight of the columns that were compared


class Similarity:
    def __init__(self, model: Vectors, weights: Weights, meaning: float) -> None:
        self.idf = weights.idf.astype(np.float32)
        self.column_weights = weights.columns
        self.enough = weights.enough
        self.meaning = meaning
        self._model = model

    def encode(self, records: pa.Array) -> Encoded:
        columns = len(self.column_weights)
        dim = self._model.dim if self.meaning else 0
        vectors = np.zeros((len(records), columns, dim), np.int16)
        starts = np.zeros(len(records) * columns + 1, np.int64)
        scales = np.zeros(len(records) * columns, np.float32)
        entries = bytearray()  # It grows in place, where joining arrays would hold them twice.
        for span in batches(records):
            values = Fields.of(records[span]).values
            spellings = Spellings.of(plain_words(values), columns, self.idf)
            first = span.start * columns
            stop = span.stop * columns
            starts[first : stop + 1] = starts[first] + spellings.starts
            scales[first:stop] = spellings.scales
            entries += spellings.entries.tobytes()
            if self.meaning:
                directions = unit(self._model.weighted(self._model.tokens(values)))
                vectors[span] = np.rint(directions * _UNIT).reshape(-1, columns, dim)
        return Encoded(Spellings(starts, np.frombuffer(entries, np.int32), scales), vectors)

    def directions(self, vectors: Array) -> Array:
        """Return a vector for each record, such that a product weighs the columns' cosines."""
        shares = self.column_weights / self.column_weights.sum()
        scales = (np.sqrt(shares) / _UNIT).astype(np.float32)
        records, columns, dim = vectors.shape
        weighted: Array = vectors * scales[:, None]
        return weighted.reshape(records, columns * dim)

    def of_values(self, left: Encoded, right: Encoded, pairs: Pairs) -> Array:
        """Return the similarity in each column, with the shape (pairs, columns)."""
        columns = len(self.column_weights)
        similarities = tfidf.cosines(left.spellings, right.spellings, pairs, columns, self.idf)
        _mix_in_meaning(left.vectors, right.vectors, pairs, float(self.meaning), similarities)
        return similarities

    def of_records(self, of_values: Array, is_compared: Array, enough: Array | float) -> Scores:
        evidence = self.weight_of(is_compared)
        agreement = self.weight_of(of_values * is_compared)
        similarities = agreement / np.maximum(evidence, enough)
        return Scores(similarities.astype(np.float32), evidence)

    def weight_of(self, shares: Array) -> Array:
        """Sum each row's shares of the columns' weights. BLAS would round by the row's place."""
        weights: Array = (shares * self.column_weights).sum(axis=1)
        return weights


@kernel
def _mix_in_meaning(
    left: Array, right: Array, pairs: Pairs, meaning: float, similarities: Array
) -> None:
    """Values that are spelt alike get exactly 1. With no vector, spelling alone counts."""
    for pair in range(len(similarities)):
        for column in range(similarities.shape[1]):
            spelling = similarities[pair, column]
            if spelling > _SAME_SPELLING:
                similarities[pair, column] = 1
                continue

            left_vector = left[pairs.left[pair], column]
            right_vector = right[pairs.right[pair], column]
            product = 0
            for place in range(len(left_vector)):
                product += left_vector[place] * right_vector[place]  # Numba widens them.
            if product != 0:
                cosine = min(product / _UNIT**2, 1.0)
                similarities[pair, column] = spelling + meaning * (cosine - spelling)
