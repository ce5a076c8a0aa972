"""Training on a Spark session: here the input, the cluster and the objective come together."""

import os
from functools import partial
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from sisg_spark.classifiers.learning.objective import Classification
from sisg_spark.display.console import console_log
from sisg_spark.embeddings.objective import Embeddings
from sisg_spark.model.format import Manifest
from sisg_spark.model.stored import StoredModel
from sisg_spark.settings import Settings
from sisg_spark.sources.read import Source, read
from sisg_spark.spark.cluster import cluster_of
from sisg_spark.spark.session import is_dataframe, uses_rdds
from sisg_spark.spark.versions import check_arrow, check_versions
from sisg_spark.storage.location import Location
from sisg_spark.training.driver import train_model
from sisg_spark.training.objective import Objective
from sisg_spark.training.summary import Summary
from sisg_spark.training.sweep import train_models


def train(
    dataframe: DataFrame, output: "str | os.PathLike[str]", settings: Settings | None = None
) -> None:
    """Train on a DataFrame's text, and write the model to the folder `output`."""
    outcome = run_training(dataframe.sparkSession, dataframe, output, settings or Settings())
    if isinstance(outcome, Summary):
        print(outcome.text())


def run_training(
    spark: SparkSession,
    source: Source,
    output: "str | os.PathLike[str]",
    settings: Settings,
    *,
    choose_epochs: bool = False,
    started: float | None = None,
) -> Manifest | Summary:
    _check(spark, source, [settings])
    cluster = cluster_of(spark)
    model = cluster.locate(output)
    objective: Objective[Any] = Embeddings(choose_epochs=choose_epochs)
    if settings.is_classifier:
        objective = Classification()
    with console_log():
        read_source = partial(read, cluster, source, ours=[model])
        return train_model(cluster, objective, read_source, model, settings, started=started)


def run_sweep(
    spark: SparkSession, source: Source, folder: Location, trainings: dict[str, Settings]
) -> dict[str, StoredModel]:
    _check(spark, source, list(trainings.values()))
    cluster = cluster_of(spark)
    read_source = partial(read, cluster, source, ours=[folder])
    with console_log():
        return train_models(cluster, Embeddings(), read_source, folder, trainings)


def _check(spark: SparkSession, source: Source, trainings: list[Settings]) -> None:
    check_versions()
    reads_a_frame = is_dataframe(source) or not source or any(each.where for each in trainings)
    if reads_a_frame or not uses_rdds(spark):
        check_arrow(spark)
