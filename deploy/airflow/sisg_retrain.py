"""Airflow 3 DAGs that retrain and publish models: one for each table of a settings file.

The file is sisg_retrain.toml beside this one, or the one that SISG_DAG_CONFIG names.
sisg_retrain.example.toml explains its keys. Airflow's own environment needs nothing of sisg-spark:
tasks run the programs of another, in which it is installed.
"""

import contextlib
import json
import os
import re
import subprocess
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.sdk import DAG, Asset, Connection, task
from airflow.sdk.exceptions import AirflowException, AirflowFailException

MISTAKE, REFUSED = 2, 3  # the exit codes after which a retry would end the same way
# In cluster mode spark-submit exits with 1, and the driver's own code is in YARN's diagnostics.
DRIVER_EXIT = re.compile(r"User application exited with status (\d+)")


@dataclass(frozen=True, kw_only=True)
class Retraining:
    """One table of the settings file."""

    sisg: str
    job: str
    root: str
    work: str
    train: list[str]
    warm_start: list[str] | None = None
    update: list[str] | None = None
    retrain_days: int = 7
    sets: list[str] = field(default_factory=list)
    gate: list[str] = field(default_factory=list)
    prune: list[str] = field(default_factory=list)
    schedule: str | None = None
    retries: int = 2
    retry_minutes: float = 5
    timeout_hours: float = 24
    conn_id: str = "spark_default"
    spark: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("train", "warm_start", "update", "sets", "gate", "prune"):
            flags = getattr(self, name) or []
            if not isinstance(flags, list) or not all(isinstance(flag, str) for flag in flags):
                raise TypeError(f'{name} must be a list of texts, such as ["--dim", "100"]')

    @property
    def trained(self) -> str:
        """Each run replaces the last one's candidates, so nothing piles up."""
        return f"{self.work.rstrip('/')}/trained"

    @property
    def aligned(self) -> str:
        return f"{self.work.rstrip('/')}/aligned"

    def program(self, name: str) -> str:
        """Return another program of the environment that has `sisg`."""
        return str(Path(self.sisg).with_name(name))

    def run(self, *arguments: str) -> Any:
        """Run a `sisg` command, and return what it prints."""
        done = subprocess.run([self.sisg, *arguments, "--json"], capture_output=True, text=True)
        print(done.stderr, done.stdout[:10_000])
        if done.returncode:
            is_final = done.returncode in (MISTAKE, REFUSED)
            reason = done.stderr.strip() or f"sisg ended with code {done.returncode}"
            raise (AirflowFailException if is_final else AirflowException)(reason)
        return json.loads(done.stdout)

    def has_a_version(self) -> bool:
        try:
            return bool(self.run("versions", self.root))
        except AirflowFailException as error:
            if "Nothing has been published" in str(error):
                return False
            raise

    def is_due(self, now: datetime) -> bool:
        """Whether the current version's last full training is `retrain_days` old."""
        model = self.run("info", self.root)
        last = model["corpus"].get("last_full_training") or model["started"] or model["created"]
        return (now.date() - datetime.fromisoformat(last).date()).days >= self.retrain_days

    def still(self, candidate: dict[str, str]) -> str:
        """Return the candidate's path, unless a later run has since put its own model there."""
        if self.run("info", candidate["path"])["version"] != candidate["version"]:
            raise AirflowFailException("A later run has replaced this run's model.")
        return candidate["path"]


class Train(SparkSubmitOperator):
    """Submits the job, and believes the model that it leaves rather than its exit status."""

    application_args: list[str]
    conf: dict[str, Any] | None

    def __init__(self, *, retraining: Retraining, **options: Any) -> None:
        super().__init__(**options)
        self.retraining = retraining
        self._driver_exit: int | None = None

    def execute(self, context: Any) -> Any:
        chosen = self.retraining
        # Without the connection, the operator would silently submit to YARN.
        self._prepare(Connection.get(chosen.conn_id))
        flags, is_first = chosen.train, not chosen.has_a_version()
        if not is_first and chosen.update and not chosen.is_due(context["dag_run"].run_after):
            flags = [*chosen.update, "--update", chosen.root]
        elif not is_first and chosen.warm_start is not None:
            flags = [*flags, "--warm-start", chosen.root, *chosen.warm_start]
        flags = self.render_template(flags, context)
        self.application_args = [*flags, "--output", chosen.trained, "--overwrite"]
        earlier = self._model()
        try:
            super().execute(context)
        except AirflowException as error:
            if self._driver_exit == MISTAKE:
                raise AirflowFailException("Training was refused; see `yarn logs`.") from error
            if f"Error code is: {MISTAKE}." in str(error):
                raise AirflowFailException("Training was refused; see its log.") from error
            raise
        if (model := self._model()) in (None, earlier):
            raise AirflowException(f"The job left no new model at {chosen.trained}.")
        return {
            "path": chosen.trained,
            "version": model["version"],
            "is_update": "--update" in flags,
        }

    def _prepare(self, connection: Any) -> None:
        """Choose the driver's Python, which is this machine's only in client mode."""
        python, conf = self.retraining.program("python"), self.conf or {}
        mode = (
            self.retraining.spark.get("deploy_mode")
            or connection.extra_dejson.get("deploy-mode")
            or conf.get("spark.submit.deployMode")
        )
        # pip's spark-submit asks `python3` where Spark is, and Airflow's has only a client.
        os.environ["PATH"] = f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}"
        if mode == "cluster":
            defaults = {"spark.yarn.maxAppAttempts": "1"}  # Airflow decides what is retried
        else:
            defaults = {"spark.pyspark.driver.python": python}
            os.environ["PYSPARK_PYTHON"] = os.environ.get("PYSPARK_PYTHON") or python
        self.conf = defaults | conf

    def _get_hook(self) -> Any:
        """Read spark-submit's output too: the hook's error keeps only its last lines."""
        hook = super()._get_hook()
        log = hook._process_spark_submit_log
        hook._process_spark_submit_log = lambda lines: log(self._noting_exit(lines))
        return hook

    def _noting_exit(self, lines: Iterable[str]) -> Iterator[str]:
        for line in lines:
            if found := DRIVER_EXIT.search(line):
                self._driver_exit = int(found[1])
            yield line

    def _model(self) -> Any:
        with contextlib.suppress(AirflowFailException):  # it is absent, or damaged
            return self.retraining.run("info", self.retraining.trained)
        return None


def build(name: str, chosen: Retraining, assets: dict[str, Asset]) -> DAG:
    # Airflow allows a URI one name, so DAGs that share a root share the first one's asset.
    root = assets.setdefault(chosen.root, Asset(name=name, uri=chosen.root))
    publishing = ["--to", chosen.root, "--require-aligned", *chosen.sets, *chosen.gate]

    @task
    def align(candidate: Any) -> Any:
        if not chosen.has_a_version() or candidate["is_update"]:
            return candidate
        flags = ["--to", chosen.root, "--output", chosen.aligned, "--overwrite"]
        aligned = chosen.run("align", chosen.still(candidate), *flags)
        return {"path": chosen.aligned, "version": aligned["version"]}

    @task
    def evaluate(candidate: Any) -> Any:
        return chosen.run("evaluate", chosen.still(candidate), *chosen.sets)

    @task
    def gate(candidate: Any) -> Any:
        return chosen.run("publish", chosen.still(candidate), *publishing, "--dry-run")

    @task(outlets=[root])
    def publish(candidate: Any, *, outlet_events: Any = None) -> Any:
        verdict = chosen.run("publish", chosen.still(candidate), *publishing)
        outlet_events[root].extra = {"version": verdict["version"]}
        return verdict

    @task
    def prune() -> Any:
        return chosen.run("prune", chosen.root, *chosen.prune)

    with DAG(
        name,
        schedule=chosen.schedule,
        start_date=datetime(2026, 1, 1, tzinfo=UTC),
        catchup=False,
        max_active_runs=1,
        default_args={
            "retries": chosen.retries,
            "retry_delay": timedelta(minutes=chosen.retry_minutes),
            "execution_timeout": timedelta(hours=chosen.timeout_hours),
        },
    ) as dag:
        submit = chosen.program("spark-submit")
        options = {"name": name, "spark_binary": submit, "durable": False} | chosen.spark
        train = Train(
            task_id="train",
            retraining=chosen,
            conn_id=chosen.conn_id,
            application=chosen.job,
            **options,
        )
        candidate = align(train.output)
        evaluate(candidate) >> gate(candidate) >> publish(candidate) >> prune()
    return dag


def _dags() -> dict[str, DAG]:
    file = Path(os.environ.get("SISG_DAG_CONFIG") or Path(__file__).with_suffix(".toml"))
    dags, assets = {}, dict[str, Asset]()
    for name, table in tomllib.loads(file.read_text("utf-8-sig")).items():
        try:
            dags[f"dag_{name}"] = build(name, Retraining(**table), assets)
        except TypeError as error:
            raise ValueError(f"{file}, [{name}]: {error}") from None
    return dags


globals().update(_dags())
