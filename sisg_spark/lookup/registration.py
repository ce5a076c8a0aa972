"""Giving a model's SQL functions to a Spark session."""

import os
from typing import Any

from pyspark.sql import SparkSession

from sisg_spark.classifiers.served import find_served
from sisg_spark.errors import UsageError
from sisg_spark.lookup.classifier_functions import ClassifierFunctions
from sisg_spark.lookup.classifier_sql import ClassifierSql
from sisg_spark.lookup.dataframe_functions import Functions
from sisg_spark.lookup.model_functions import function_names, make_udf
from sisg_spark.lookup.python_values import check_model_name
from sisg_spark.lookup.sql_functions import SqlFunctions
from sisg_spark.model.stored import StoredModel
from sisg_spark.spark.session import locate
from sisg_spark.vectors.arguments import check_sql_name


def register(
    spark: SparkSession,
    path: "str | os.PathLike[str]",
    prefix: str = "sisg",
    *,
    version: str | None = None,
    approximate: bool = False,
) -> Any:
    """Give SQL the model's functions, as `<prefix>_vector` and so on, and return them.

    `path` is a model's folder, or a classifier's file from fastText. It may also be a root, which
    is a registry folder of published versions. The functions then stay with the version that is
    current now, or with `version`.
    With `approximate`, `nearest` is faster in a large vocabulary, and misses some neighbours.
    """
    # On Spark Connect 3.5, a session is not an instance of SparkSession.
    if not hasattr(type(spark), "udf"):
        raise UsageError(f"register takes a SparkSession first, not {type(spark).__name__}.")
    check_model_name(path, version)
    check_sql_name("prefix", prefix)
    if not isinstance(approximate, bool):
        raise UsageError(f"approximate must be True or False, not {type(approximate).__name__}.")

    def registered(model: Any) -> dict[str, Any]:
        return {
            name: spark.udf.register(f"{prefix}_{name}", make_udf(model, name))
            for name in function_names(model)
        }

    found = find_served(locate(spark, path), version)
    if isinstance(found, StoredModel):
        vectors = SqlFunctions.of(found, approximate=approximate)
        return Functions(vectors, registered(vectors))
    classifier = ClassifierSql(found.location, found.version)
    return ClassifierFunctions(classifier, registered(classifier))
