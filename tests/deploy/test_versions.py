"""Pairings of Spark, Python and Java that cannot work."""

import subprocess
import sys

import pyspark
import pytest

from sisg_spark import UsageError
from sisg_spark.spark.versions import check_arrow
from tests.support.commands import PROJECT, run, sisg

OLD_SPARK = PROJECT / ".venv-spark35" / "bin"
ARROW = """
import sys, sisg_spark
from pyspark.sql import SparkSession
builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
spark = builder.getOrCreate()
for use in (
    lambda: sisg_spark.train(spark.read.text(sys.argv[1]), "model"),
    lambda: sisg_spark.register(spark, sys.argv[2]),
):
    try:
        use()
    except sisg_spark.UsageError as error:
        print(error)
"""


def java(tmp_path, version):
    create = ["micromamba", "create", "--yes", "--quiet", "--prefix", tmp_path / "jdk"]
    channel = ["--override-channels", "-c", "conda-forge"]
    subprocess.run([*create, *channel, f"openjdk={version}"], check=True)
    return {"JAVA_HOME": str(tmp_path / "jdk" / "lib" / "jvm")}


def test_an_old_spark_is_refused_before_it_starts(monkeypatch, corpus, tmp_path):
    monkeypatch.setattr(pyspark, "__version__", "3.4.1-amzn-2")
    done = sisg("train", "--input", corpus, "--output", tmp_path / "model")
    assert done.code == 2
    assert done.err == "Error: Spark 3.4.1-amzn-2 is too old, so use Spark 3.5 or newer.\n"


def test_only_spark_3_needs_distutils(monkeypatch):
    monkeypatch.setitem(sys.modules, "distutils", None)
    monkeypatch.setattr(pyspark, "__version__", "4.0.0.dev2")
    check_arrow(None)
    monkeypatch.setattr(pyspark, "__version__", "3.5.5")
    with pytest.raises(UsageError, match="pip install setuptools"):
        check_arrow(None)


@pytest.mark.clusters
@pytest.mark.extended
def test_spark_4_names_the_java_that_it_needs(corpus, tmp_path):
    flags = ["--input", corpus, "--output", tmp_path / "model"]
    done = run("sisg", "train", *flags, env=java(tmp_path, 11))
    remedy = "needs a newer Java, so point JAVA_HOME at Java 17."
    assert (done.code, done.err) == (2, f"Error: Spark {pyspark.__version__} {remedy}\n")


@pytest.mark.clusters
@pytest.mark.extended
def test_spark_3_on_java_21_trains_on_files_and_refuses_dataframes(corpus, tmp_path):
    env = java(tmp_path, 21) | {"PYSPARK_PYTHON": str(OLD_SPARK / "python")}
    flags = ["--input", corpus, "--output", tmp_path / "files", "--dim", 20, "--epochs", 1]
    trained = run(OLD_SPARK / "sisg", "train", *flags, "--master", "local[1]", env=env)
    assert trained.code == 0, trained
    done = run(OLD_SPARK / "python", "-c", ARROW, corpus, "files", cwd=tmp_path, env=env)
    assert done.out.count("on Java 21 or newer, so use Java 17, or Spark 4.\n") == 2, done
