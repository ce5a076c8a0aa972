"""Training and look-up through a Spark Connect server, from clients that have no JVM."""

import contextlib
import json
import os
import sys

import pytest

import sisg_spark
from tests.support import overwriting
from tests.support.commands import PROJECT, conf, flags_of, kill_tree, run, start
from tests.support.events import description_of, event_log_settings, events
from tests.support.job import SETTINGS
from tests.support.servers import LOOPBACK, QUIET, free_port, wait_for_port

OLD_SPARK = PROJECT / ".venv-spark35" / "bin"
NO_JAVA = {"JAVA_HOME": "/absent"}
PROGRAM = """
import sys, sisg_spark
from pyspark.sql import SparkSession
from sisg_spark.ml import Word2Vec, Word2VecModel
url, corpus, folder = sys.argv[1:]
spark = SparkSession.builder.remote(url).getOrCreate()
lines = spark.read.text(corpus)
settings = sisg_spark.Settings(dim=20, epochs=2, frequent_threshold=0, threads=1)
few = lines.union(lines.limit(0).repartition(3))  # some of its partitions are empty
sisg_spark.train(few, f"{folder}/model", settings)

tokens = lines.selectExpr("split(value, ' ') AS tokens")
estimator = Word2Vec(vectorSize=8, inputCol="tokens", outputCol="vector", modelDir=folder)
for _ in range(2):
    estimator.write().overwrite().save(f"{folder}/estimator")
fitted = Word2Vec.load(f"{folder}/estimator").fit(tokens)
fitted.save(f"{folder}/saved")
Word2VecModel.load(f"{folder}/saved").write().overwrite().save(f"{folder}/saved")
loaded = Word2VecModel.load(f"{folder}/saved")
assert loaded.transform(tokens).first().vector == fitted.transform(tokens).first().vector
print(len(loaded.transform(tokens).first().vector), loaded.getVectors().count())
sisg_spark.register(spark, f"{folder}/model")
print(spark.sql("SELECT sisg_nearest('celo', 1)[0].word").first()[0])
print(loaded.findSynonyms("celo", 2).count())
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("server")


@pytest.fixture(scope="module")
def url(folder):
    with connect_server(folder, "spark-submit") as url:
        yield url


@contextlib.contextmanager
def connect_server(folder, submit, *flags, env=None):
    port = free_port()
    settings = conf(
        f"spark.connect.grpc.binding.port={port}",
        f"spark.connect.grpc.binding.address={LOOPBACK}",
        f"spark.driver.host={LOOPBACK}",
        "spark.ui.enabled=false",
        *event_log_settings(folder),
    )
    main = ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
    # The server has a cache of its own, as another machine would.
    env = {"SISG_CACHE_DIR": str(folder), **(env or {})}
    flags = ["--master", "local[2]", *flags, *settings, *main]
    server = start(submit, *flags, env=env, cwd=folder, **QUIET)
    try:
        wait_for_port(port, server)
        yield f"sc://{LOOPBACK}:{port}"
    finally:
        kill_tree(server)


@pytest.mark.slow
def test_the_sql_functions_work_over_connect(url, folder):
    """The tests that ask for the fixture `session` run again, with the server as that session."""
    tests = [PROJECT / "tests" / name for name in ("lookup", "matching", "classifiers")]
    code, out, _ = run(sys.executable, "-m", "pytest", *tests, f"--connect={url}")
    assert code == 0, out
    assert list(folder.glob("models/*/vectors.npy"))


@pytest.mark.slow
def test_the_command_gives_the_same_model_in_named_jobs(url, folder, job, tmp_path):
    places = {"master": url, "input": job.corpus, "output": tmp_path / "model"}
    done = run("sisg", "train", *flags_of(SETTINGS | places), env=NO_JAVA)
    assert done.code == 0, done
    assert sisg_spark.load(tmp_path / "model").version == job.version
    names = {description_of(event) for event in events(folder, "JobStart")}
    rounds = len(json.loads((tmp_path / "model/manifest.json").read_text())["rounds"])
    assert {"read the input", f"round 2 of {rounds}: train"} <= names


@pytest.mark.slow
def test_train_and_the_estimator_work_over_connect(url, corpus, model, tmp_path):
    done = run(sys.executable, "-c", PROGRAM, url, corpus, tmp_path, env=NO_JAVA)
    assert done.code == 0, done.err
    assert sisg_spark.load(tmp_path / "model").version == model.version
    assert done.out.split() == ["8", str(len(model.words)), model.nearest("celo", 1)[0][0], "2"]
    assert not list(tmp_path.glob("sisg-model-*"))


@pytest.mark.slow
@pytest.mark.extended
def test_a_pipeline_is_saved_over_its_own_model_over_connect(url, train_here, corpus, tmp_path):
    overwriting.check(url, train_here, corpus, tmp_path, env=NO_JAVA)


@pytest.mark.clusters
@pytest.mark.extended
def test_everything_works_over_the_connect_of_spark_35(corpus, tmp_path_factory, tmp_path):
    jars = list((PROJECT / ".servers" / "connectors").glob("spark-connect*.jar"))
    assert jars, "The Connect server is not installed. Run `make test-clusters`."
    python = OLD_SPARK / "python"
    env = {"PATH": f"{OLD_SPARK}{os.pathsep}{os.environ['PATH']}", "PYSPARK_PYTHON": str(python)}
    folder = tmp_path_factory.mktemp("old-server")
    submit = OLD_SPARK / "spark-submit"
    with connect_server(folder, submit, "--driver-class-path", jars[0], env=env) as url:
        done = run(python, "-c", PROGRAM, url, corpus, tmp_path, env=NO_JAVA)
        tests = [
            PROJECT / "tests/matching" / name for name in ("test_join.py", "test_duplicates.py")
        ]
        matched = run(python, "-m", "pytest", *tests, f"--connect={url}")
    assert done.code == 0, done.err
    assert matched.code == 0, matched.out
    model = sisg_spark.load(tmp_path / "model")
    assert done.out.split() == ["8", str(len(model.words)), model.nearest("celo", 1)[0][0], "2"]
