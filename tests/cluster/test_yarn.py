"""The documented commands on real YARN and HDFS, whose nodes have only a bare Python."""

import json
import re
import time

import pytest
from hdfs_native import Client

import sisg_spark
from tests.support.commands import finish, kill_tree, sisg, start, wait_for
from tests.support.hadoop import Hadoop
from tests.support.job import SETTINGS
from tests.support.recipes import conf, recipe

pytestmark = pytest.mark.clusters
# A node has room for two such executors, or for one beside the driver.
SMALL_EXECUTORS = ["--executor-cores", "1", "--executor-memory", "512m"]
SMALL_EXECUTORS += conf("spark.executor.memoryOverhead=2g")


@pytest.fixture(scope="module")
def hadoop(tmp_path_factory):
    with Hadoop(tmp_path_factory.mktemp("hadoop"), yarn=True) as hadoop:
        yield hadoop


@pytest.fixture(scope="module")
def hdfs(hadoop, job):
    client = Client(hadoop.url)
    with client.create("/data/text/corpus.txt") as file:
        file.write(job.corpus.read_bytes())
    return client


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("home")
    assert sisg("pack", "--output", folder / "packed").code == 0
    return folder


@pytest.fixture
def submit(hadoop, hdfs, home, tmp_path):
    """Start a recipe on small executors. Its output goes to `log`, and Spark's events beside it."""
    started = []

    def submit(heading, output, *more):
        options, job, flags = recipe(heading, **{"/models/words": output})
        flags += [f"--{name.replace('_', '-')}={value}" for name, value in SETTINGS.items()]
        events = [".enabled=true", f".dir={tmp_path.as_uri()}"]
        events += [".compress=false", ".rolling.enabled=false"]
        options += [*SMALL_EXECUTORS, *conf(*(f"spark.eventLog{e}" for e in events)), *more]
        with (tmp_path / "log").open("w") as log:
            where = {"env": hadoop.env, "cwd": home, "stdout": log, "stderr": log}
            started.append(start("spark-submit", *options, job, *flags, **where))
        return started[-1]

    yield submit
    for process in started:
        if process.poll() is None:
            kill_tree(process)


def events(folder, kind):
    """Return Spark's events so far, without a last line that is still being written."""
    lines = [line for f in folder.glob("application_*") for line in f.read_text().split("\n")[:-1]]
    return [json.loads(line) for line in lines if f'"Event":"SparkListener{kind}"' in line[:50]]


def last_round(folder):
    """Return the stages in which the workers train for the last time, once they have begun."""
    time.sleep(0.1)
    for job in events(folder, "JobStart"):
        name = job["Properties"].get("spark.job.description", "")
        if re.fullmatch(r"round (\d+) of \1: train", name):
            return job["Stage IDs"]
    return None


def names(hdfs, folder):
    return [status.path.rpartition("/")[2] for status in hdfs.list_status(folder)]


def test_yarn_client_mode_with_dynamic_allocation_and_hdfs(
    submit, hadoop, hdfs, home, job, tmp_path
):
    more = conf("spark.dynamicAllocation.maxExecutors=2", "spark.default.parallelism=500")
    code = finish(submit("Client mode", "/client/words", *more)).code
    log = (tmp_path / "log").read_text()
    assert code == 0, log
    assert re.search(r"workers +2 on 2 executors of 1 core", log), log
    assert len(events(tmp_path, "ExecutorAdded")) == 2
    assert sisg_spark.load(f"{hadoop.url}/client/words").version == job.version
    assert names(hdfs, "/client") == ["words"]
    assert [path.name for path in home.iterdir()] == ["packed"]


def test_yarn_cluster_mode_on_hdfs_survives_a_node_lost_in_mid_round(
    submit, hadoop, hdfs, job, tmp_path
):
    process = submit("Cluster mode", "/cluster/words", "--num-executors", "2")
    stages = wait_for(lambda: last_round(tmp_path), process)
    [victim] = {"node-1", "node-2"} - {*hadoop.running("ApplicationMaster")}
    hadoop.lose_node(victim)

    code = finish(process).code
    driver = hadoop.logs(hadoop.applications()[-1])[0]
    assert code == 0, (tmp_path / "log").read_text()[-2000:] + driver
    assert hadoop.lost_nodes() == 1
    ends = [end for end in events(tmp_path, "TaskEnd") if end["Stage ID"] in stages]
    reasons = [end["Task End Reason"]["Reason"] for end in ends]
    assert "ExecutorLostFailure" in reasons, "no worker was training when the node was lost"
    assert reasons.count("Success") == 2
    assert "Resuming" not in driver
    assert sisg_spark.load(f"{hadoop.url}/cluster/words").version == job.version
    assert names(hdfs, "/cluster") == ["words"]
