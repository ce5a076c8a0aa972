"""The records that one task clusters: which of them are near each other, and how near."""

import numpy as np
import pyarrow as pa

from sisg_spark.matching.numerals import conflict, numbers_in
from sisg_spark.matching.postings import Postings, Queries, shortlist
from sisg_spark.matching.records import KeyRanges
from sisg_spark.matching.similarity import Scores, Similarity
from sisg_spark.matching.tfidf import Pairs
from sisg_spark.ragged import Array, steps

NEIGHBOURS = 12  # on a record's shortlist

_POSTINGS_IN_ALL = 100_000_000  # that one search reads, shared among its queries
_LEAST_POSTINGS = 2000
_MOST_POSTINGS = 20_000
_BATCH_COMPARISONS = 1 << 20  # of two values
_KEPT_IF_NUMBERS_CONFLICT = 0.5  # of two values' similarity


class Neighbours:
    """The records must be sorted. Two with different keys are never neighbours."""

    def __init__(self, records: pa.Array, similarity: Similarity, *, heeds_numbers: bool) -> None:
        self._similarity = similarity
        self._columns = len(similarity.column_weights)
        self._ranges = KeyRanges.of(records).find(records)
        self._numbers = numbers_in(records, self._columns) if heeds_numbers else None

        self.encoded = similarity.encode(records)
        self._has_value = self.encoded.has_value
        self._postings = Postings.of(self.encoded.spellings, self._columns, similarity.idf)
        self.evidence = similarity.weight_of(self._has_value)  # the most that each record can give

    def among(self, rows: Array, is_eligible: Array) -> Pairs:
        """Pair each of `rows` with the eligible records that share the most n-grams with it."""
        queries = Queries(
            spellings=self.encoded.spellings,
            rows=rows,
            ranges=self._ranges[rows],
            column_weights=self._similarity.column_weights,
            idf=self._similarity.idf,
        )
        budget = min(max(_POSTINGS_IN_ALL // max(len(rows), 1), _LEAST_POSTINGS), _MOST_POSTINGS)
        size = NEIGHBOURS + 1  # A record finds itself too.
        found = shortlist(queries, self._postings, is_eligible, size=size, budget=budget)
        is_found = found >= 0
        return Pairs(np.repeat(rows, is_found.sum(axis=1)), found[is_found].astype(np.int64))

    def in_order(self, rows: Array) -> Pairs:
        """Pair each of `rows` with the next. That serves records which have no rare n-gram."""
        has_same_key = rows[1:] < self._ranges[rows[:-1], 1]
        return Pairs(rows[:-1][has_same_key], rows[1:][has_same_key])

    def scores(self, pairs: Pairs) -> Scores:
        count = len(pairs.left)
        scores = Scores(np.zeros(count, np.float32), np.zeros(count))
        for span in steps(range(count), _BATCH_COMPARISONS // self._columns):
            batch = slice(span.start, span.stop)
            of_batch = self._scores_of_batch(Pairs(pairs.left[batch], pairs.right[batch]))
            scores.similarities[batch], scores.evidence[batch] = of_batch
        return scores

    def _scores_of_batch(self, pairs: Pairs) -> Scores:
        of_values = self._similarity.of_values(self.encoded, self.encoded, pairs)
        if self._numbers is not None:
            conflicts = conflict(self._numbers[pairs.left], self._numbers[pairs.right])
            of_values[conflicts] *= _KEPT_IF_NUMBERS_CONFLICT
        is_compared = self._has_value[pairs.left] & self._has_value[pairs.right]
        return self._similarity.of_records(of_values, is_compared, self._similarity.enough)
