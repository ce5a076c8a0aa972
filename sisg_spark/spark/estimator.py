"""The pyspark.ml estimator and its model. Their public names are in `sisg_spark.ml`."""

import atexit
import contextlib
import re
import tempfile
from functools import partial
from typing import Any

from pyspark.ml import Estimator, Model
from pyspark.ml.functions import array_to_vector
from pyspark.ml.util import (
    DefaultParamsReadable,
    DefaultParamsReader,
    DefaultParamsWritable,
    DefaultParamsWriter,
    MLReadable,
    MLWritable,
)
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sisg_spark.convert.importer import import_model
from sisg_spark.convert.mllib_reader import saved_metadata
from sisg_spark.errors import UsageError
from sisg_spark.lookup.model import Model as WordVectors
from sisg_spark.lookup.sql_functions import SqlFunctions
from sisg_spark.lookup.vectors import check_pooling
from sisg_spark.model.copy import copy_model
from sisg_spark.model.staging import delete_model
from sisg_spark.model.stored import StoredModel
from sisg_spark.rounds.workspace import Workspace
from sisg_spark.settings import Settings
from sisg_spark.spark.ml_params import SETTING_OF, Word2VecParams
from sisg_spark.spark.session import is_classic, locate
from sisg_spark.spark.training import run_training
from sisg_spark.spark.udfs import batch_udf
from sisg_spark.storage.location import Location, unique


class SubwordModel(Model, Word2VecParams, MLReadable["SubwordModel"], MLWritable):
    def __init__(self, path: "str | Location | None" = None) -> None:
        """Wrap the model at `path`, such as one that `sisg train` or `sisg import` wrote."""
        super().__init__()
        if path is not None:
            self._open(path if isinstance(path, Location) else _locate(path))

    def getVectors(self) -> DataFrame:
        """Return the vocabulary, as the columns word and vector."""
        served, words = self._served, self._words
        rows = _session().range(words).select(batch_udf(served.word, "string")("id").alias("word"))
        vector = batch_udf(served.vector, "array<float>")("word")
        return rows.withColumn("vector", array_to_vector(vector))

    def findSynonyms(self, word: Any, num: int) -> DataFrame:
        """Return the words nearest to a word or a vector, as the columns word and similarity."""
        rows = self.findSynonymsArray(word, num)
        return _session().createDataFrame(rows, "word string, similarity double")

    def findSynonymsArray(self, word: Any, num: int) -> list[tuple[str, float]]:
        return self._model.nearest(word.toArray() if hasattr(word, "toArray") else word, num)

    def write(self) -> "_ModelWriter":
        return _ModelWriter(self)

    @classmethod
    def read(cls) -> "_ModelReader":
        return _ModelReader(cls)  # type: ignore[arg-type]

    def _transform(self, dataset: DataFrame) -> DataFrame:
        if self.getOutputCol() in dataset.columns:
            raise UsageError(f"The output column {self.getOutputCol()} already exists.")
        check_pooling(pooling := self.getOrDefault(self.pooling))
        pool = batch_udf(partial(self._served.features, pooling), "array<float>")
        size = {"ml_attr": {"num_attrs": self._model.dim}}
        vector = array_to_vector(pool(self.getInputCol())).alias("vector", metadata=size)
        return dataset.withColumn(self.getOutputCol(), vector)

    def __repr__(self) -> str:
        text = f"{type(self).__name__}: uid={self.uid}"
        if hasattr(self, "_model"):  # it has none while it is being loaded
            text += f", numWords={self._words}, vectorSize={self._model.dim}"
        return text

    def _repr_html_(self) -> str:
        return self._model._repr_html_()

    def _open(self, location: Location) -> None:
        stored = StoredModel.served(location)
        self._model, self._served = WordVectors(stored), SqlFunctions.of(stored)
        self._words, settings = stored.manifest.rows("words"), stored.manifest.settings
        self._setDefault(**{key: settings[n] for key, n in SETTING_OF.items() if n in settings})


class SubwordEstimator(
    Estimator[SubwordModel], Word2VecParams, DefaultParamsReadable[Any], DefaultParamsWritable
):
    _model_class: type[SubwordModel]

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self.setParams(**params)

    @classmethod
    def read(cls) -> "_Reader":
        return _Reader(cls)

    def _fit(self, dataset: DataFrame) -> SubwordModel:
        place = _scratch(self.getOrDefault(self.modelDir))
        if place is None:
            raise UsageError(
                "On a cluster, fit() needs a folder that every executor reaches. Set modelDir, or "
                "call setCheckpointDir on the SparkContext, if there is one."
            )
        text = dataset.select(F.col(self.getInputCol()).alias("text"))
        settings = self._settings()
        run_training(dataset.sparkSession, text, str(place), settings, adapt=not settings.update)
        model = self._model_class()
        model._resetUid(self.uid)  # so that the estimator's param maps apply to it, as in MLlib
        self._copyValues(model)
        model._open(place)  # whose defaults are then the settings that were taken
        return model


class _ModelWriter(DefaultParamsWriter):
    instance: SubwordModel

    def save(self, path: str) -> None:
        if _locate(path).contains(self.instance._served.location):  # which overwrite() deletes
            raise UsageError(f"The model is being served from {path}. Save it somewhere else.")
        super().save(path)

    def saveImpl(self, path: str) -> None:
        super().saveImpl(path)
        copy_model(self.instance._served.location, _locate(path) / "model")


class _Reader(DefaultParamsReader[Any]):
    def load(self, path: str) -> Any:
        """Load a stage of ours, or take the params of MLlib's."""
        metadata = saved_metadata(_locate(path))
        if not str(metadata.get("class")).startswith("org.apache.spark."):
            return super().load(path)
        stage: Any = self.cls()
        if metadata["class"].rpartition(".")[2] != type(stage).__name__:
            raise UsageError(f"{path} holds a {metadata['class']}, not a {type(stage).__name__}.")
        stage._resetUid(metadata.get("uid", stage.uid))
        stage._setDefault(outputCol=f"{stage.uid}__output")
        return stage.setParams(**metadata.get("paramMap", {}))


class _ModelReader(_Reader):
    def load(self, path: str) -> SubwordModel:
        model: SubwordModel = super().load(path)
        saved, place = _locate(path) / "model", _scratch(None)
        if not saved.exists() and (_locate(path) / "data").exists():
            if not place:
                raise UsageError(
                    f"MLlib saved {path}. Call setCheckpointDir, to give its converted copy a "
                    "place; or convert it with sisg import, and use Word2VecModel(OUTPUT)."
                )
            import_model(_locate(path), place, overwrite=False)
        elif place:  # saving a pipeline over itself deletes it first, so serve from a copy
            copy_model(saved, place)
        model._open(place or saved)
        return model


def _scratch(chosen: str | None) -> Location | None:
    """Return a new place for a model, which is deleted when this program ends."""
    spark = _session()
    if not chosen and is_classic(spark):
        is_local = re.match(r"local(\[|-cluster|$)", str(spark.sparkContext.master))
        temporary = f"file://{tempfile.gettempdir()}" if is_local else None
        chosen = spark.sparkContext.getCheckpointDir() or temporary
    if not chosen:
        return None
    place = _locate(chosen) / f"sisg-model-{unique()}"
    atexit.register(_remove, place)
    return place


def _remove(place: Location) -> None:
    with contextlib.suppress(OSError):
        delete_model(place)
        Workspace(place, None).abandon()


def _locate(path: str) -> Location:
    return locate(_session(), path, Settings())


def _session() -> SparkSession:
    return SparkSession.getActiveSession() or SparkSession.builder.getOrCreate()
