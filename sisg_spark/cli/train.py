"""The commands that run or ship training. Their flags derive from `Settings`."""

import argparse
import json
import shlex
import sys
from collections.abc import Mapping
from typing import Any

from sisg_spark.cli.options import (
    add_command,
    add_output_flags,
    add_set_flags,
    add_settings,
    chosen_values,
    read_sets,
)
from sisg_spark.errors import UsageError
from sisg_spark.progress import Progress
from sisg_spark.settings import RULES, Rule, Settings
from sisg_spark.storage import Location

JOB_RULES = {
    "input": Rule("job", tuple, "A file, folder or glob of text. May be given many times."),
    "output": Rule("job", str, "The folder of the model."),
    "master": Rule("job", str, "Spark's master URL.", unset="spark-submit's, or local[*]"),
}
_NOT_FOR_SWEEPS = ("warm_start", "overwrite", "finish_interrupted", "dry_run")
SWEEP_RULES = {
    **JOB_RULES,
    "output": Rule("job", str, "A folder for the models and the results. Sweeps may share one."),
    **{name: rule for name, rule in RULES.items() if name not in _NOT_FOR_SWEEPS},
}


def add_commands(commands: Any) -> None:
    train, sweep = add_command(commands, "train", _train), add_command(commands, "sweep", _sweep)
    sweep.add_argument(
        "experiment",
        choices=("models", "size", "ngrams"),
        help="The four models, the size of the corpus, or the range of n-grams.",
    )
    add_set_flags(sweep, encoding_flag="--set-encoding")
    for parser, rules in ((train, JOB_RULES | RULES), (sweep, SWEEP_RULES)):
        add_settings(parser, rules)
        parser.add_argument("--verbose", action="store_true", help="Show Spark's log.")
    add_output_flags(add_command(commands, "pack", _pack, json=False), "FOLDER")


def _train(options: argparse.Namespace) -> None:
    """Train a model on Spark."""
    inputs, output, master, settings = _job(options, JOB_RULES | RULES)
    with _session(master, settings, verbose=options.verbose) as spark:
        from sisg_spark.rounds.summary import Summary
        from sisg_spark.spark.training import run_training

        outcome = run_training(spark, inputs, output, settings)
    if options.json:
        print(json.dumps(outcome.to_json()))
    elif isinstance(outcome, Summary):
        print(outcome.text())


def _sweep(options: argparse.Namespace) -> None:
    """Repeat one of the paper's experiments on your text. The same command resumes."""
    from sisg_spark.evaluation.sweeps import Sweep

    inputs, output, master, settings = _job(options, SWEEP_RULES)
    sweep = Sweep(options.experiment, settings, read_sets(options))
    with _session(master, settings, verbose=options.verbose) as spark:
        from sisg_spark.spark.session import locate
        from sisg_spark.spark.sweeping import train_all

        folder = locate(spark, output, settings)
        models = train_all(spark, inputs, folder, sweep.trainings)
    table = sweep.write(models, folder)
    print(json.dumps(table.to_json()) if options.json else table.text())


def _pack(options: argparse.Namespace) -> None:
    """Build what spark-submit ships to executors that have nothing of ours installed."""
    from sisg_spark.packing import ARCHIVE, JOB, pack  # a packed driver lacks what this imports

    pack(folder := Location.of(options.output), overwrite=options.overwrite)
    Progress().say(f"Wrote {folder}. Submit it with this, plus --master, --input and --output:")
    python = ["spark.pyspark.python=./sisg/python", f"spark.pyspark.driver.python={sys.executable}"]
    flags = ["--archives", f"{folder / ARCHIVE}#sisg", "--conf", python[0], "--conf", python[1]]
    print(shlex.join(["spark-submit", *flags, str(folder / JOB)]))


def _job(
    options: argparse.Namespace, rules: Mapping[str, Rule]
) -> tuple[tuple[str, ...], str, str | None, Settings]:
    """Return the input, the output, the master, and the settings."""
    values = chosen_values(options, rules)
    inputs, output, master = (values.pop(name, None) for name in JOB_RULES)
    settings = Settings(**values)
    if bool(inputs) == bool(settings.table):
        raise UsageError("Name the text to train on with either --input or --table.")
    if not output and not settings.dry_run:
        raise UsageError("Name the folder for the model with --output.")
    return inputs or (), output or "model", master, settings


def _session(master: str | None, settings: Settings, *, verbose: bool) -> Any:
    try:
        from sisg_spark.spark.session import open_session
    except ModuleNotFoundError as error:
        raise UsageError(f"Training needs {error.name}. Install it with pip.") from None
    Progress().hint("Starting Spark.")
    return open_session(master, catalog=bool(settings.table), verbose=verbose)
