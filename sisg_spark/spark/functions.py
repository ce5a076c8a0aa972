"""The SQL functions: thin Spark wrappers around lookup/sql_functions.py."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F

from sisg_spark.errors import UsageError
from sisg_spark.lookup.sql_functions import SqlFunctions
from sisg_spark.model.stored import StoredModel
from sisg_spark.settings import Settings
from sisg_spark.spark.pandas_udf import pandas_udf
from sisg_spark.spark.session import locate
from sisg_spark.spark.versions import check_arrow

ColumnOrName = Column | str


@dataclass(frozen=True)
class Functions:
    """One model's functions for DataFrames. A string names a column, as in pyspark's own."""

    _udfs: dict[str, Any]

    def vector(self, word: ColumnOrName) -> Column:
        """array<float>: the word's vector, or the mean of its tokens' vectors."""
        return self._call("vector", word)

    def text_vector(self, text: ColumnOrName) -> Column:
        """array<float>: the mean of the unit vectors of a string's or an array's tokens."""
        return self._call("text_vector", text)

    def similarity(self, a: ColumnOrName, b: ColumnOrName) -> Column:
        """float: the cosine of two words or texts, NULL where one has a zero vector."""
        return self._call("similarity", a, b)

    def nearest(self, word: ColumnOrName, k: ColumnOrName | int = 10) -> Column:
        """array<struct<word, similarity>>: the nearest other words of the vocabulary."""
        return self._call("nearest", word, F.lit(k) if isinstance(k, int) else k)

    def known(self, word: ColumnOrName) -> Column:
        """boolean: whether it is one token, and in the vocabulary."""
        return self._call("known", word)

    def tokens(self, text: ColumnOrName) -> Column:
        """array<string>: what the model sees."""
        return self._call("tokens", text)

    def version(self) -> Column:
        """string: to store beside vectors, so that two versions are never mixed unnoticed."""
        return self._call("version")

    def _call(self, name: str, *arguments: ColumnOrName) -> Column:
        column: Column = self._udfs[name](*arguments)
        return column


_RESULTS = {
    "vector": "array<float>",
    "text_vector": "array<float>",
    "similarity": "float",
    "nearest": "array<struct<word: string, similarity: float>>",
    "known": "boolean",
    "tokens": "array<string>",
}


def register(
    spark: SparkSession,
    path: "str | os.PathLike[str]",
    prefix: str = "sisg",
    *,
    version: str | None = None,
) -> Functions:
    """Give SQL the model's functions, as `<prefix>_vector` and so on, and return them.

    For a root they stay with the version that is current now, or with `version`.
    """
    if not re.fullmatch(r"[A-Za-z_]\w*", prefix, re.ASCII):
        raise UsageError(f"The prefix must be letters, digits and underscores, not {prefix!r}.")
    served = SqlFunctions.of(StoredModel.checked(locate(spark, path, Settings()), version))
    version = served.version
    udfs = {name: batch_udf(getattr(served, name), result) for name, result in _RESULTS.items()}
    udfs["version"] = F.udf(lambda: version, "string", useArrow=False)
    return Functions({n: spark.udf.register(f"{prefix}_{n}", udf) for n, udf in udfs.items()})


def batch_udf(function: Callable[..., pa.Array], result: str) -> Any:
    """Make a Spark function of one from Arrow arrays to an Arrow array."""
    if arrow_udf := getattr(F, "arrow_udf", None):  # from Spark 4.1

        def on_arrow(*columns: pa.Array) -> pa.Array:
            return function(*columns)

        return arrow_udf(on_arrow, result)

    check_arrow(SparkSession.getActiveSession())
    return pandas_udf(function, result)
