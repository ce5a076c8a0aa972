"""Parsing the command line, and turning failures into messages and exit codes."""

import argparse
import codecs
import io
import os
import signal
import sys
import traceback
from collections.abc import Sequence
from importlib import metadata
from typing import Any, NoReturn

from sisg_spark.cli import convert, evaluate, fasttext_flags, pack, query, release, train
from sisg_spark.display.console import console_log
from sisg_spark.errors import SisgError, TransientError, UsageError, is_final
from sisg_spark.settings import suggestion


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)  # a new flag must not break an old command

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message[0].upper()}{message[1:]}. See {self.prog} --help.")


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        arguments = sys.argv[1:]
    if isinstance(sys.stdout, io.TextIOWrapper):  # words must print under any locale
        is_ascii = codecs.lookup(sys.stdout.encoding).name == "ascii"
        sys.stdout.reconfigure(encoding="utf-8" if is_ascii else None, errors="backslashreplace")
    try:
        options = _parse(arguments)
        with console_log(always=True):
            options.run(options)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `sisg nearest ... | head -1`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except (SisgError, OSError) as error:
        if "--verbose" in arguments:
            traceback.print_exc()
        print(f"Error: {error}", file=sys.stderr)
        return _exit_code(error)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 128 + signal.SIGINT
    return 0


def _exit_code(error: SisgError | OSError) -> int:
    if isinstance(error, SisgError):
        return error.exit_code
    is_mistake = is_final(error) or isinstance(error, FileNotFoundError)
    return (UsageError if is_mistake else TransientError).exit_code


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(prog="sisg", description="Train subword word vectors on Spark, and use them.")
    parser.add_argument("--version", action="version", version=_version())
    commands = parser.add_subparsers(required=True, dest="command", metavar="COMMAND")
    for group in (train, pack, query, evaluate, release, convert):
        group.add_commands(commands)
    if arguments and arguments[0] == "train":
        arguments = ["train", *fasttext_flags.translate(arguments[1:])]
    options, unknown = parser.parse_known_args(arguments)
    if unknown:
        command = commands.choices[options.command]
        name = unknown[0].partition("=")[0]
        hint = suggestion(name, command._option_string_actions) or f" See {command.prog} --help."
        raise UsageError(f"Unknown {'setting' if name[:1] == '-' else 'argument'} {name}.{hint}")
    return options


def _version() -> str:
    try:
        return metadata.version("sisg-spark")
    except metadata.PackageNotFoundError:  # shipped to a cluster as a plain zip
        return "unknown"
