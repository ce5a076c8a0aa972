"""Airflow's scheduler and API server on loopback, from the environment that the Makefile builds."""

import contextlib
import json
import os
import secrets
import sqlite3
import time

from tests.support.commands import PROJECT, kill_tree, run, start, wait_for
from tests.support.servers import LOOPBACK, free_port, wait_for_port

PROGRAMS = PROJECT / ".venv-airflow" / "bin"


class Airflow:
    """Runs the DAGs in `dags`, which start paused. Tasks inherit `env`."""

    def __init__(self, home, dags, env):
        self._home, self._port, self._stack = home, free_port(), contextlib.ExitStack()
        url = f"http://{LOOPBACK}:{self._port}"
        self._env = env | {
            "PATH": f"{PROGRAMS}{os.pathsep}{os.environ['PATH']}",
            "AIRFLOW_HOME": str(home),
            "AIRFLOW__API__BASE_URL": url,
            "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(),
            "AIRFLOW__CORE__EXECUTION_API_SERVER_URL": f"{url}/execution/",
            "AIRFLOW__CORE__DAGS_FOLDER": str(dags),
            "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
            "AIRFLOW__CORE__PARALLELISM": "2",
            "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.5",
        }

    def __enter__(self):
        assert PROGRAMS.is_dir(), "Airflow is not installed. Run `make test-clusters`."
        self.command("db", "migrate")
        with self._stack:
            address = ["--host", LOOPBACK, "--port", self._port]
            server = self._start("api-server", "--apps", "execution", *address)
            self.command("dags", "reserialize")
            wait_for_port(self._port, server)
            # The server of its logs would listen on every address.
            self._scheduler = self._start("scheduler", "--skip-serve-logs")
            self._stack = self._stack.pop_all()
        return self

    def __exit__(self, *failure):
        self._stack.close()

    def command(self, *arguments):
        done = run(PROGRAMS / "airflow", *arguments, env=self._env)
        assert done.code == 0, done

    def dags(self):
        return {name for (name,) in self._query("SELECT dag_id FROM dag")}

    def finished(self, dag, number=1):
        """Wait for the end of a DAG's nth run, and return what became of it."""

        def ended():
            time.sleep(0.5)
            runs = "SELECT run_id, run_type, state FROM dag_run WHERE dag_id = ? ORDER BY id"
            found = self._query(runs, dag)[number - 1 : number]
            return found and found[0][2] in ("success", "failed") and found[0]

        run_id, kind, state = wait_for(ended, self._scheduler, seconds=900)
        tasks = "SELECT task_id, state, try_number FROM task_instance WHERE (dag_id, run_id)=(?, ?)"
        logs = (self._home / "logs" / f"dag_id={dag}" / f"run_id={run_id}").glob("*/*.log")
        return {
            "kind": kind,
            "state": state,
            "tasks": {name: tuple(rest) for name, *rest in self._query(tasks, dag, run_id)},
            "log": "".join(log.read_text() for log in sorted(logs, key=os.path.getmtime)),
        }

    def asset_events(self):
        events = self._query("SELECT extra FROM asset_event ORDER BY id")
        return [json.loads(extra) for (extra,) in events]

    def _query(self, query, *values):
        with contextlib.closing(sqlite3.connect(self._home / "airflow.db", timeout=60)) as database:
            return database.execute(query, values).fetchall()

    def _start(self, role, *arguments):
        with (self._home / f"{role}.log").open("w") as log:
            streams = {"stdout": log, "stderr": log}
            process = start(PROGRAMS / "airflow", role, *arguments, env=self._env, **streams)
        self._stack.callback(kill_tree, process)
        return process
