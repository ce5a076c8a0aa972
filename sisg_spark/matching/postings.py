"""The inverted index of n-grams, which draws up a shortlist of the rows that are spelt alike."""

from typing import NamedTuple

import numpy as np

from sisg_spark.matching.tfidf import WIDTH, Spellings, ngram_of, span_of, weight_of
from sisg_spark.ragged import Array
from sisg_spark.simd.jit import kernel, step
from sisg_spark.vectors.top_k import TopK, offer

# Neighbouring n-grams of a query lead to much the same rows. So the search takes them in groups,
# and all but the rarest of a group count as this many times as costly to read.
_GROUP_SIZE = 6
_REDUNDANCY_PENALTY = 16
_LEVELS = 255  # A weight need only rank a shortlist, so its square root is kept in one byte.


class Postings(NamedTuple):
    """N-gram `i` occurs in `rows[starts[i]:starts[i + 1]]`, which ascend."""

    starts: Array
    rows: Array  # int32
    levels: Array  # uint8

    @staticmethod
    def of(spellings: Spellings, columns: int, idf: Array) -> "Postings":
        sizes = np.zeros(WIDTH + 1, np.int64)
        _count_postings(spellings.entries, sizes[1:])
        starts = np.cumsum(sizes)
        postings = Postings(starts, np.empty(starts[-1], np.int32), np.empty(starts[-1], np.uint8))
        _fill_postings(spellings, columns, idf, starts.copy(), postings)
        return postings


@kernel
def _count_postings(entries: Array, sizes: Array) -> None:
    for entry in entries:
        sizes[ngram_of(entry)] += 1


@kernel
def _fill_postings(
    spellings: Spellings, columns: int, idf: Array, next_free: Array, postings: Postings
) -> None:
    for value in range(len(spellings.scales)):
        row = value // columns
        for entry in spellings.entries[span_of(spellings, value)]:
            weight = weight_of(entry, idf) * spellings.scales[value]
            place = next_free[ngram_of(entry)]
            postings.rows[place] = row
            postings.levels[place] = max(round(_LEVELS * np.sqrt(weight)), 1)
            next_free[ngram_of(entry)] += 1


class Queries(NamedTuple):
    spellings: Spellings
    rows: Array  # which of the records in `spellings` to search for
    ranges: Array  # for each of those, the first row and the stop row of what it may find
    column_weights: Array
    idf: Array


class _Terms(NamedTuple):
    """The n-grams of the current query."""

    weights: Array
    firsts: Array  # the first of its postings that is in the query's range
    sizes: Array
    costs: Array


class _Sums(NamedTuple):
    of_rows: Array  # each row's product with the current query so far; zeros between queries
    touched: Array  # the rows whose sum is not zero, with one place to spare


def shortlist(
    queries: Queries, postings: Postings, is_eligible: Array, *, size: int, budget: int
) -> Array:
    """Return the `size` eligible rows that share the most with each query, by its rarest n-grams.

    A query reads at most `budget` postings. A short list is padded with NO_ROW.
    """
    record_starts = queries.spellings.starts[:: len(queries.column_weights)]
    longest = np.diff(record_starts).max(initial=0)
    terms = _Terms(np.zeros(longest, np.float32), *np.zeros((3, longest), np.int64))
    sums = _Sums(np.zeros(len(is_eligible), np.float32), np.zeros(len(is_eligible) + 1, np.int32))
    best = TopK.empty(len(queries.rows), size)
    _shortlist(queries, postings, is_eligible, budget, terms, sums, best)
    return best.rows


@kernel
def _shortlist(
    queries: Queries,
    postings: Postings,
    is_eligible: Array,
    budget: int,
    terms: _Terms,
    sums: _Sums,
    best: TopK,
) -> None:
    for query in range(len(queries.rows)):
        term_count = _fill_terms(queries, query, postings, len(is_eligible), terms)
        _fill_costs(terms.sizes[:term_count], terms.costs)
        max_cost = _max_cost(terms.sizes[:term_count], terms.costs, budget)

        touched_count = 0
        for term in range(term_count):
            if terms.costs[term] > max_cost:
                continue
            weight = terms.weights[term]
            for posting in range(terms.firsts[term], terms.firsts[term] + terms.sizes[term]):
                row = np.uint32(postings.rows[posting])
                level = np.float32(postings.levels[posting])
                # The row is always noted, but counted only the first time. That needs no branch.
                sums.touched[touched_count] = row
                touched_count += sums.of_rows[row] == 0
                sums.of_rows[row] += weight * level * level

        for row in sums.touched[:touched_count]:
            if sums.of_rows[row] >= best.scores[query, -1] and is_eligible[row]:
                offer(best, query, row, sums.of_rows[row])
            sums.of_rows[row] = 0


@step
def _fill_terms(queries: Queries, query: int, postings: Postings, rows: int, terms: _Terms) -> int:
    """Look the query's n-grams up, and return how many it has."""
    first_row = queries.ranges[query, 0]
    stop_row = queries.ranges[query, 1]
    columns = len(queries.column_weights)
    count = 0
    for column in range(columns):
        value = queries.rows[query] * columns + column
        scale = queries.spellings.scales[value] * queries.column_weights[column]
        for entry in queries.spellings.entries[span_of(queries.spellings, value)]:
            first = postings.starts[ngram_of(entry)]
            stop = postings.starts[ngram_of(entry) + 1]
            if stop_row - first_row < rows:
                first = _bisect(postings.rows, first_row, first, stop)
                stop = _bisect(postings.rows, stop_row, first, stop)
            terms.weights[count] = weight_of(entry, queries.idf) * scale
            terms.firsts[count] = first
            terms.sizes[count] = stop - first
            count += 1
    return count


@step
def _bisect(rows: Array, row: int, low: int, high: int) -> int:
    while low < high:
        middle = (low + high) // 2
        if rows[middle] < row:
            low = middle + 1
        else:
            high = middle
    return low


@step
def _fill_costs(sizes: Array, costs: Array) -> None:
    """An n-gram costs as much as it has postings, times a penalty unless it leads its group."""
    for group_start in range(0, len(sizes), _GROUP_SIZE):
        rarest = group_start
        for term in range(group_start, min(group_start + _GROUP_SIZE, len(sizes))):
            costs[term] = _REDUNDANCY_PENALTY * sizes[term]
            # An n-gram that no row has would find nothing, so it cannot lead.
            if costs[rarest] == 0 or 0 < costs[term] < costs[rarest]:
                rarest = term
        costs[rarest] //= _REDUNDANCY_PENALTY


@step
def _max_cost(sizes: Array, costs: Array, budget: int) -> int:
    """Bisect for the highest cost up to which all the n-grams' postings fit in the budget."""
    low = 0
    high = _REDUNDANCY_PENALTY * budget
    while low < high:
        middle = (low + high + 1) // 2
        total = 0
        for term in range(len(sizes)):
            total += sizes[term] * (costs[term] <= middle)  # A product needs no branch.
        if total <= budget:
            low = middle
        else:
            high = middle - 1
    return low
