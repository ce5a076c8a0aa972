import sys

import pytest

from tests.support.commands import PROJECT, kill_tree, run, start
from tests.support.servers import LOOPBACK, QUIET, free_port, wait_for_port

pytestmark = pytest.mark.slow
pyspark = pytest.importorskip("pyspark", minversion="4")  # pip's 3.5 ships no Connect server


def test_the_sql_functions_work_over_connect(model_path, other_model_path, tmp_path):
    port = free_port()
    settings = {"connect.grpc.binding.port": port, "connect.grpc.binding.address": LOOPBACK}
    settings |= {"ui.enabled": "false", "driver.host": LOOPBACK}
    conf = [part for key, value in settings.items() for part in ("--conf", f"spark.{key}={value}")]
    main = ["--class", "org.apache.spark.sql.connect.service.SparkConnectServer", "spark-internal"]
    # The server has a cache of its own, as another machine would.
    env = {"SISG_CACHE_DIR": str(tmp_path)}
    server = start(
        "spark-submit", "--master", "local[2]", *conf, *main, env=env, cwd=tmp_path, **QUIET
    )
    try:
        wait_for_port(port, server)
        options = [f"--connect=sc://{LOOPBACK}:{port}", "--models", model_path, other_model_path]
        tests = PROJECT / "tests" / "spark" / "test_functions.py"
        code, out, _ = run(sys.executable, "-m", "pytest", tests, *options)
    finally:
        kill_tree(server)
    assert code == 0, out
    assert list(tmp_path.glob("models/*/vectors.npy"))
