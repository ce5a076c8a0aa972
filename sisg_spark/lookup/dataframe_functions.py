"""The SQL functions as methods that return a Column. sql_functions.py does their work."""

from dataclasses import dataclass

from pyspark.sql import Column
from pyspark.sql import functions as F

from sisg_spark.lookup.model_functions import ColumnOrName, ModelFunctions, count_column
from sisg_spark.matching.functions import MatchingFunctions
from sisg_spark.vectors.arguments import check_pooling


@dataclass(frozen=True)
class Functions(ModelFunctions, MatchingFunctions):
    """One model's functions for DataFrames. A string names a column, as in pyspark's own."""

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
        k_column = count_column(k, "k")
        min_count_column = count_column(min_count, "min_count")
        return self._call("nearest", word, k_column, min_count_column)

    def correct(self, text: ColumnOrName) -> Column:
        """string: the text as it was written, with only its misspellings replaced."""
        return self._call("correct", text)

    def known(self, word: ColumnOrName) -> Column:
        """boolean: whether the word is one token, and is in the vocabulary."""
        return self._call("known", word)
