"""The matching methods of the object that `sisg_spark.register` returns."""

import numbers
from dataclasses import dataclass
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sisg_spark.errors import UsageError
from sisg_spark.matching.columns import (
    ColumnOrName,
    Columns,
    Key,
    as_column,
    keys_of,
    sides_of,
    text_of,
    values_of,
)
from sisg_spark.spark.versions import check_arrow
from sisg_spark.vectors.arguments import check_sql_name
from sisg_spark.vectors.served import ServedModel

_MEANING = 0.1  # the vectors' share of a similarity, unless the user chooses another


@dataclass(frozen=True)
class MatchingFunctions:
    """Each method imports its module when it is called, because those load Numba, which is slow."""

    _model: ServedModel

    def match(
        self,
        left: DataFrame,
        right: DataFrame,
        left_text: Columns,
        right_text: Columns,
        k: int = 10,
        min_similarity: float | None = None,
        *,
        within: Key | list[Key] | None = None,
        meaning: float = _MEANING,
    ) -> DataFrame:
        """Return the `k` best rows of `right` for each row of `left`.

        The texts are a column on each side, or two lists of columns. Rows are compared only if
        they agree on `within`. The result has the columns left, right, similarity and rank.
        `meaning` is the vectors' share of the similarity, and the rest is spelling.
        """
        from sisg_spark.matching.frames import with_records
        from sisg_spark.matching.index import MAX_MATCHES
        from sisg_spark.matching.join import fuzzy_join

        if min_similarity is None:
            min_similarity = 0
        _check_range("k", k, 1, MAX_MATCHES, whole=True)
        _check_range("meaning", meaning, 0, 1)
        _check_range("min_similarity", min_similarity, -1, 1)
        _check_batch(left)
        _check_batch(right)

        left_values = values_of(left, left_text)
        right_values = values_of(right, right_text)
        if len(left_values) != len(right_values):
            raise UsageError(
                "Each left column is compared with one right column, but there are "
                f"{len(left_values)} on the left and {len(right_values)} on the right."
            )
        left_within, right_within = sides_of(within)
        left_keys = keys_of(left, left_within)
        right_keys = keys_of(right, right_within)
        return fuzzy_join(
            self._model,
            with_records(left, "left", left_values, left_keys),
            with_records(right, "right", right_values, right_keys),
            columns=len(left_values),
            k=int(k),
            min_similarity=float(min_similarity),
            meaning=float(meaning),
        )

    def duplicates(
        self,
        rows: DataFrame,
        columns: Columns,
        min_similarity: float | None = None,
        within: Columns | None = None,
        *,
        meaning: float = 0,
    ) -> DataFrame:
        """Return the rows with one more column, `cluster`, which rows that are one thing share.

        With no `min_similarity`, the data decide how similar such rows must be. Rows are compared
        only if they agree on `within`. `meaning` is the vectors' share of the similarity.
        """
        from sisg_spark.matching.duplicates import with_clusters
        from sisg_spark.matching.frames import with_records

        if min_similarity is not None:
            _check_range("min_similarity", min_similarity, 0, 1)
            min_similarity = float(min_similarity)
        _check_range("meaning", meaning, 0, 1)
        _check_batch(rows)
        if "cluster" in [name.lower() for name in rows.columns]:
            raise UsageError("The rows already have a column `cluster`. Rename it or drop it.")

        values = values_of(rows, columns)
        records = with_records(rows, "row", values, keys_of(rows, within))
        return with_clusters(self._model, records, len(values), min_similarity, float(meaning))

    def register_search(
        self,
        name: str,
        rows: DataFrame,
        text: ColumnOrName,
        key: ColumnOrName,
        *,
        meaning: float = _MEANING,
    ) -> None:
        """Give SQL `name(query, k)`, which finds the best rows: array<struct<key, similarity>>."""
        from sisg_spark.matching.search import search_udf

        check_sql_name("name", name)
        _check_range("meaning", meaning, 0, 1)
        _check_batch(rows)
        keyed_texts = rows.select(as_column(key).alias("key"), text_of(rows, text).alias("text"))
        keyed_texts = keyed_texts.where(F.length("text") > 0)
        rows.sparkSession.udf.register(name, search_udf(self._model, keyed_texts, float(meaning)))


def _check_batch(rows: DataFrame) -> None:
    check_arrow(rows.sparkSession)
    if rows.isStreaming:
        raise UsageError(
            "This needs a batch DataFrame. For a stream of queries, use register_search."
        )


def _check_range(name: str, value: Any, least: int, most: int, *, whole: bool = False) -> None:
    number_type = numbers.Integral if whole else numbers.Real
    is_number = isinstance(value, number_type) and not isinstance(value, bool)
    if not (is_number and least <= value <= most):
        expected = "a whole number" if whole else "a number"
        raise UsageError(f"{name} must be {expected} from {least} to {most:,}, not {value!r}.")
