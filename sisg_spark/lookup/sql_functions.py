"""The SQL functions. Each takes a batch of rows as Arrow columns, and returns one column.

To add a function, write a method of `SqlFunctions` and mark it with `@sql_function`. `register`
then gives it to SQL as `sisg_<name>`. It should return NULL for NULL. Give it a method of the
same name in dataframe_functions.py, and a row in docs/using.md: a test looks for both.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.errors import UsageError
from sisg_spark.lookup.queries import Queries, as_written, similarities, text_vectors, tokenize
from sisg_spark.model.format import vector_column
from sisg_spark.model.stored import StoredModel
from sisg_spark.ragged import Array
from sisg_spark.spelling.correction import correct
from sisg_spark.text.lexicon import UNKNOWN
from sisg_spark.vectors.arguments import as_counts, as_text, distinct_texts, list_column, null_rows
from sisg_spark.vectors.neighbours import Neighbours, each_with_its_k, nearest
from sisg_spark.vectors.served import ServedModel

_MAX_NEIGHBOURS = 10_000
# The approximate search pays only among this many words, and for up to this many neighbours.
_MIN_APPROXIMATE_WORDS = 100_000
_MAX_APPROXIMATE_NEIGHBOURS = 100

# The name of each SQL function, and the Spark type of its result. `@sql_function` fills this.
RESULT_TYPES: dict[str, str] = {}

Method = TypeVar("Method", bound=Callable[..., pa.Array])


def sql_function(*, returns: str) -> Callable[[Method], Method]:
    """Declare a method of `SqlFunctions` as a SQL function whose result has this Spark type."""

    def declare(method: Method) -> Method:
        RESULT_TYPES[method.__name__] = returns
        return method

    return declare


@dataclass(frozen=True)
class SqlFunctions(ServedModel):
    """One model's functions. Its fields are all that a function carries to the executors."""

    RESULT_TYPES: ClassVar[dict[str, str]] = RESULT_TYPES
    approximate: bool = False  # whether `nearest` may search only a part of a large vocabulary

    @staticmethod
    def of(model: StoredModel, *, approximate: bool = False) -> "SqlFunctions":
        return SqlFunctions(model.location, model.manifest.version, approximate)

    @sql_function(returns="array<float>")
    def vector(self, words: pa.Array) -> pa.Array:
        vectors = self.vectors.of_words(as_text(words, "sisg_vector"))
        return vector_column(vectors, null_rows(words))

    @sql_function(returns="array<float>")
    def text_vector(self, texts: pa.Array, pooling: pa.Array | None = None) -> pa.Array:
        pool = partial(self.vectors.pooled, pooling=_one_pooling(pooling))
        vectors = text_vectors(self.vectors, texts, "sisg_text_vector", pool)
        return vector_column(vectors, null_rows(texts, pooling))

    @sql_function(returns="float")
    def similarity(self, left: pa.Array, right: pa.Array) -> pa.Array:
        return similarities(self.vectors, left, right, "sisg_similarity")

    @sql_function(returns="array<struct<word: string, similarity: float>>")
    def nearest(
        self, queries: pa.Array, k: pa.Array | None = None, min_count: pa.Array | None = None
    ) -> pa.Array:
        vocabulary = self.vectors.lexicon.words
        k_by_row = as_counts(k, "k", default=10, rows=len(queries))
        if min(k_by_row.max(initial=0), len(vocabulary)) > _MAX_NEIGHBOURS:
            raise UsageError(f"k must be at most {_MAX_NEIGHBOURS:,}, not {k_by_row.max():,}.")
        candidates = self.vectors.frequent(_one_min_count(min_count))

        # A text that occurs in several rows is searched for once.
        if pa.types.is_nested(queries.type):
            distinct_queries = queries
            query_by_row = np.arange(len(queries))
        else:
            distinct = distinct_texts(as_text(queries, "sisg_nearest"))
            distinct_queries = distinct.dictionary
            query_by_row = distinct.indices.to_numpy()
        k_by_query = np.zeros(len(distinct_queries), np.int64)
        np.maximum.at(k_by_query, query_by_row, np.minimum(k_by_row, len(vocabulary)))

        distinct_vectors = Queries.of(self.vectors, distinct_queries, "sisg_nearest")
        search = partial(self._search, distinct_vectors, candidates)
        found = each_with_its_k(search, k_by_query).first(query_by_row, k_by_row)
        words = vocabulary.take(found.words.values).cast(pa.string())
        pairs = pa.StructArray.from_arrays([words, found.cosines], ["word", "similarity"])
        return list_column(found.words.starts, pairs, null_rows(queries, k, min_count))

    @sql_function(returns="string")
    def correct(self, texts: pa.Array) -> pa.Array:
        corrected = correct(self.vectors, as_written(texts, "sisg_correct"))
        return pc.if_else(null_rows(texts), None, corrected)

    @sql_function(returns="boolean")
    def known(self, words: pa.Array) -> pa.Array:
        positions = self.vectors.find(as_text(words, "sisg_known"))
        return pa.array(positions != UNKNOWN, mask=null_rows(words))

    @sql_function(returns="array<string>")
    def tokens(self, texts: pa.Array) -> pa.Array:
        tokens = tokenize(self.vectors, texts, "sisg_tokens")
        strings = tokens.words.cast(pa.string()).take(tokens.ids.values)
        return list_column(tokens.ids.starts, strings, null_rows(texts))

    # SQL does not get the next two. The stages of `sisg_spark.ml` call them.

    def features(self, pooling: str, texts: pa.Array) -> pa.Array:
        """Transform as MLlib does: the mean is of unscaled vectors, and NULL gives zeros."""
        pool = self.vectors.weighted if pooling == "weighted" else self.vectors.mean
        return vector_column(text_vectors(self.vectors, texts, "transform", pool))

    def word(self, positions: pa.Array) -> pa.Array:
        """Return the word at each position of the vocabulary."""
        return self.vectors.lexicon.words.take(positions).cast(pa.string())

    def _search(self, queries: Queries, candidates: int, rows: Array, k: int) -> Neighbours:
        """Find some queries' nearest other words, among the first `candidates` words."""
        vectors = queries.vectors[rows]
        excluded = queries.positions[rows, None]
        index_pays = candidates >= _MIN_APPROXIMATE_WORDS and k <= _MAX_APPROXIMATE_NEIGHBOURS
        if not (self.approximate and index_pays):
            return nearest(self.vectors, vectors, k, excluded, candidates)

        # This module loads Numba, which is slow to import.
        from sisg_spark.vectors.approximate import approximate_nearest

        return approximate_nearest(self.vectors, self.version, vectors, k, excluded, candidates)


def _one_pooling(column: pa.Array | None) -> str:
    """Spark passes even a constant as a column. Return the one value that its rows share."""
    values = [] if column is None else column.drop_null().unique().to_pylist()
    if len(values) > 1:
        raise UsageError("The pooling of sisg_text_vector must be the same for every row.")
    pooling: str = values[0] if values else "mean"
    return pooling


def _one_min_count(column: pa.Array | None) -> int:
    if column is None:
        return 0
    given = column.drop_null()
    values = np.unique(as_counts(given, "min_count", default=0, rows=len(given)))
    if len(values) > 1:
        raise UsageError("The min_count of sisg_nearest must be the same for every row.")
    return int(values[0]) if len(values) else 0
