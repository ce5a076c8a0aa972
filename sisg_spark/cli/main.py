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
from sisg_spark.installing import SPARK_LIBRARIES, require
from sisg_spark.settings import suggestion

# What a command needs beyond NumPy, pyarrow and filelock, which are all that look-up installs.
_LIBRARIES = {
    "train": SPARK_LIBRARIES,
    "sweep": SPARK_LIBRARIES,
    "pack": ("packaging", "numba", "pandas", "obstore", "botocore", "hdfs_native", "icu4py"),
    "report": ("numba", "jinja2"),
    "publish": ("numba",),
    "predict": ("numba",),
    "drift": ("numba",),
}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        # If flags could be abbreviated, a new flag could make an old command line ambiguous.
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        sentence = message[0].upper() + message[1:]
        raise UsageError(f"{sentence}. See {self.prog} --help.")


def main(arguments: Sequence[str] | None = None) -> int:
    if arguments is None:
        arguments = sys.argv[1:]
    _allow_any_character_in_output()
    try:
        options = _parse(arguments)
        require(f"sisg {options.command}", *_LIBRARIES.get(options.command, ()))
        with console_log(always=True):
            options.run(options)
        sys.stdout.flush()
    except BrokenPipeError:
        # The reader has gone, as in `sisg nearest ... | head -1`. Python flushes again at exit,
        # so the output is pointed at nothing.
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


def _allow_any_character_in_output() -> None:
    """Words must print under any locale, and a container's is often plain ASCII."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        is_ascii = codecs.lookup(sys.stdout.encoding).name == "ascii"
        sys.stdout.reconfigure(encoding="utf-8" if is_ascii else None, errors="backslashreplace")


def _exit_code(error: SisgError | OSError) -> int:
    if isinstance(error, SisgError):
        return error.exit_code
    if is_final(error) or isinstance(error, FileNotFoundError):
        return UsageError.exit_code
    return TransientError.exit_code


def _parse(arguments: Sequence[str]) -> argparse.Namespace:
    parser = _Parser(
        prog="sisg", description="Train word vectors and classifiers on Spark, and use them."
    )
    parser.add_argument("--version", action="version", version=_version())
    commands = parser.add_subparsers(required=True, dest="command", metavar="COMMAND")
    for group in (train, pack, query, evaluate, release, convert):
        group.add_commands(commands)
    if arguments and arguments[0] == "train":
        arguments = ["train", *fasttext_flags.translate(arguments[1:])]
    options, unknown = parser.parse_known_args(arguments)
    if unknown:
        raise _unknown_argument(unknown[0], commands.choices[options.command])
    return options


def _unknown_argument(argument: str, command: argparse.ArgumentParser) -> UsageError:
    name = argument.partition("=")[0]
    kind = "setting" if name.startswith("-") else "argument"
    hint = suggestion(name, command._option_string_actions) or f" See {command.prog} --help."
    return UsageError(f"Unknown {kind} {name}.{hint}")


def _version() -> str:
    try:
        return metadata.version("sisg-spark")
    except metadata.PackageNotFoundError:  # the package was shipped to a cluster as a plain zip
        return "unknown"
