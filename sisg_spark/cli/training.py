"""`sisg train`, whose flags derive from `Settings`."""

import argparse
import json
from collections.abc import Mapping
from typing import Any

from sisg_spark.errors import UsageError
from sisg_spark.settings import RULES, Rule, Settings, read_settings_file
from sisg_spark.storage import Location

JOB_RULES = {
    "input": Rule("job", tuple, "A file, folder or glob of text. May be given many times."),
    "output": Rule("job", str, "The folder of the model."),
    "master": Rule("job", str, "Spark's master URL.", unset="spark-submit's, or local[*]"),
}
_LARGEST_CONFIG = 1 << 20


def add_commands(commands: Any) -> None:
    parser = commands.add_parser("train", help="Train a model on Spark.")
    add_settings(parser, JOB_RULES | RULES)
    parser.add_argument("--json", action="store_true", help="Print the manifest, or the plan.")
    parser.add_argument("--verbose", action="store_true", help="Show Spark's log.")
    parser.set_defaults(run=_train)


def add_settings(parser: argparse.ArgumentParser, rules: Mapping[str, Rule]) -> None:
    parser.add_argument("--config", metavar="FILE.toml", help="Settings, which flags overrule.")
    groups = {rule.group: None for rule in rules.values()}
    sections = {group: parser.add_argument_group(group) for group in groups}
    for name, rule in rules.items():
        options: dict[str, Any] = {"metavar": _placeholder(rule)}
        if rule.kind is bool:
            options = {"action": argparse.BooleanOptionalAction}
        elif rule.kind is tuple:
            options |= {"action": "extend", "nargs": "+"}
        text = rule.help + (f" Default: {default}." if (default := default_of(name, rule)) else "")
        sections[rule.group].add_argument(
            flag(name),
            dest=name,
            default=argparse.SUPPRESS,
            help=text.replace("%", "%%"),
            **options,
        )


def chosen_values(options: argparse.Namespace, rules: Mapping[str, Rule]) -> dict[str, Any]:
    """Return what the settings file gives, overruled by what the flags give."""
    values = _read_config(options.config, rules) if options.config else {}
    for name, rule in rules.items():
        if name in options:
            values[name] = rule.checked(flag(name), _parsed(getattr(options, name), rule))
    return values


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def default_of(name: str, rule: Rule) -> str | None:
    value = getattr(Settings, name, None)
    if isinstance(value, bool):
        return "on" if value else None
    return rule.unset if value in (None, ()) else str(value)


def _train(options: argparse.Namespace) -> None:
    values = chosen_values(options, JOB_RULES | RULES)
    inputs, output, master = (values.pop(name, None) for name in JOB_RULES)
    settings = Settings(**values)
    if bool(inputs) == bool(settings.table):
        raise UsageError("Name the text to train on with either --input or --table.")
    if not output and not settings.dry_run:
        raise UsageError("Name the folder for the model with --output.")
    try:
        from sisg_spark.rounds.summary import Summary
        from sisg_spark.spark.session import open_session
        from sisg_spark.spark.training import run_training
    except ModuleNotFoundError as error:
        raise UsageError(f"Training needs {error.name}. Install it with pip.") from None

    with open_session(master, catalog=bool(settings.table), verbose=options.verbose) as spark:
        outcome = run_training(spark, inputs or (), output or "model", settings)
    if options.json:
        print(json.dumps(outcome.to_json()))
    elif isinstance(outcome, Summary):
        print(outcome.text())


def _read_config(path: str, rules: Mapping[str, Rule]) -> dict[str, Any]:
    file = Location.of(path)
    entry = file.stat()
    if not entry or entry.size is None:
        raise UsageError(f"The settings file {file} does not exist.")
    if entry.size > _LARGEST_CONFIG:
        raise UsageError(f"{file} is over 1 MB, too large to be a settings file.")
    return read_settings_file(path, file.read(), rules)


def _parsed(text: Any, rule: Rule) -> Any:
    """Read a number. What is none stays text, for the rule to refuse or to know as its `unset`."""
    try:
        return rule.kind(text) if rule.kind in (int, float) else text
    except ValueError:
        return text


def _placeholder(rule: Rule) -> str:
    return "|".join(rule.choices) or {int: "N", float: "X"}.get(rule.kind, "TEXT")
