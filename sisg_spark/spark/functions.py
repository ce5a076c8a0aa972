"""The SQL functions."""

import os

import pyarrow as pa
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from sisg_spark.model.format import vector_column
from sisg_spark.model.model import Model, open_checked
from sisg_spark.settings import Settings
from sisg_spark.spark.session import locate


def register(spark: SparkSession, path: "str | os.PathLike[str]", prefix: str = "sisg") -> None:
    """Make the model's functions available to SQL, as `<prefix>_vector` and so on."""
    opened = open_checked(locate(spark, path, Settings()))

    def vector(words: pa.Array) -> pa.Array:
        vectors = Model(*opened)._vectors.of_words(words)
        return vector_column(vectors, words.is_null().to_numpy(zero_copy_only=False))

    spark.udf.register(f"{prefix}_vector", F.arrow_udf(vector, "array<float>"))
