"""The model of a stage, which outlives the folder that it came from.

Spark deletes a pipeline's path before it asks the stages to save themselves, and does not warn
them. So the driver keeps a whole copy of each stage's model. Executors read the model's source for
as long as it is there, which costs the driver nothing. After that, the driver sends them its copy.
"""

import logging
import threading
import weakref
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark import TaskContext
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from sisg_spark.convert.importer import import_model
from sisg_spark.errors import SisgError, UsageError
from sisg_spark.lookup.classifier_sql import ClassifierSql
from sisg_spark.lookup.model import Model
from sisg_spark.lookup.sql_functions import SqlFunctions
from sisg_spark.model.copy import Copy
from sisg_spark.model.format import MANIFEST, read_manifest
from sisg_spark.model.guards import restricted
from sisg_spark.model.staging import new_model
from sisg_spark.model.stored import StoredModel
from sisg_spark.pipelines.private_copy import private_copy
from sisg_spark.pipelines.scratch import Scratch, delete_orphans
from sisg_spark.pipelines.shipping import StageFunctions, send_archive, write_archive
from sisg_spark.pipelines.udf_lifetime import UdfLifetime
from sisg_spark.spark.failures import first_line
from sisg_spark.spark.session import is_classic, locate, session_setting
from sisg_spark.spark.udfs import batch_udf
from sisg_spark.storage.location import Location
from sisg_spark.storage.permissions import Restriction

log = logging.getLogger(__name__)
_COPY_FOLDER = "model"  # the name of a copy within a scratch folder or a shared folder


class KeptModel:
    """A model that a stage and its copies share.

    Its folders are deleted when it is garbage-collected. That happens after the last of those
    stages has gone, and the last of their DataFrames.
    """

    def __init__(
        self,
        scratch: Scratch,
        stored: StoredModel,
        source: Location | None,
        restriction: Restriction,
    ) -> None:
        self.stored = stored  # the driver's copy
        self.restriction = restriction  # keeps a saved stage as private as the original model
        self._scratch = scratch
        self.source = source.without_secrets() if source else None  # where executors read it
        self._archive = scratch.folder / "shipped" / f"{scratch.folder.name}.tar"
        self._shipped_to: weakref.WeakSet[SparkSession] = weakref.WeakSet()
        self._shipping_lock = threading.Lock()
        _models_by_path[stored.location.path] = self

    @staticmethod
    def of(scratch: Scratch, location: Location) -> "KeptModel":
        """Keep the model at `location`, or the current version if that is a registry folder."""
        source = StoredModel.at(location)
        restriction = source.restricting(scratch.folder).restriction
        copy = private_copy(source, scratch.folder / _COPY_FOLDER)
        return KeptModel(scratch, copy, source.location, restriction)

    @staticmethod
    def from_mllib(scratch: Scratch, location: Location) -> "KeptModel":
        """Keep the vectors of a model that MLlib saved. Executors cannot read that source."""
        restriction = restricted(scratch.folder, [location]).restriction
        folder = scratch.folder / _COPY_FOLDER
        import_model(location, folder, overwrite=False)
        return KeptModel(scratch, StoredModel.at(folder), source=None, restriction=restriction)

    @cached_property
    def lookup(self) -> Model:
        """The model, opened for look-ups in this process."""
        return Model(self.stored)

    def share_under(self, parent: Location) -> None:
        """Give the executors a copy of their own, which no other program will replace."""
        shared_copy = self._scratch.shared_folder(parent) / _COPY_FOLDER
        self.save(shared_copy, overwrite=False)
        self.source = shared_copy.without_secrets()

    def save(self, output: Location, *, overwrite: bool) -> None:
        output = replace(output, restriction=self.restriction)
        with new_model(output, overwrite=overwrite) as staging:
            manifest = Copy(self.stored).write(staging.folder)
            staging.install(manifest)

    def udf(
        self,
        spark: SparkSession,
        result_type: str,
        method: Callable[..., pa.Array],
        *constants: Any,
    ) -> Any:
        """Make a UDF of a method of `StageFunctions`, which gets `constants` before its column.

        This model is then kept for as long as any DataFrame uses the UDF.
        """
        location = self.make_available(spark)
        manifest = self.stored.manifest
        kind = ClassifierSql if manifest.classifier else SqlFunctions
        functions = StageFunctions(kind(location, manifest.version), self._archive.name)
        udf = batch_udf(partial(method, functions, *constants), result_type)
        _forget_finished_uses()
        _uses.add(_Use(self, UdfLifetime(spark, udf)))
        return udf

    def make_available(self, spark: SparkSession) -> Location:
        """Make sure that executors can get the model, and return where they are to look for it."""
        if has_local_executors(spark):
            return self.stored.location
        if self.source is None:
            self._ship(spark)
            return self.stored.location
        source = _with_credentials(spark, self.source)
        if not _holds_version(source, self.stored.manifest.version):
            self._ship(spark)
        return source

    def _ship(self, spark: SparkSession) -> None:
        with self._shipping_lock:
            if spark in self._shipped_to:
                return
            if not self._archive.exists():
                write_archive(self.stored, self._archive)
            # Spark cannot forget an archive, and every executor that starts later asks for it.
            _kept_until_exit.add(self)
            send_archive(spark, self._archive)
            self._shipped_to.add(spark)

    def __deepcopy__(self, _: object) -> "KeptModel":
        return self

    def __reduce__(self) -> tuple[Callable[..., "KeptModel"], tuple[Any, ...]]:
        """Pickle only where the model is, with no credentials."""
        _kept_until_exit.add(self)  # we cannot tell when the pickle is no longer needed
        copy = self.stored.location.without_secrets()
        return _unpickle, (copy, self.source, self.stored.manifest.version, self.restriction)


class _Use(NamedTuple):
    """Keeps a model alive while the JVM has a UDF that reads it."""

    model: KeptModel
    lifetime: UdfLifetime


_uses: set[_Use] = set()
_kept_until_exit: set[KeptModel] = set()
# The live models, by the path of the driver's copy. Unpickling finds them here.
_models_by_path: "weakref.WeakValueDictionary[str, KeptModel]" = weakref.WeakValueDictionary()


def new_scratch(spark: SparkSession) -> Scratch:
    """Return folders for a new model, after deleting those that nobody needs any more."""
    _forget_finished_uses()
    delete_orphans(partial(_with_credentials, spark))
    return Scratch()


def keep_dataframes_working(spark: SparkSession) -> None:
    """Send executors each model in use whose source has gone, as it may have after a save."""
    _forget_finished_uses()
    models_in_use = {use.model for use in list(_uses)}
    for model in models_in_use:
        try:
            model.make_available(spark)
        except (OSError, SisgError, Py4JError, PySparkException) as error:
            # This is only a warning, since it says nothing of whether the save succeeded.
            log.warning(f"Could not send a stage's model to the executors: {first_line(error)}")


def has_local_executors(spark: SparkSession) -> bool:
    """Return whether the executors share the driver's disk, as on `local` and `local-cluster`."""
    if not is_classic(spark):
        return False
    master = session_setting(spark, "spark.master") or ""
    return master.startswith("local")


def _holds_version(location: Location, version: str) -> bool:
    try:
        return read_manifest(location).version == version
    except (UsageError, FileNotFoundError):
        return False


def _with_credentials(spark: SparkSession | None, location: Location) -> Location:
    """Give a location in a store the credentials that the session has for that store."""
    if location.is_local or spark is None:
        return location
    return locate(spark, str(location))


def _forget_finished_uses() -> None:
    # The loop is over a copy, since another thread may add a use meanwhile.
    finished = [use for use in list(_uses) if use.lifetime.is_over()]
    _uses.difference_update(finished)


def _unpickle(
    copy: Location, source: Location | None, version: str, restriction: Restriction
) -> KeptModel:
    live_model = _models_by_path.get(copy.path)
    if live_model:
        return live_model

    is_in_a_task = TaskContext.get() is not None
    origin = copy
    if source and not (copy / MANIFEST).exists():
        spark = None if is_in_a_task else SparkSession.getActiveSession()
        origin = _with_credentials(spark, source)

    with Scratch() as scratch:
        stored = StoredModel.at(origin, version)
        if not is_in_a_task:  # a task only looks words up, and needs no copy for that
            stored = private_copy(stored, scratch.folder / _COPY_FOLDER)
        return KeptModel(scratch, stored, source, restriction)
