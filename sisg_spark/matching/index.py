"""An index of records, which finds the best ones for a query by spelling and by meaning.

Two shortlists are drawn up for a query: the records that share its rarest n-grams, and those whose
vectors are nearest. Only these are scored. So a similarity is exact, but a record may be missed.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sisg_spark.matching.postings import Postings, Queries, shortlist
from sisg_spark.matching.records import KeyRanges, batches
from sisg_spark.matching.similarity import Encoded, Scores, Similarity
from sisg_spark.matching.tfidf import Pairs
from sisg_spark.ragged import Array, Ragged, find_sorted, runs
from sisg_spark.text.strings import word_fingerprints
from sisg_spark.vectors.clusters import Clusters
from sisg_spark.vectors.top_k import NO_ROW

MAX_MATCHES = 1000

# What one query may cost.
_POSTINGS = 100_000  # entries of the inverted index that are read
_COMPARED = 4000  # vectors that are compared, on average
_SHORTLIST = 60  # records on a shortlist, beyond k

_BATCH_COMPARISONS = 1 << 20  # pairs of values that one batch of queries may hold


class Matches(NamedTuple):
    rows: Ragged  # for each query, best first
    similarities: Array  # one for each of `rows.values`
    evidence: Array  # The more of it wins a tie. A record identical to the query has infinity.


class Index:
    """The records must be sorted. A query finds only those that have its key."""

    def __init__(self, records: pa.Array, similarity: Similarity) -> None:
        self._similarity = similarity
        self._keys = KeyRanges.of(records)
        self._fingerprints = word_fingerprints(records)
        self._rows_by_fingerprint = np.argsort(self._fingerprints, kind="stable").astype(np.int32)
        self._sorted_fingerprints = self._fingerprints[self._rows_by_fingerprint]

        self._encoded = similarity.encode(records)
        self._has_value = self._encoded.has_value
        self._has_any_value = self._has_value.sum(axis=1) > 0
        self._columns = len(similarity.column_weights)
        self._postings = Postings.of(self._encoded.spellings, self._columns, similarity.idf)
        self._clusters: dict[range, Clusters] = {}  # for the rows of each key that was asked for

    def search(self, queries: pa.Array, k: int) -> Matches:
        """Return up to `k` records for each query, of those whose similarity is above 0."""
        comparisons_per_query = 2 * (k + _SHORTLIST) * self._columns
        spans = batches(queries, _BATCH_COMPARISONS // comparisons_per_query + 1)
        parts = [self._search_batch(queries[span], k) for span in spans]
        lengths = np.concatenate([part.rows.lengths for part in parts])
        return Matches(
            Ragged.from_lengths(lengths, np.concatenate([part.rows.values for part in parts])),
            np.concatenate([part.similarities for part in parts]),
            np.concatenate([part.evidence for part in parts]),
        )

    def _search_batch(self, queries: pa.Array, k: int) -> Matches:
        encoded = self._similarity.encode(queries)
        ranges = self._keys.find(queries)
        fingerprints = word_fingerprints(queries)
        shortlists = [self._identical(fingerprints), self._by_spelling(encoded, ranges, k)]
        if self._similarity.meaning:
            shortlists.append(self._by_meaning(encoded, ranges, k))

        pairs = _distinct_pairs(np.column_stack(shortlists))
        similarities, evidence = self._scores(encoded, pairs)
        evidence[fingerprints[pairs.left] == self._fingerprints[pairs.right]] = np.inf

        order = np.lexsort([-evidence, -similarities, pairs.left])  # Then the earlier row wins.
        order = order[similarities[order] > 0]
        counts = np.bincount(pairs.left[order], minlength=len(queries))
        best = order[runs(0, counts) < k]
        rows = Ragged.from_lengths(np.minimum(counts, k), pairs.right[best])
        return Matches(rows, similarities[best], evidence[best].astype(np.float32))

    def _scores(self, queries: Encoded, pairs: Pairs) -> Scores:
        similarity = self._similarity
        of_values = similarity.of_values(queries, self._encoded, pairs)
        is_compared = queries.has_value[pairs.left] & self._has_value[pairs.right]
        # No record can give more evidence than the query asks for.
        asked = similarity.weight_of(queries.has_value)
        enough = np.where(asked > 0, np.minimum(asked, similarity.enough), np.inf)
        return similarity.of_records(of_values, is_compared, enough[pairs.left])

    def _identical(self, fingerprints: Array) -> Array:
        """Return the first row that is identical to each query, which a shortlist could miss."""
        places = find_sorted(self._sorted_fingerprints, fingerprints)
        rows = np.full(len(places), NO_ROW)
        rows[places >= 0] = self._rows_by_fingerprint[places[places >= 0]]
        return rows

    def _by_spelling(self, encoded: Encoded, ranges: Array, k: int) -> Array:
        queries = Queries(
            spellings=encoded.spellings,
            rows=np.arange(len(ranges)),
            ranges=ranges,
            column_weights=self._similarity.column_weights,
            idf=self._similarity.idf,
        )
        size = k + _SHORTLIST
        return shortlist(queries, self._postings, self._has_any_value, size=size, budget=_POSTINGS)

    def _by_meaning(self, encoded: Encoded, ranges: Array, k: int) -> Array:
        size = k + round(_SHORTLIST * self._similarity.meaning)
        directions = self._similarity.directions(encoded.vectors)
        found = np.full((len(ranges), size), NO_ROW)
        for first, stop in np.unique(ranges[ranges[:, 1] > 0], axis=0):
            asking = np.flatnonzero(ranges[:, 1] == stop)
            found[asking] = self._nearest_in(range(first, stop), directions[asking], size)
        return found

    def _nearest_in(self, rows: range, queries: Array, size: int) -> Array:
        directions = partial(self._directions_from, rows.start)
        # Few rows make one cluster, so that a query is compared with every vector.
        cluster_count = math.isqrt(len(rows)) if len(rows) > 4 * _COMPARED else 1
        if rows not in self._clusters:
            self._clusters[rows] = Clusters.fit(directions, len(rows), cluster_count)

        probes = min(math.ceil(cluster_count * _COMPARED / len(rows)), cluster_count)
        nearest = self._clusters[rows].search(directions, queries, size, probes).rows
        return np.where(nearest == NO_ROW, NO_ROW, rows.start + nearest)

    def _directions_from(self, first_row: int, rows: Array) -> Array:
        return self._similarity.directions(self._encoded.vectors[first_row + rows])


def _distinct_pairs(candidates: Array) -> Pairs:
    """Pair each query with its candidates, in ascending order. One may be on several shortlists."""
    candidates = np.sort(candidates)
    is_new = candidates != NO_ROW
    is_new[:, 1:] &= candidates[:, 1:] != candidates[:, :-1]
    queries = np.repeat(np.arange(len(candidates)), is_new.sum(axis=1))
    return Pairs(queries, candidates[is_new].astype(np.int64))
