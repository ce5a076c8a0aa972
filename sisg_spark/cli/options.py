"""Flags that several commands share."""

import argparse
from collections.abc import Callable, Mapping
from typing import Any

from sisg_spark.errors import UsageError
from sisg_spark.evaluation.scores import Sets
from sisg_spark.evaluation.similarity_sets import read_pairs
from sisg_spark.evaluation.word_sets import read_analogies, read_misspellings
from sisg_spark.settings import Rule, Settings, flag, read_settings_file
from sisg_spark.storage.location import Location

Run = Callable[[argparse.Namespace], None]
_LARGEST_CONFIG = 1 << 20


def add_command(
    commands: Any, name: str, run: Run, *, json: bool = True
) -> argparse.ArgumentParser:
    """Add a command whose help is the docstring of `run`."""
    parser: argparse.ArgumentParser = commands.add_parser(
        name, help=run.__doc__, description=run.__doc__
    )
    if json:
        parser.add_argument("--json", action="store_true", help="Print JSON.")
    parser.set_defaults(run=run)
    return parser


def add_model_command(
    commands: Any, name: str, run: Run, *, json: bool = True
) -> argparse.ArgumentParser:
    parser = add_command(commands, name, run, json=json)
    parser.add_argument("model", metavar="MODEL", help="A model's folder, or a root.")
    return parser


def add_output_flags(parser: argparse.ArgumentParser, kind: str) -> None:
    parser.add_argument("--output", required=True, metavar=kind)
    parser.add_argument("--overwrite", action="store_true", help="Replace the output.")


def add_set_flags(parser: argparse.ArgumentParser, encoding_flag: str = "--encoding") -> None:
    add = parser.add_argument_group("evaluation sets").add_argument
    files: dict[str, Any] = {"action": "extend", "nargs": "+", "default": [], "metavar": "FILE"}
    add("--similarity", help="Sets of two words and a score.", **files)
    add("--analogies", help="Sets of four words a line.", **files)
    add("--misspellings", help="Sets of a misspelled word and its original.", **files)
    add("--score-column", metavar="NAME|N", help="The score's column, from 1, where it is unclear.")
    text = "Encoding of sets with no byte-order mark. Default: utf-8."
    add(encoding_flag, dest="set_encoding", default="utf-8", metavar="NAME", help=text)


def read_sets(options: argparse.Namespace) -> Sets:
    encoding, column = Settings(encoding=options.set_encoding).encoding, options.score_column
    several, named = len(options.similarity) > 1, _named(options.similarity)
    return Sets(
        {n: read_pairs(f, encoding, column, if_unclear=several) for n, f in named.items()},
        {n: read_analogies(f, encoding) for n, f in _named(options.analogies).items()},
        {n: read_misspellings(f, encoding) for n, f in _named(options.misspellings).items()},
    )


def add_settings(parser: argparse.ArgumentParser, rules: Mapping[str, Rule]) -> None:
    parser.add_argument("--config", metavar="FILE.toml", help="Settings, which flags override.")
    groups = {rule.group: None for rule in rules.values()}
    sections = {group: parser.add_argument_group(group) for group in groups}
    for name, rule in rules.items():
        metavar = "|".join(rule.choices) or {int: "N", float: "X"}.get(rule.kind, "TEXT")
        options: dict[str, Any] = {"metavar": metavar}
        if rule.kind is bool:
            options = {"action": argparse.BooleanOptionalAction}
        elif rule.kind is tuple:
            options |= {"action": "extend", "nargs": "+"}
        text = rule.help + (f" Default: {default}." if (default := default_of(rule)) else "")
        options["help"] = text.replace("%", "%%")
        sections[rule.group].add_argument(flag(name), default=argparse.SUPPRESS, **options)


def read_values(options: argparse.Namespace, rules: Mapping[str, Rule]) -> dict[str, Any]:
    """Return what the settings file gives, overridden by what the flags give."""
    values = _read_config(options.config, rules) if options.config else {}
    for name, rule in rules.items():
        if name in options:
            values[name] = rule.checked(flag(name), _parsed(getattr(options, name), rule))
    return values


def default_of(rule: Rule) -> str | None:
    if isinstance(rule.default, bool):
        return "on" if rule.default else None
    return rule.unset if rule.default in (None, ()) else str(rule.default)


def _named(paths: list[str]) -> dict[str, Location]:
    """Name each set by its file's name, or by its path where two share a name."""
    files = {path: Location.of(path) for path in paths}
    names = [file.name for file in files.values()]
    return {(f.name if names.count(f.name) == 1 else path): f for path, f in files.items()}


def _read_config(path: str, rules: Mapping[str, Rule]) -> dict[str, Any]:
    file = Location.of(path)
    entry = file.stat()
    if not entry or entry.size is None:
        raise UsageError(f"The settings file {file} does not exist.")
    if entry.size > _LARGEST_CONFIG:
        raise UsageError(f"{file} is over 1 MB, too large to be a settings file.")
    return read_settings_file(path, file.read(), rules)


def _parsed(text: Any, rule: Rule) -> Any:
    """Parse a number. Anything else stays text, which the rule refuses or takes as `unset`."""
    try:
        return rule.kind(text) if rule.kind in (int, float) else text
    except ValueError:
        return text
