"""Run in Airflow's environment: run the DAG once, and print what became of it."""

import json
import sys
from datetime import UTC, datetime
from runpy import run_path

from airflow.models.asset import AssetEvent
from airflow.utils.session import create_session

dag_file, name, kind = sys.argv[1:]
dag = run_path(dag_file)[f"dag_{name}"]
run = dag.test(logical_date=datetime.now(UTC) if kind == "scheduled" else None)
with create_session() as session:
    events = [event.extra for event in session.query(AssetEvent).order_by(AssetEvent.id)]
tasks = {task.task_id: [task.state, task.try_number] for task in run.get_task_instances()}
print("RESULT", json.dumps({"state": run.state, "tasks": tasks, "events": events}))
