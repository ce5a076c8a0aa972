"""The SQL functions as methods that return a Column. sql_functions.py does their work."""

from dataclasses import dataclass, field
from typing import Any

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, FloatType

from sisg_spark.errors import UsageError
from sisg_spark.lookup.python_values import check_count
from sisg_spark.lookup.sql_functions import RESULT_TYPES, SqlFunctions
from sisg_spark.matching.functions import MatchingFunctions
from sisg_spark.spark.udfs import batch_udf
from sisg_spark.vectors.vectors import check_pooling

ColumnOrName = Column | str

# `version` is a constant with no arguments, so it is not among the functions of a batch.
FUNCTION_NAMES = (*RESULT_TYPES, "version")


@dataclass(frozen=True)
class Functions(MatchingFunctions):
    """One model's functions for DataFrames. A string names a column, as in pyspark's own."""

    _model: SqlFunctions
    # `register` passes the UDFs that it made. After unpickling, each is made at its first use.
    _udfs: dict[str, Any] = field(default_factory=dict, repr=False)

    def __reduce__(self) -> tuple[type, tuple[SqlFunctions]]:
        """Pickle neither the store's keys nor the UDFs, which carry them."""
        return Functions, (self._model.without_secrets(),)

    def vector(self, word: ColumnOrName) -> Column:
        """array<float>: the word's vector, or the mean of its tokens' vectors."""
        return self._call("vector", word)

    def text_vector(self, text: ColumnOrName, pooling: str = "mean") -> Column:
        """array<float>: the "mean" of the tokens' unit vectors, or their "weighted" mean."""
        check_pooling(pooling)
        return self._call("text_vector", text, F.lit(pooling))

    def similarity(self, a: ColumnOrName, b: ColumnOrName) -> Column:
        """float: the cosine of two words, texts or vectors, NULL where one has a zero vector."""
        return self._call("similarity", a, b)

    def nearest(
        self, word: ColumnOrName, k: ColumnOrName | int = 10, min_count: ColumnOrName | int = 0
    ) -> Column:
        """array<struct<word, similarity>>: the nearest other words of the vocabulary."""
        k_column = _count_column(k, "k")
        min_count_column = _count_column(min_count, "min_count")
        return self._call("nearest", word, k_column, min_count_column)

    def correct(self, text: ColumnOrName) -> Column:
        """string: the text as it was written, with only its misspellings replaced."""
        return self._call("correct", text)

    def known(self, word: ColumnOrName) -> Column:
        """boolean: whether the word is one token, and is in the vocabulary."""
        return self._call("known", word)

    def tokens(self, text: ColumnOrName) -> Column:
        """array<string>: the tokens that the model sees in the text."""
        return self._call("tokens", text)

    def version(self) -> Column:
        """string: the model's version. Store it beside vectors, so that none are mixed up."""
        return self._call("version")

    def _call(self, name: str, *arguments: ColumnOrName) -> Column:
        for argument in arguments:
            if not _is_column_or_name(argument):
                kind = type(argument).__name__
                raise UsageError(f"{name} takes a column or its name, not a value of type {kind}.")
        if name not in self._udfs:
            self._udfs[name] = make_udf(self._model, name)
        column: Column = self._udfs[name](*arguments)
        return column


def make_udf(model: SqlFunctions, name: str) -> Any:
    """Wrap one of `FUNCTION_NAMES` for Spark."""
    if name == "version":
        version = model.version  # The lambda must carry only this string.
        return F.udf(lambda: version, "string", useArrow=False)
    return batch_udf(getattr(model, name), _result_type(name))


def _result_type(name: str) -> str | ArrayType:
    """Tell Spark that no number of a vector is NULL, which spares it a test for each.

    Before Spark 4.1 results come through pandas, whose route keeps the plain type.
    """
    if RESULT_TYPES[name] == "array<float>" and hasattr(F, "arrow_udf"):
        return ArrayType(FloatType(), containsNull=False)
    return RESULT_TYPES[name]


def _is_column_or_name(argument: object) -> bool:
    # On Spark Connect 3.5, a column is not an instance of Column.
    return isinstance(argument, str) or hasattr(type(argument), "isNull")


def _count_column(count: Any, name: str) -> ColumnOrName:
    if not _is_column_or_name(count):
        return F.lit(check_count(count, name))
    column: ColumnOrName = count
    return column
