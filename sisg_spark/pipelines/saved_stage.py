"""The format of a saved stage, for reader and writer alike.

PATH/metadata/part-00000   its class and params, as one line of JSON, where Spark looks for them
PATH/model/                its model, if it has one; a stage of MLlib's has PATH/data/ instead

PySpark's own writer is not used. It needs a SparkContext, which Spark Connect lacks, and it
overwrites a path by deleting whatever is there.
"""

import logging
import pkgutil
import re
from dataclasses import replace
from typing import Any

from pyspark.ml.param import Params
from pyspark.ml.util import DefaultParamsWriter
from pyspark.sql import SparkSession

from sisg_spark.convert.mllib_reader import saved_metadata
from sisg_spark.errors import UsageError
from sisg_spark.model.guards import check_place
from sisg_spark.model.root import Root
from sisg_spark.model.staging import delete_model
from sisg_spark.pipelines.kept_model import KeptModel
from sisg_spark.storage.location import Location

log = logging.getLogger(__name__)

MODEL_FOLDER = "model"
_METADATA_FOLDER = "metadata"
_MLLIB_DATA_FOLDER = "data"
_METADATA_FILE = "part-00000"
# The files that Hadoop writes into a folder of output, with their checksum files.
_HADOOP_FILES = re.compile(r"\.?(part-\d+(-[\w.-]+)?|_SUCCESS)(\.crc)?")
# The first of each has the same name as MLlib's.
_ESTIMATOR_CLASSES = ("Word2Vec", "TextClassifier")
_MODEL_CLASSES = ("Word2VecModel", "TextClassifierModel")
# Release 0.2.0 saved this param with every stage. Its default there was 2, the latest rules.
_TOKENIZER_VERSION_PARAM = "tokenizerVersion"
_OLD_TOKENIZER_VERSION = 1


def write_stage(
    spark: SparkSession, stage: Params, model: KeptModel | None, path: Location, *, overwrite: bool
) -> None:
    """Write a stage. The parts of an earlier one go only once their replacements are whole."""
    earlier_class = _check_path(stage, path, overwrite=overwrite)
    # A user's subclass of the model is saved under its own name.
    is_same_model_class = model is not None and earlier_class == type(stage).__name__
    had_a_model = earlier_class in _MODEL_CLASSES or is_same_model_class
    if model and not had_a_model and (path / MODEL_FOLDER).entries():
        raise UsageError(f"{path / MODEL_FOLDER} is no part of a saved stage. Choose another path.")

    metadata = DefaultParamsWriter._get_metadata_to_save(stage, spark)
    path.parent.make_folder()
    if model:
        path = replace(path, restriction=model.restriction)

    if model is None:
        _write_metadata(path, metadata)
        if had_a_model:
            delete_model(path / MODEL_FOLDER)
    elif had_a_model:
        model.save(path / MODEL_FOLDER, overwrite=True)
        _write_metadata(path, metadata)
    else:
        # The metadata goes first. If this save is killed, it shows the next that the path is ours.
        _write_metadata(path, metadata)
        model.save(path / MODEL_FOLDER, overwrite=False)

    if had_a_model:
        (path / _MLLIB_DATA_FOLDER).delete_matching(_HADOOP_FILES)


def read_params(wanted_class: type[Any], path: Location) -> Any:
    """Return a stage that has the params which we or MLlib saved at `path`, and no model yet."""
    metadata = saved_metadata(path)
    saved_name = metadata.get("class")
    if not saved_name:
        name = wanted_class.__name__.removesuffix("Model")
        raise UsageError(f"{path} holds no saved stage. For a model, use {name}Model(PATH).")

    is_from_mllib = saved_name.startswith("org.apache.spark.")
    if is_from_mllib:
        stage_class = wanted_class
        is_wanted = _without_package(saved_name) == wanted_class.__name__
    else:
        stage_class = pkgutil.resolve_name(saved_name)
        is_wanted = issubclass(stage_class, wanted_class) or issubclass(wanted_class, stage_class)
    if not is_wanted:
        raise UsageError(f"{path} holds a {saved_name}, not a {wanted_class.__name__}.")

    stage = stage_class()
    stage._resetUid(metadata.get("uid", stage.uid))
    if is_from_mllib:
        stage._setDefault(outputCol=f"{stage.uid}__output")
        return stage.setParams(**metadata.get("paramMap", {}))

    _drop_tokenizer_version(metadata, path)
    # PySpark's getAndSetParams would refuse a param that the user set to None, such as a seed.
    stage._setDefault(**metadata["defaultParamMap"])
    stage._set(**metadata["paramMap"])
    return stage


def holds_mllib_model(path: Location) -> bool:
    """Return whether the stage at `path` has its vectors in MLlib's format, and not in ours."""
    return (path / _MLLIB_DATA_FOLDER).exists() and not (path / MODEL_FOLDER).exists()


def _drop_tokenizer_version(metadata: dict[str, Any], path: Location) -> None:
    """Remove a param of release 0.2.0. A fitted model does not need it: its manifest has it too."""
    metadata["defaultParamMap"].pop(_TOKENIZER_VERSION_PARAM, None)
    chosen_version = metadata["paramMap"].pop(_TOKENIZER_VERSION_PARAM, None)
    if chosen_version == _OLD_TOKENIZER_VERSION and not (path / MODEL_FOLDER).exists():
        log.warning(
            f"The estimator at {path} was saved with tokenizerVersion={chosen_version}, which is "
            "no longer a param. A model that it trains from scratch gets the latest rules."
        )


def _check_path(stage: Params, path: Location, *, overwrite: bool) -> str | None:
    """Refuse a path that holds anything but an earlier stage, and return that stage's class."""
    check_place(path / MODEL_FOLDER, [])
    entry = path.stat()
    if entry is None:
        return None

    earlier_class = None
    is_folder = entry.size is None
    if is_folder:
        if _is_blank(path):
            return None
        if Root(path).pointer():
            raise UsageError(f"{path} is a root. Save the stage elsewhere, or use sisg publish.")
        earlier_class = _without_package(saved_metadata(path).get("class", ""))

    if earlier_class not in (*_ESTIMATOR_CLASSES, *_MODEL_CLASSES, type(stage).__name__):
        raise UsageError(
            f"{path} already exists and is not a saved Word2Vec stage, so not even overwrite() "
            "replaces it. Choose another path, or remove it."
        )
    if not overwrite:
        raise UsageError(f"A stage is already saved at {path}. Use write().overwrite().save(PATH).")
    return earlier_class


def _is_blank(folder: Location) -> bool:
    """Return whether a folder has no files, or only the hidden draft of a save that was killed."""
    draft_prefix = f"{_METADATA_FOLDER}/.{_METADATA_FILE}."
    files = [entry for entry in folder.entries(recursive=True) if entry.size is not None]
    return all(file.name.startswith(draft_prefix) for file in files)


def _write_metadata(path: Location, metadata: str) -> None:
    folder = path / _METADATA_FOLDER
    folder.make_folder()
    # Hadoop would check the new file against the old file's checksum, and refuse to read it.
    (folder / f".{_METADATA_FILE}.crc").delete()
    (folder / _METADATA_FILE).write(f"{metadata}\n".encode(), durable=True)
    folder.delete_matching(_HADOOP_FILES, keep={_METADATA_FILE})
    (folder / "_SUCCESS").write(b"")


def _without_package(class_name: str) -> str:
    return class_name.rpartition(".")[2]
