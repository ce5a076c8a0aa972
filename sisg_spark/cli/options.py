"""Flags that several commands share."""

import argparse
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from sisg_spark.corpus.reading import Reading
from sisg_spark.errors import UsageError
from sisg_spark.evaluation.label_scores import LabelledSet
from sisg_spark.evaluation.scores import Sets
from sisg_spark.evaluation.similarity_sets import read_pairs
from sisg_spark.evaluation.word_sets import read_analogies, read_misspellings
from sisg_spark.settings import Rule, Settings, flag, read_settings_file
from sisg_spark.storage.location import Location

Run = Callable[[argparse.Namespace], None]
_LARGEST_CONFIG = 1 << 20
_METAVARS = {int: "N", float: "X"}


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
    """Add a command whose first argument is a model."""
    parser = add_command(commands, name, run, json=json)
    parser.add_argument(
        "model", metavar="MODEL", help="A model's folder, or a root (a registry folder)."
    )
    return parser


def add_output_flags(parser: argparse.ArgumentParser, kind: str) -> None:
    parser.add_argument("--output", required=True, metavar=kind)
    parser.add_argument("--overwrite", action="store_true", help="Replace the output.")


def add_set_flags(parser: argparse.ArgumentParser, encoding_flag: str = "--encoding") -> None:
    """Add the flags that name evaluation sets. `read_sets` reads what they name."""
    group = parser.add_argument_group("evaluation sets")
    files: dict[str, Any] = {"action": "extend", "nargs": "+", "default": [], "metavar": "FILE"}
    group.add_argument("--similarity", help="Sets of two words and a score.", **files)
    group.add_argument("--analogies", help="Sets of four words a line.", **files)
    group.add_argument(
        "--misspellings", help="Sets of a misspelled word and its original.", **files
    )
    group.add_argument(
        "--score-column", metavar="NAME|N", help="The score's column, from 1, where it is unclear."
    )
    group.add_argument(
        encoding_flag,
        dest="set_encoding",
        default="utf-8",
        metavar="NAME",
        help="Encoding of sets with no byte-order mark. Default: utf-8.",
    )


def add_labelled_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that name rows to score a classifier on. `read_labelled_sets` reads them."""
    group = parser.add_argument_group("labelled rows, for a classifier")
    many: dict[str, Any] = {"action": "extend", "nargs": "+", "default": []}
    formats = "CSV, JSON Lines, Parquet, ORC, or text in fastText's format."
    group.add_argument("--labelled", metavar="FILE", help=formats, **many)
    group.add_argument("--column", metavar="NAME", help="The columns of the text.", **many)
    group.add_argument("--label", metavar="NAME", help="The column of the labels.")


def read_labelled_sets(options: argparse.Namespace) -> dict[str, LabelledSet]:
    if "labelled" not in options or not options.labelled:
        return {}
    from sisg_spark.sources.local_rows import read_labelled

    encoding = getattr(options, "set_encoding", "utf-8")
    asked = Settings(
        supervised=True,
        label=options.label,
        column=options.column,
        encoding=encoding,
        tokenizer="whitespace",
    )
    return {
        name: LabelledSet.of(name, read_labelled(file, Reading.of(asked)))
        for name, file in _named(options.labelled).items()
    }


def read_sets(options: argparse.Namespace) -> Sets:
    encoding = Settings(encoding=options.set_encoding).encoding  # which refuses an unknown one
    # Among several sets, --score-column is meant only for those that are ambiguous.
    has_several = len(options.similarity) > 1
    sets = Sets(labelled=read_labelled_sets(options))
    for name, file in _named(options.similarity).items():
        pairs = read_pairs(file, encoding, options.score_column, if_unclear=has_several)
        sets.similarity[name] = pairs
    for name, file in _named(options.analogies).items():
        sets.analogies[name] = read_analogies(file, encoding)
    for name, file in _named(options.misspellings).items():
        sets.misspellings[name] = read_misspellings(file, encoding)
    return sets


def add_settings(parser: argparse.ArgumentParser, rules: Mapping[str, Rule]) -> None:
    """Add a flag for each rule. `read_values` reads the ones that were given."""
    parser.add_argument("--config", metavar="FILE.toml", help="Settings, which flags override.")
    groups = {}
    for name, rule in rules.items():
        if rule.group not in groups:
            groups[rule.group] = parser.add_argument_group(rule.group)
        # A flag that was not given must stay absent, or it would override the settings file.
        groups[rule.group].add_argument(
            flag(name), default=argparse.SUPPRESS, help=_help_of(rule), **_flag_options(rule)
        )


def read_values(options: argparse.Namespace, rules: Mapping[str, Rule]) -> dict[str, Any]:
    """Return what the settings file gives, overridden by what the flags give."""
    values = _read_config(options.config, rules) if options.config else {}
    for name, rule in rules.items():
        if name in options:
            value = _parsed(getattr(options, name), rule)
            values[name] = rule.checked(flag(name), value)
    return values


def default_of(rule: Rule) -> str | None:
    """Return a rule's default as the help shows it, or None if it shows none."""
    if isinstance(rule.default, bool):
        return "on" if rule.default else None
    if rule.default in (None, ()):
        return rule.unset
    return str(rule.default)


def _help_of(rule: Rule) -> str:
    default = default_of(rule)
    text = f"{rule.help} Default: {default}." if default else rule.help
    return text.replace("%", "%%")  # argparse treats help as a format string


def _flag_options(rule: Rule) -> dict[str, Any]:
    if rule.kind is bool:
        return {"action": argparse.BooleanOptionalAction}
    metavar = "|".join(rule.choices) or _METAVARS.get(rule.kind, "TEXT")
    if rule.kind is tuple:
        return {"metavar": metavar, "action": "extend", "nargs": "+"}
    return {"metavar": metavar}


def _named(paths: list[str]) -> dict[str, Location]:
    """Name each set by its file's name, or by its path where two files share a name."""
    files = {path: Location.of(path) for path in paths}
    name_counts = Counter(file.name for file in files.values())
    named = {}
    for path, file in files.items():
        name = file.name if name_counts[file.name] == 1 else path
        named[name] = file
    return named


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
