"""The stages for classifiers. Their public names are in `sisg_spark.ml`."""

from typing import Any

from pyspark.ml.functions import array_to_vector
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import ArrayType, NumericType

from sisg_spark.classifiers.given import MOST_GIVEN, THRESHOLD
from sisg_spark.errors import UsageError
from sisg_spark.lookup.classifier_sql import ClassifierSql
from sisg_spark.pipelines.kept_model import KeptModel
from sisg_spark.pipelines.ml_params import ClassifierParams
from sisg_spark.pipelines.shipping import StageFunctions
from sisg_spark.pipelines.stages import EstimatorStage, ModelStage
from sisg_spark.settings import Settings


class ClassifierModel(ModelStage, ClassifierParams):
    """The implementation of `sisg_spark.ml.TextClassifierModel`."""

    predictionType: "Param[str]" = Param(
        Params._dummy(),
        "predictionType",
        "string, double, or an array of either. fit() takes it from the column of labels.",
        TypeConverters.toString,
    )

    def __init__(self, path: Any = None) -> None:
        super().__init__(path)
        self._setDefault(predictionType="string")

    @property
    def labels(self) -> list[str]:
        """The labels in ascending order, which is that of the vector of probabilities."""
        labels = self._stored_labels()
        are_numbers = "double" in self.getOrDefault(self.predictionType)
        return sorted(labels, key=float) if are_numbers else sorted(labels)

    def _transform(self, dataset: DataFrame) -> DataFrame:
        prediction, probability = self.getPredictionCol(), self.getProbabilityCol()
        for name in (prediction, probability):
            if name.lower() in map(str.lower, dataset.columns):  # Spark would replace it.
                raise UsageError(f"The output column {name} already exists.")
        columns = {prediction: self._prediction(dataset), probability: self._probability(dataset)}
        columns.pop("", None)  # As in MLlib, an empty name leaves a column out.
        return dataset.withColumns(columns)

    def _prediction(self, dataset: DataFrame) -> Column:
        result_type = ClassifierSql.RESULT_TYPES["predict"]
        predict = self._kept().udf(dataset.sparkSession, result_type, StageFunctions.predict)
        kind = self.getOrDefault(self.predictionType)
        # MLlib's evaluators fail on NULL. They count an empty array, or NaN, as a miss.
        if kind.startswith("array"):
            found = predict(self.getInputCol(), F.lit(MOST_GIVEN))
            likely = F.filter(found, lambda each: each["probability"] >= THRESHOLD)
            return F.coalesce(likely["label"].cast(kind), F.array().cast(kind))
        label = F.get(predict(self.getInputCol(), F.lit(1)), 0)["label"].cast(kind)
        return F.coalesce(label, F.lit(float("nan"))) if kind == "double" else label

    def _probability(self, dataset: DataFrame) -> Column:
        place = {label: number for number, label in enumerate(self.labels)}
        places = [place[label] for label in self._stored_labels()]
        spark = dataset.sparkSession
        every = self._kept().udf(spark, "array<float>", StageFunctions.probabilities, places)
        return array_to_vector(every(self.getInputCol()))

    def _stored_labels(self) -> list[str]:
        batches = self._kept().stored.read("labels")
        return [label for rows in batches for label in rows["label"].to_pylist()]

    def _open(self, kept: KeptModel) -> None:
        if not kept.stored.manifest.classifier:
            raise UsageError(f"{kept.source} has word vectors, and this stage needs a classifier.")
        super()._open(kept)


class ClassifierEstimator(EstimatorStage, ClassifierParams):
    """The implementation of `sisg_spark.ml.TextClassifier`."""

    def _fit(self, dataset: DataFrame) -> Any:
        given = {name: value for name, value in self._given().items() if value is not None}
        text, label = F.col(self.getInputCol()), F.col(self.getLabelCol())
        rows = dataset.select(text.alias("text"), label.alias("label"))
        kind = rows.schema["label"].dataType
        is_array = isinstance(kind, ArrayType)
        if is_array:
            given.setdefault("loss", "ova")
        model = self._fitted(rows, Settings(label="label", column=("text",), **given))

        item_kind = kind.elementType if isinstance(kind, ArrayType) else kind
        item = "double" if isinstance(item_kind, NumericType) else "string"
        return model._set(predictionType=f"array<{item}>" if is_array else item)
