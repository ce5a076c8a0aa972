"""A classifier's SQL functions as methods that return a Column."""

from dataclasses import dataclass

from pyspark.sql import Column
from pyspark.sql import functions as F

from sisg_spark.lookup.model_functions import ColumnOrName, ModelFunctions, count_column


@dataclass(frozen=True)
class ClassifierFunctions(ModelFunctions):
    """One classifier's functions for DataFrames. A string names a column, but for a label."""

    def predict(self, text: ColumnOrName, k: ColumnOrName | int = 1) -> Column:
        """array<struct<label, probability>>: the likeliest labels, the likeliest first."""
        return self._call("predict", text, count_column(k, "k"))

    def probability(self, text: ColumnOrName, label: Column | str) -> Column:
        """float: the probability of one label, NULL if the model knows nothing in the text."""
        return self._call("probability", text, F.lit(label))
