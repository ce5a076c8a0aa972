"""The real DAG under real Airflow, which `make test-slow` installs in an environment of its own."""

import json
import os
import random
import shutil

import pytest

import sisg_spark
from tests.support import texts
from tests.support.commands import BIN, PROJECT, run, sisg

pytestmark = pytest.mark.slow
AIRFLOW = PROJECT / ".venv-airflow" / "bin"

# Once each, and only on request: the job dies after its first round, and a publish after its work.
JOB = """
import os, pathlib, sys
from sisg_spark.cli.main import main
from sisg_spark.rounds.workspace import Workspace

commit, fault = Workspace.commit, pathlib.Path(__file__).with_name("fail-train")
def dying(workspace, checkpoint):
    commit(workspace, checkpoint)
    if checkpoint.rounds and fault.exists():
        fault.unlink()
        os._exit(9)
Workspace.commit = dying
sys.exit(main(["train", *sys.argv[1:]]))
"""
SISG = f"""#!/bin/sh
'{BIN}/sisg' "$@" || exit
case "$*" in *--dry-run*) ;; publish*) ! rm "$(dirname "$0")/fail-publish" 2>/dev/null;; esac
"""


@pytest.fixture
def run_dag(tmp_path):
    dags = shutil.copytree(PROJECT / "deploy" / "airflow", tmp_path / "dags")
    (tmp_path / "job.py").write_text(JOB)
    plain = {n: f"#!/bin/sh\nexec '{BIN / n}' \"$@\"\n" for n in ("python", "spark-submit")}
    for name, script in {"sisg": SISG, **plain}.items():
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    small = ["--dim", "20", "--epochs", "2", "--frequent-threshold", "0"]
    table = {
        "schedule": "@daily",
        "sisg": str(tmp_path / "sisg"),
        "job": str(tmp_path / "job.py"),
        "root": str(tmp_path / "root"),
        "work": str(tmp_path / "work"),
        "train": ["--input", f"{tmp_path}/text-{{{{ dag_run.run_after.year // 1000 }}}}", *small],
        "warm_start": [],
        "retry_minutes": 0.001,
        'spark.conf."spark.ui.enabled"': "false",
    }
    lines = [f"{key} = {json.dumps(value)}" for key, value in table.items()]
    example = (dags / "sisg_retrain.example.toml").read_text()  # which must make a DAG too
    texts.write(dags / "sisg_retrain.toml", [example, "[words]", *lines])
    env = {
        "AIRFLOW_HOME": str(tmp_path / "airflow"),
        "AIRFLOW__CORE__DAGS_FOLDER": str(dags),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__API__BASE_URL": "http://127.0.0.1:8080",
        "AIRFLOW_CONN_SPARK_DEFAULT": json.dumps({"conn_type": "spark", "host": "local[2]"}),
        "PYSPARK_PYTHON": "",
        "PATH": f"{AIRFLOW}{os.pathsep}{os.environ['PATH']}",
    }
    migrated = run(AIRFLOW / "airflow", "db", "migrate", env=env)
    assert migrated.code == 0, migrated

    def run_dag(lines, kind):
        texts.write(tmp_path / "text-2", lines)
        script = PROJECT / "tests" / "deploy" / "run_dag.py"
        done = run(AIRFLOW / "python", script, dags / "sisg_retrain.py", "words", kind, env=env)
        log = done.out + done.err
        assert "RESULT" in done.out, log[-5000:]
        return json.loads(done.out.rpartition("RESULT")[2].splitlines()[0]) | {"log": log}

    return run_dag


def test_two_good_runs_are_published_and_a_damaged_one_is_stopped(run_dag, tmp_path):
    root, lines = tmp_path / "root", texts.lines(24_000, rare_words=20)
    first = run_dag(lines[:21_000], "scheduled")
    assert first["state"] == "success", first["log"][-5000:]
    assert first["events"] == [{"version": sisg_spark.load(root).version}]

    for fault in ("fail-train", "fail-publish"):
        (tmp_path / fault).touch()
    second = run_dag(lines, "manual")
    assert second["state"] == "success", second["log"][-5000:]
    assert second["tasks"]["train"] == second["tasks"]["publish"] == ["success", 2]
    assert "Resuming after round 1 of 2" in second["log"]
    versions = [
        each["version"] for each in json.loads(sisg("versions", root, "--json").out)["versions"]
    ]
    assert [event["version"] for event in second["events"]] == versions[::-1]
    assert len(versions) == len(list(root.glob("pointer/*"))) == 2
    manifest = json.loads(sisg("info", root, "--json").out)
    assert manifest["aligned_to"] == manifest["settings"]["warm_start"] == versions[1]

    words = " ".join(lines).split()
    random.Random(0).shuffle(words)
    third = run_dag([" ".join(words[at : at + 10]) for at in range(0, len(words), 10)], "manual")
    assert third["state"] == "failed"
    assert third["tasks"]["gate"] == ["failed", 1]
    assert third["tasks"]["publish"][0] == "upstream_failed"
    assert "The gate refused this model: [held-out loss" in third["log"]
    assert third["events"] == second["events"]
    assert sisg_spark.load(root).version == versions[0]
