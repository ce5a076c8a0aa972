"""What all our pyspark.ml stages share: fitting into a scratch folder, saving and loading."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from pyspark.ml import Estimator, Model
from pyspark.ml.util import MLReadable, MLReader, MLWritable, MLWriter
from pyspark.sql import DataFrame, SparkSession

from sisg_spark.errors import UsageError
from sisg_spark.pipelines.kept_model import (
    KeptModel,
    has_local_executors,
    keep_dataframes_working,
    new_scratch,
)
from sisg_spark.pipelines.ml_params import StageParams
from sisg_spark.pipelines.saved_stage import (
    MODEL_FOLDER,
    holds_mllib_model,
    read_params,
    write_stage,
)
from sisg_spark.pipelines.scratch import Scratch
from sisg_spark.runs import run_training
from sisg_spark.settings import Settings
from sisg_spark.spark.session import active_session, is_classic, locate
from sisg_spark.storage.location import Location


class ModelStage(Model, StageParams, MLReadable[Any], MLWritable):
    _opened: KeptModel | None = None

    def __init__(self, path: "str | Location | None" = None) -> None:
        """Wrap the model at `path`, such as one that `sisg train` or `sisg import` wrote."""
        super().__init__()
        if path is not None:
            spark = active_session()
            with new_scratch(spark) as scratch:
                self._open(KeptModel.of(scratch, locate(spark, path)))

    def write(self) -> MLWriter:
        return _Writer(self, self._kept())

    @classmethod
    def read(cls) -> "_ModelReader":
        return _ModelReader(cls)

    def _kept(self) -> KeptModel:
        if not self._opened:
            name = type(self).__name__
            raise UsageError(f"This stage has no model. Use {name}(PATH), or fit one.")
        return self._opened

    def _open(self, kept: KeptModel) -> None:
        """Take a model. The settings that it was trained with become the params' defaults."""
        self._opened = kept
        settings = kept.stored.manifest.settings
        for param, setting in self.SETTING_OF_PARAM.items():
            if setting in settings:
                self._setDefault(**{param: settings[setting]})


class EstimatorStage(Estimator[Any], StageParams, MLReadable[Any], MLWritable):
    _model_class: type[ModelStage]

    def __init__(self, **params: Any) -> None:
        super().__init__()
        self.setParams(**params)

    def write(self) -> MLWriter:
        return _Writer(self, model=None)

    @classmethod
    def read(cls) -> "_Reader":
        return _Reader(cls)

    def _fitted(self, rows: DataFrame, settings: Settings) -> Any:
        spark = rows.sparkSession
        with new_scratch(spark) as scratch:
            output = self._model_folder(spark, scratch) / "trained"
            # No later fit could resume from the work folder, so it is deleted with the scratch.
            if settings.work_dir:
                work = scratch.shared_folder(locate(spark, settings.work_dir))
                settings = replace(settings, work_dir=_uri(work))
            run_training(spark, rows, _uri(output), settings, choose_epochs=True)
            kept = KeptModel.of(scratch, output)
        model = self._model_class()
        # As in MLlib, the model has the estimator's uid, so that the same param maps apply to it.
        model._resetUid(self.uid)
        self._copyValues(model)
        model._open(kept)
        return model

    def _model_folder(self, spark: SparkSession, scratch: Scratch) -> Location:
        """Return a folder to train into, which the driver and every executor reach."""
        parent = self.getOrDefault(self.modelDir) or _checkpoint_folder(spark)
        if parent:
            return scratch.shared_folder(locate(spark, parent))
        if has_local_executors(spark):
            return scratch.folder
        raise UsageError(
            "On a cluster, fit() needs a folder that every executor reaches. Set modelDir, or "
            "call setCheckpointDir on the SparkContext, if there is one."
        )


class _Writer(MLWriter):
    def __init__(self, stage: StageParams, model: KeptModel | None) -> None:
        super().__init__()
        self._stage = stage
        self._model = model

    def save(self, path: str) -> None:
        """Skip PySpark's way to overwrite, which is to delete the path, whatever it holds."""
        self.saveImpl(path)

    def saveImpl(self, path: str) -> None:
        spark = self._sparkSession or active_session()
        try:
            output = locate(spark, path)
            write_stage(spark, self._stage, self._model, output, overwrite=self.shouldOverwrite)
        finally:
            keep_dataframes_working(spark)


class _Reader(MLReader[Any]):
    def __init__(self, stage_class: type[Any]) -> None:
        super().__init__()
        self._stage_class = stage_class

    def load(self, path: str) -> Any:
        """Load a stage of ours, or take the params of MLlib's."""
        spark = self._sparkSession or active_session()
        return read_params(self._stage_class, locate(spark, path))


class _ModelReader(_Reader):
    def load(self, path: str) -> ModelStage:
        model: ModelStage = super().load(path)
        spark = self._sparkSession or active_session()
        saved = locate(spark, path)
        with new_scratch(spark) as scratch:
            if holds_mllib_model(saved):
                kept = KeptModel.from_mllib(scratch, saved)
            else:
                kept = KeptModel.of(scratch, saved / MODEL_FOLDER)
            checkpoint_folder = _checkpoint_folder(spark)
            if checkpoint_folder and not has_local_executors(spark):
                kept.share_under(locate(spark, checkpoint_folder))
        model._open(kept)
        return model


def _checkpoint_folder(spark: SparkSession) -> str | None:
    return spark.sparkContext.getCheckpointDir() if is_classic(spark) else None


def _uri(location: Location) -> str:
    """Spell out the scheme, without which a local path would be taken for one in fs.defaultFS."""
    return Path(location.path).as_uri() if location.is_local else str(location)
