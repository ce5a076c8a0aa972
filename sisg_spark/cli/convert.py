"""The commands that write a model in another format."""

import argparse
import logging
from collections.abc import Callable
from typing import Any

from sisg_spark.cli.options import add_output_flags
from sisg_spark.convert.exporter import export
from sisg_spark.convert.importer import import_model
from sisg_spark.model.quantisation import compress
from sisg_spark.storage.location import Location

log = logging.getLogger(__name__)
_COMMANDS: dict[str, tuple[Callable[..., object], str, str, str]] = {
    "export": (
        export,
        "MODEL",
        "FILE",
        "Write a model as fastText's .bin or .vec, or word2vec's .w2v.",
    ),
    "import": (
        import_model,
        "FILE",
        "MODEL",
        "Make a model from fastText's, word2vec's or MLlib's.",
    ),
    "compress": (compress, "MODEL", "MODEL", "Write a serving copy, about a quarter of the size."),
}


def add_commands(commands: Any) -> None:
    for name, (_, source, output, text) in _COMMANDS.items():
        parser = commands.add_parser(name, help=text, description=text)
        parser.add_argument("source", metavar=source)
        add_output_flags(parser, output)
        parser.set_defaults(run=_convert)


def _convert(options: argparse.Namespace) -> None:
    convert, output = _COMMANDS[options.command][0], Location.of(options.output)
    convert(Location.of(options.source), output, overwrite=options.overwrite)
    log.info(f"Wrote {output}.")
