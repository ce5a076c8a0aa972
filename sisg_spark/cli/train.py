"""The commands that train. Their flags derive from `Settings`."""

import argparse
import json
import logging
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from sisg_spark.cli.options import add_command, add_set_flags, add_settings, read_sets, read_values
from sisg_spark.errors import UsageError
from sisg_spark.settings import CLASSIFIER, RULES, Rule, Settings

log = logging.getLogger(__name__)
JOB_RULES = {
    "input": Rule("job", tuple, "A file, folder or glob of text. May be given many times."),
    "output": Rule("job", str, "The folder of the model."),
    "master": Rule(
        "job", str, "Spark's master URL, or sc:// for Connect.", unset="spark-submit's, or local[*]"
    ),
}
_NOT_FOR_SWEEPS = ("warm_start", "update", "overwrite", "finish_interrupted", "dry_run")
SWEEP_RULES = {
    **JOB_RULES,
    "output": Rule("job", str, "A folder for the models and the results. Sweeps may share one."),
    **{
        name: rule
        for name, rule in RULES.items()
        if name not in _NOT_FOR_SWEEPS and rule.group != CLASSIFIER
    },
}
_OPENING = """\
example: sisg train --input corpus.txt --output model --dim 100
  --input   the text: a file, a folder or a glob
  --output  the folder of the model
  --column  the column that has the text, in a table
  --label   the column that has the labels, to train a classifier and not word vectors
  --dim     the length of a vector; 100 is three times as quick as the default
  --epochs  passes over the text: 1 for billions of words, 10 for a few million
"""


def add_commands(commands: Any) -> None:
    train, sweep = add_command(commands, "train", _train), add_command(commands, "sweep", _sweep)
    text = "The four models, the size of the corpus, or the range of n-grams."
    sweep.add_argument("experiment", choices=("models", "size", "ngrams"), help=text)
    add_set_flags(sweep, encoding_flag="--set-encoding")
    for parser, rules in ((train, JOB_RULES | RULES), (sweep, SWEEP_RULES)):
        add_settings(parser, rules)
        parser.add_argument("--verbose", action="store_true", help="Show Spark's log.")
    whole = train.format_help
    train.format_help = lambda: _OPENING + whole()  # type: ignore[method-assign]


def _train(options: argparse.Namespace) -> None:
    """Train a model on Spark."""
    inputs, output, master, settings = _job(options, JOB_RULES | RULES)
    started = time.time()
    from sisg_spark.cli.early_checks import check_early

    def warm_up() -> None:
        from sisg_spark.embeddings.warm_up import start_compiling

        start_compiling(settings)

    check = partial(check_early, inputs, output, settings)
    with _session(master, settings, check, warm_up, verbose=options.verbose) as spark:
        from sisg_spark.runs import run_training
        from sisg_spark.spark.session import submitted_at
        from sisg_spark.training.summary import Summary

        outcome = run_training(
            spark, inputs, output, settings, started=submitted_at(spark) or started
        )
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
        from sisg_spark.runs import run_sweep
        from sisg_spark.spark.session import locate

        folder = locate(spark, output)
        sweep.check_output(folder)
        models = run_sweep(spark, inputs, folder, sweep.trainings)
    table = sweep.write(models, folder)
    print(json.dumps(table.to_json()) if options.json else table.text())


def _job(
    options: argparse.Namespace, rules: Mapping[str, Rule]
) -> tuple[tuple[str, ...], str, str | None, Settings]:
    """Return the input, the output, the master, and the settings."""
    values = read_values(options, rules)
    inputs, output, master = (values.pop(name, None) for name in JOB_RULES)
    settings = Settings(**values)
    if bool(inputs) == bool(settings.table):
        raise UsageError("Name the text to train on with either --input or --table.")
    if not output and not settings.dry_run:
        raise UsageError("Name the folder for the model with --output.")
    return inputs or (), output or "model", master, settings


def _session(
    master: str | None,
    settings: Settings,
    check: Callable[[str], None] | None = None,
    if_local: Callable[[], None] | None = None,
    *,
    verbose: bool,
) -> Any:
    from sisg_spark.spark.session import open_session

    log.debug("Starting Spark.")
    return open_session(
        master, catalog=bool(settings.table), verbose=verbose, check=check, if_local=if_local
    )
