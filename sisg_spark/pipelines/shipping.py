"""Sending a model to the executors as one of Spark's archives, and finding it there."""

import os
import tarfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyspark import SparkFiles
from pyspark.sql import SparkSession

from sisg_spark.model.format import MANIFEST
from sisg_spark.model.stored import StoredModel
from sisg_spark.spark.session import is_classic
from sisg_spark.storage.location import Location


@dataclass(frozen=True)
class StageFunctions:
    """The functions that a stage's DataFrames run on executors.

    Each call looks for the archive, since the driver may send it after the DataFrame was made.
    """

    at_source: Any  # the SQL functions of its kind of model, which read the model from its source
    archive_name: str

    def features(self, pooling: str, texts: pa.Array) -> pa.Array:
        return self._functions().features(pooling, texts)

    def word(self, positions: pa.Array) -> pa.Array:
        return self._functions().word(positions)

    def vector(self, words: pa.Array) -> pa.Array:
        return self._functions().vector(words)

    def predict(self, texts: pa.Array, k: pa.Array) -> pa.Array:
        return self._functions().predict(texts, k)

    def probabilities(self, places: list[int], texts: pa.Array) -> pa.Array:
        return self._functions().probabilities(places, texts)

    def _functions(self) -> Any:
        unpacked = os.path.join(SparkFiles.getRootDirectory(), self.archive_name)
        if os.path.isdir(unpacked):
            return replace(self.at_source, location=Location.of(unpacked))
        return self.at_source


def write_archive(model: StoredModel, archive: Location) -> None:
    """Write a tar file of the tables that look-up reads. The model must be on this machine."""
    table_files = [file.path for file in model.manifest.served]
    archive.parent.make_folder()
    draft = archive.parent / f"{archive.name}.draft"
    with tarfile.open(draft.path, "w", dereference=True) as tar:
        for name in [MANIFEST, *table_files]:
            tar.add((model.location / name).path, name, filter=_make_private)
    draft.move(archive)


def send_archive(spark: SparkSession, archive: Location) -> None:
    """Have every executor unpack the archive before its next task.

    A SparkContext reads the file only when an executor asks for it, so the file must stay.
    """
    if is_classic(spark):
        spark.sparkContext.addArchive(Path(archive.path).as_uri())
    else:
        spark.addArtifact(archive.path, archive=True)


def _make_private(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.mode = 0o600
    return member
