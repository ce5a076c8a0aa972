"""Opening a Spark session, and asking any session for its kind, its settings and its paths."""

import contextlib
import importlib
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from pyspark import SparkConf, SparkContext
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession

from sisg_spark.errors import TransientError, UsageError
from sisg_spark.executors import TASK_MODULE
from sisg_spark.spark import jvm
from sisg_spark.spark.failures import explained_failures
from sisg_spark.spark.versions import check_versions
from sisg_spark.storage.location import Location
from sisg_spark.storage.schemes import has_scheme
from sisg_spark.storage.site_conf import site_conf

if TYPE_CHECKING:  # An install need not have this library.
    from typing_extensions import TypeIs

# This matches the last slash of hdfs://host/, and all the slashes of hdfs:///.
_TRAILING_SLASHES = re.compile(r"(?<![:/])/$|(?<=:)///?$")


@contextlib.contextmanager
def open_session(
    master: str | None,
    *,
    catalog: bool,
    verbose: bool,
    check: Callable[[str], None] | None = None,
    if_local: Callable[[], None] | None = None,
) -> Iterator[SparkSession]:
    """Yield a session for the command line: over Connect, in spark-submit's JVM or in a new one.

    Spark logs only if `verbose`, and has the Hive catalog only if `catalog`.
    `check` is called with fs.defaultFS as soon as that is known, before Spark itself starts.
    `if_local` is called next, if this machine will be the only executor.
    """
    check_versions()
    if not verbose:
        _silence_failed_queries()
    connect_url = _connect_url(master)
    if connect_url:
        with _connect_session(connect_url) as spark:
            yield spark
        return

    if jvm.is_submitted():
        jvm.join()
        if check:
            check(jvm.default_file_system())
    else:
        if check:
            check(site_conf("fs.defaultFS") or "file:")
        jvm.launch(master, verbose=verbose)
    if not verbose:
        jvm.silence()

    conf = _session_conf(master, catalog=catalog)
    if is_local(conf.get("spark.master") or ""):
        _tune_for_one_machine(conf)
        if if_local:
            if_local()
    spark = _start(conf, verbose=verbose)
    try:
        yield spark
    finally:
        jvm.stop(spark)


def _silence_failed_queries() -> None:
    """PySpark 4 logs them from Python, with the value that made them fail."""
    with contextlib.suppress(ImportError):
        from pyspark.logger import PySparkLogger

        for name in ("SQLQueryContextLogger", "DataFrameQueryContextLogger"):
            PySparkLogger.getLogger(name).disabled = True


def active_session() -> SparkSession:
    return SparkSession.getActiveSession() or SparkSession.builder.getOrCreate()


def submitted_at(spark: SparkSession) -> float | None:
    """Return when spark-submit started, if this program runs under it."""
    if jvm.is_submitted() and is_classic(spark):
        return jvm.started_at()
    return None


def is_local(master: str) -> bool:
    """Whether the driver's JVM is also the only executor."""
    return bool(re.match(r"local(\[|$)", master))


def is_classic(spark: SparkSession) -> bool:
    """Whether there is a SparkContext. Spark Connect has none."""
    return not type(spark).__module__.startswith("pyspark.sql.connect")


def uses_rdds(spark: SparkSession) -> bool:
    """Whether tasks run as RDDs. On Databricks, RDD tasks are reported not to reach volumes."""
    return is_classic(spark) and "DATABRICKS_RUNTIME_VERSION" not in os.environ


def is_dataframe(value: object) -> "TypeIs[DataFrame]":
    """Whether it is a DataFrame of any session. Before Spark 4, Connect's is not a subclass."""
    if isinstance(value, DataFrame):
        return True
    connect = sys.modules.get("pyspark.sql.connect.dataframe")  # Importing it would need grpcio.
    return connect is not None and isinstance(value, connect.DataFrame)


def session_setting(spark: SparkSession, key: str) -> str | None:
    """Read one of Spark's settings. A Connect server may refuse to tell, which gives None."""
    if is_classic(spark):
        return spark.sparkContext.getConf().get(key)
    with contextlib.suppress(PySparkException):
        return spark.conf.get(key, None)
    return None


def hadoop_setting(spark: SparkSession, key: str) -> str | None:
    """Read one of Hadoop's settings. As in Spark's own reads, `spark.conf.set` comes first."""
    if not is_classic(spark):
        in_session = session_setting(spark, key) or session_setting(spark, f"spark.hadoop.{key}")
        return in_session or site_conf(key)
    # The first use of `spark.conf` is slow, and a job on local files asks only for fs.defaultFS.
    if key != "fs.defaultFS":
        in_session = spark.conf.get(key, None)
        if in_session:
            return in_session
    hadoop = spark.sparkContext._jsc.hadoopConfiguration()
    if re.search("key|secret|token", key):  # These may be in a credential provider's key store.
        characters = hadoop.getPassword(key) or ""
        return "".join(characters) or None
    return hadoop.get(key) or None


def locate(spark: SparkSession, path: "str | os.PathLike[str] | Location") -> Location:
    """Qualify a path as Spark would. It is done once, so that every executor means one place."""
    if isinstance(path, Location):
        return path
    text = os.fspath(path)
    if text and not has_scheme(text):
        text = _in_default_file_system(spark, text)
    return Location.of(text, partial(hadoop_setting, spark))


def _in_default_file_system(spark: SparkSession, path: str) -> str:
    default = hadoop_setting(spark, "fs.defaultFS")
    if not default or default.startswith("file:"):
        return path
    if not path.startswith("/"):  # Hadoop counts a relative path from the user's home folder.
        if not is_classic(spark):
            raise UsageError(f"Over Spark Connect, give the whole path, not {path}.")
        path = f"/user/{spark.sparkContext.sparkUser()}/{path}"
    return _TRAILING_SLASHES.sub("", default) + path


def _connect_url(master: str | None) -> str | None:
    """Return the URL of a Connect server, if any. `spark-submit --remote` sets the variable."""
    chosen = master or os.environ.get("SPARK_REMOTE", "")
    return chosen if chosen.startswith("sc://") else None


@contextlib.contextmanager
def _connect_session(url: str) -> Iterator[SparkSession]:
    try:
        spark = SparkSession.builder.remote(url).create()
    except (ImportError, PySparkException) as error:
        raise UsageError(
            f"Cannot use Spark Connect: {str(error).splitlines()[0]} "
            "Check the URL, and pip install 'pyspark[connect]'."
        ) from None
    try:
        with explained_failures():
            yield spark
    finally:
        spark.stop()


def _session_conf(master: str | None, *, catalog: bool) -> SparkConf:
    conf = SparkConf()  # It starts with what spark-submit and spark-defaults.conf gave the JVM.
    if master:
        conf.setMaster(master)
    conf.setIfMissing("spark.master", "local[*]")
    conf.set("spark.ui.showConsoleProgress", "false")
    if catalog:  # Spark's shells do the same. Without it, a new session has no tables.
        conf.setIfMissing("spark.sql.catalogImplementation", "hive")
    if not jvm.is_submitted():
        conf.setAppName("sisg train")
    return conf


def _tune_for_one_machine(conf: SparkConf) -> None:
    """Set what the user has not, so that a local session opens no port to the network."""
    conf.setIfMissing("spark.ui.enabled", "false")
    conf.setIfMissing("spark.driver.bindAddress", "127.0.0.1")
    conf.setIfMissing("spark.driver.host", "127.0.0.1")
    conf.setIfMissing("spark.sql.shuffle.partitions", str(4 * (os.cpu_count() or 1)))


def _start(conf: SparkConf, *, verbose: bool) -> SparkSession:
    try:
        if is_local(conf.get("spark.master") or ""):
            _start_workers(SparkContext.getOrCreate(conf))
        return SparkSession.builder.config(conf=conf).getOrCreate()
    except Exception as error:
        if verbose:
            raise
        cause = str(getattr(error, "java_exception", error)).splitlines()[0]
        check_versions(cause)
        message = f"Spark did not start: {cause}. Check --master; --verbose shows more."
        if "master URL" in cause or "Master must" in cause:
            raise UsageError(message) from None
        raise TransientError(message) from None


def _start_workers(context: SparkContext) -> None:
    """Start Python's workers in the background. That and making a session each take seconds."""

    def run() -> None:
        with contextlib.suppress(Exception):  # The first real job reports whatever is wrong.
            context.setJobDescription("start Python")
            slots = context.defaultParallelism
            modules: Any = context.parallelize([TASK_MODULE] * slots, slots)
            modules.foreach(importlib.import_module)

    threading.Thread(target=run, daemon=True).start()
