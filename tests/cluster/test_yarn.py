"""The documented commands on real YARN and HDFS, whose nodes have only a bare Python."""

import re
import time

import pytest
from hdfs_native import Client

import sisg_spark
from tests.support.commands import conf, finish, flags_of, kill_tree, run, start, wait_for
from tests.support.events import description_of, event_log_settings, events
from tests.support.job import SETTINGS
from tests.support.recipes import recipe

pytestmark = pytest.mark.clusters
# A node has room for two such executors, or for one beside the driver.
SMALL_EXECUTORS = ["--executor-cores", "1", "--executor-memory", "512m"]
SMALL_EXECUTORS += conf("spark.executor.memoryOverhead=2g")


@pytest.fixture(scope="module")
def hdfs(yarn, job):
    client = Client(yarn.url)
    with client.create("/data/text/corpus.txt") as file:
        file.write(job.corpus.read_bytes())
    return client


@pytest.fixture
def submit(yarn, hdfs, packed_job, tmp_path):
    """Start a recipe on small executors. Its output goes to `log`, and Spark's events beside it."""
    started = []

    def submit(heading, output, *more):
        options, job, flags = recipe(heading, **{"/models/words": output})
        flags += flags_of(SETTINGS)
        options += [*SMALL_EXECUTORS, *conf(*event_log_settings(tmp_path)), *more]
        with (tmp_path / "log").open("w") as log:
            where = {"env": yarn.env, "cwd": packed_job.parent, "stdout": log, "stderr": log}
            started.append(start("spark-submit", *options, job, *flags, **where))
        return started[-1]

    yield submit
    for process in started:
        if process.poll() is None:
            kill_tree(process)
    print((tmp_path / "log").read_text()[-3000:])  # pytest shows this if the test has failed
    yarn.restore_nodes()  # other tests share the cluster


def last_round(folder):
    """Return the stages in which the workers train for the last time, once they have begun."""
    time.sleep(0.1)
    for job in events(folder, "JobStart"):
        if re.fullmatch(r"round (\d+) of \1: train", description_of(job)):
            return job["Stage IDs"]
    return None


def names(hdfs, folder):
    return [status.path.rpartition("/")[2] for status in hdfs.list_status(folder)]


@pytest.mark.extended
def test_yarn_client_mode_with_dynamic_allocation_and_hdfs(
    submit, yarn, hdfs, packed_job, job, tmp_path
):
    more = conf("spark.dynamicAllocation.maxExecutors=2", "spark.default.parallelism=500")
    code = finish(submit("Client mode", "/client/words", *more)).code
    log = (tmp_path / "log").read_text()
    assert code == 0, log
    assert re.search(r"workers +2 on 2 executors of 1 core", log), log
    assert len(events(tmp_path, "ExecutorAdded")) == 2
    assert sisg_spark.load(f"{yarn.url}/client/words").version == job.version
    assert names(hdfs, "/client") == ["words"]
    assert [path.name for path in packed_job.parent.iterdir()] == ["packed"]


def test_yarn_cluster_mode_on_hdfs_survives_a_node_lost_in_mid_round(
    submit, yarn, hdfs, job, tmp_path
):
    process = submit("Cluster mode", "/cluster/words", "--num-executors", "2")
    stages = wait_for(lambda: last_round(tmp_path), process)
    [victim] = {"node-1", "node-2"} - {*yarn.running("ApplicationMaster")}
    yarn.lose_node(victim)

    code = finish(process).code
    driver = yarn.logs(yarn.applications()[-1])[0]
    assert code == 0, (tmp_path / "log").read_text()[-2000:] + driver
    assert yarn.lost_nodes() == 1
    ends = [end for end in events(tmp_path, "TaskEnd") if end["Stage ID"] in stages]
    reasons = [end["Task End Reason"]["Reason"] for end in ends]
    assert "ExecutorLostFailure" in reasons, "no worker was training when the node was lost"
    assert reasons.count("Success") == 2
    assert "Resuming" not in driver
    assert sisg_spark.load(f"{yarn.url}/cluster/words").version == job.version
    assert names(hdfs, "/cluster") == ["words"]


@pytest.mark.extended
def test_a_classifier_of_chinese_text_trains_from_the_packed_job(yarn, hdfs, packed_job):
    lines = ["text,team"] + ["我的银行卡被吞了,cards", "贷款的利率太高了,loans"] * 50
    with hdfs.create("/data/tickets.csv") as file:
        file.write("\n".join(lines).encode())
    options, job, _ = recipe("Cluster mode")
    flags = ["--input", "/data/tickets.csv", "--label", "team", "--output", "/classifier/router"]
    command = [*options, *SMALL_EXECUTORS, "--num-executors", "2", job, *flags]
    done = run("spark-submit", *command, env=yarn.env, cwd=packed_job.parent)
    assert done.code == 0, done.err[-2000:] + yarn.logs(yarn.applications()[-1])[0]
    model = sisg_spark.load(f"{yarn.url}/classifier/router")
    assert "利率" in model.tokens("贷款的利率太高了")
    assert [found[0][0] for found in model.predict(["利率是多少", "银行卡丢了"])] == [
        "loans",
        "cards",
    ]
