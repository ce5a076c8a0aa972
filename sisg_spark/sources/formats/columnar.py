"""Parquet and ORC, which Spark reads."""

import re

import pyarrow.parquet as pq
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame

from sisg_spark.corpus.input_stats import InputStats
from sisg_spark.corpus.reading import Reading
from sisg_spark.sources.arrow_types import spark_schema
from sisg_spark.sources.files import Files
from sisg_spark.sources.spark_files import load_files
from sisg_spark.spark.cluster import Cluster
from sisg_spark.storage.location import Location

_TYPE_ERROR = re.compile("Illegal Parquet type|PARQUET_TYPE_|UNSUPPORTED_TIME_TYPE")
_UNSUPPORTED_TYPE = re.compile(r"\[ns|time(32|64)|halffloat")  # as Arrow spells them


def load(
    cluster: Cluster, files: Files, reading: Reading, folder: Location
) -> tuple[DataFrame, InputStats]:
    """Spark refuses a whole file for one type, such as pandas' nanoseconds. Leave those out."""
    try:
        return load_files(cluster.spark, files.format, files.files), InputStats()
    except (Py4JError, PySparkException) as error:
        if files.format != "parquet" or not _TYPE_ERROR.search(str(error)):
            raise
    with files.files[0].location.open() as file:
        fields = pq.read_schema(file)
    schema = spark_schema(fields, lambda leaf: not _UNSUPPORTED_TYPE.search(str(leaf)))
    return load_files(cluster.spark, files.format, files.files, schema=schema), InputStats()
