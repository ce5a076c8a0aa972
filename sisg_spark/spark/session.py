"""The Spark session of the command line, and how a session resolves paths."""

import contextlib
import os
import re
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from pyspark import SparkConf, SparkContext
from pyspark.java_gateway import launch_gateway
from pyspark.sql import SparkSession

from sisg_spark.errors import TransientError, UsageError
from sisg_spark.settings import Settings
from sisg_spark.storage.location import Location, S3Options


@contextlib.contextmanager
def open_session(master: str | None, *, catalog: bool, verbose: bool) -> Iterator[SparkSession]:
    """Join the JVM of spark-submit, or start one. Spark logs only if `verbose`."""
    submitted = "PYSPARK_GATEWAY_PORT" in os.environ
    if submitted:
        SparkContext._ensure_initialized()
    else:
        _launch(master, verbose=verbose)
    if not verbose:
        _silence(SparkContext._jvm)
    conf = SparkConf()  # holds what spark-submit and spark-defaults.conf gave the JVM
    if master:
        conf.setMaster(master)
    conf.setIfMissing("spark.master", "local[*]").set("spark.ui.showConsoleProgress", "false")
    if catalog:  # as Spark's shells do; without it a new session has no tables
        conf.setIfMissing("spark.sql.catalogImplementation", "hive")
    if not submitted:
        conf.setAppName("sisg train")
    if is_local(conf.get("spark.master") or ""):
        _tune_for_one_machine(conf)
    try:
        spark = SparkSession.builder.config(conf=conf).getOrCreate()
    except Exception as error:
        if verbose:
            raise
        cause = str(getattr(error, "java_exception", error)).splitlines()[0]
        kind = UsageError if "master URL" in cause or "Master must" in cause else TransientError
        raise kind(f"Spark did not start: {cause}. Check --master; --verbose shows more.") from None
    try:
        yield spark
    finally:
        _stop(spark)


def locate(
    spark: SparkSession, path: "str | os.PathLike[str] | Location", settings: Settings
) -> Location:
    """Qualify a path as Spark would, once, so that it is the same to every executor."""
    if isinstance(path, Location):
        return path
    text = os.fspath(path)
    default_store = _hadoop_setting(spark, "fs.defaultFS") or "file:"
    if not urlsplit(text).scheme and not default_store.startswith("file:"):
        jvm, hadoop = spark.sparkContext._jvm, spark.sparkContext._jsc.hadoopConfiguration()
        relative = jvm.org.apache.hadoop.fs.Path(text)  # type: ignore[union-attr]
        text = relative.getFileSystem(hadoop).makeQualified(relative).toString()
    endpoint = _hadoop_setting(spark, "fs.s3a.endpoint")
    if endpoint == "s3.amazonaws.com":  # which Spark 3.5 fills in where the user gave none
        endpoint = None
    s3 = S3Options(
        settings.s3_endpoint or endpoint,
        settings.s3_region or _hadoop_setting(spark, "fs.s3a.endpoint.region"),
        settings.s3_role or _hadoop_setting(spark, "fs.s3a.assumed.role.arn"),
    )
    return Location.of(text, s3)


def is_local(master: str) -> bool:
    """Whether the driver's JVM is also the one executor."""
    return bool(re.match(r"local(\[|$)", master))


def is_classic(spark: SparkSession) -> bool:
    """Whether there is a SparkContext. Spark Connect has none."""
    return not type(spark).__module__.startswith("pyspark.sql.connect")


def _hadoop_setting(spark: SparkSession, key: str) -> str | None:
    if not is_classic(spark):
        return None
    return spark.sparkContext._jsc.hadoopConfiguration().get(key) or None


def _check_java() -> None:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which(f"{home}/bin/java" if home else "java")
    if not java:
        where = f"JAVA_HOME ({home}) has no Java" if home else "there is no java on the PATH"
        raise UsageError(f"Spark needs Java 17 or newer, and {where}. Install a JDK or a JRE.")


def _launch(master: str | None, *, verbose: bool) -> None:
    """Start the JVM. Unless `verbose`, its output is kept, and shown only if it fails."""
    _check_java()
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    conf = SparkConf(loadDefaults=False)
    if master:
        conf.setMaster(master)
    with tempfile.TemporaryFile() as log:
        try:
            gateway = launch_gateway(conf, None if verbose else {"stderr": log, "stdout": log})
        except RuntimeError:
            log.seek(0)
            lines = log.read().decode(errors="replace").strip().splitlines()
            cause = next((line for line in lines if re.search("Error|Exception", line)), "unknown")
            raise UsageError(
                f"Spark did not start ({cause.strip()}). It needs Java 17 or newer and a valid "
                "--master; --verbose shows more."
            ) from None
    SparkContext._ensure_initialized(gateway=gateway)


def _stop(spark: SparkSession) -> None:
    """Stop the JVM's context. PySpark's own stop then waits a second for an idle thread."""
    spark.sparkContext._jsc.stop()
    threading.Thread(target=spark.stop, daemon=True).start()


def _silence(jvm: Any) -> None:
    """Turn Spark's log off before the context starts. Failures are summed up in one message."""
    utilities = getattr(getattr(jvm.org.apache.spark.util, "Utils$"), "MODULE$")
    utilities.initializeLogIfNecessary(False, True)  # or Spark would later set its own levels
    utilities.setLogLevel(jvm.org.apache.logging.log4j.Level.OFF)


def _tune_for_one_machine(conf: SparkConf) -> None:
    """Set what the user has not. A local session opens no port to the network."""
    conf.setIfMissing("spark.ui.enabled", "false")
    conf.setIfMissing("spark.driver.bindAddress", "127.0.0.1")
    conf.setIfMissing("spark.driver.host", "127.0.0.1")
    conf.setIfMissing("spark.sql.shuffle.partitions", str(4 * (os.cpu_count() or 1)))
