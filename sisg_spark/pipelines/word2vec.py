"""The stages for word vectors. Their public names are in `sisg_spark.ml`."""

from typing import Any

import numpy as np
from pyspark.ml.functions import array_to_vector
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from sisg_spark.errors import UsageError
from sisg_spark.model.format import check_has_vectors
from sisg_spark.pipelines.kept_model import KeptModel
from sisg_spark.pipelines.ml_params import Word2VecParams
from sisg_spark.pipelines.shipping import StageFunctions
from sisg_spark.pipelines.stages import EstimatorStage, ModelStage
from sisg_spark.spark.session import active_session
from sisg_spark.vectors.arguments import check_pooling

_VECTOR_TYPE = "array<float>"


class SubwordModel(ModelStage, Word2VecParams):
    """The implementation of `sisg_spark.ml.Word2VecModel`."""

    def getVectors(self) -> DataFrame:
        """Return the vocabulary, as the columns word and vector."""
        spark = active_session()
        kept = self._kept()
        word_at = kept.udf(spark, "string", StageFunctions.word)
        vector_of = kept.udf(spark, _VECTOR_TYPE, StageFunctions.vector)
        positions = spark.range(kept.stored.manifest.rows("words"))
        words = positions.select(word_at("id").alias("word"))
        return words.withColumn("vector", array_to_vector(vector_of("word")))

    def findSynonyms(self, word: Any, num: int) -> DataFrame:
        """Return the words nearest to a word or a vector, as the columns word and similarity."""
        rows = self.findSynonymsArray(word, num)
        return active_session().createDataFrame(rows, "word string, similarity double")

    def findSynonymsArray(self, word: Any, num: int) -> list[tuple[str, float]]:
        """Return the words nearest to a word or a vector, as pairs of word and similarity."""
        return self._kept().lookup.nearest(_word_or_vector(word), num)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        if self.getOutputCol().lower() in map(
            str.lower, dataset.columns
        ):  # Spark would replace it.
            raise UsageError(f"The output column {self.getOutputCol()} already exists.")
        pooling = self.getOrDefault(self.pooling)
        check_pooling(pooling)
        kept = self._kept()
        pool = kept.udf(dataset.sparkSession, _VECTOR_TYPE, StageFunctions.features, pooling)
        # Later stages, such as VectorAssembler, read a vector's length from the column's metadata.
        metadata = {"ml_attr": {"num_attrs": kept.stored.manifest.dim}}
        vector = array_to_vector(pool(self.getInputCol())).alias("vector", metadata=metadata)
        return dataset.withColumn(self.getOutputCol(), vector)

    def __repr__(self) -> str:
        text = f"{type(self).__name__}: uid={self.uid}"
        if self._opened:
            manifest = self._opened.stored.manifest
            text += f", numWords={manifest.rows('words')}, vectorSize={manifest.dim}"
        return text

    def _repr_html_(self) -> str:
        return self._kept().lookup._repr_html_()

    def _open(self, kept: KeptModel) -> None:
        check_has_vectors(kept.source or kept.stored.location, kept.stored.manifest)
        super()._open(kept)


class SubwordEstimator(EstimatorStage, Word2VecParams):
    """The implementation of `sisg_spark.ml.Word2Vec`."""

    def _fit(self, dataset: DataFrame) -> Any:
        settings = self._settings()
        return self._fitted(dataset.select(F.col(self.getInputCol()).alias("text")), settings)


def _word_or_vector(given: Any) -> Any:
    """Convert a query of MLlib's: a word, a Vector, or a list of numbers, which may be whole."""
    if hasattr(given, "toArray"):
        return given.toArray()
    values = np.asarray(given)
    is_list_of_integers = values.ndim == 1 and values.dtype.kind in "iu"
    return values.astype(np.float32) if is_list_of_integers else given
