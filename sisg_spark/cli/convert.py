"""The commands that write a model in another format."""

import argparse
import logging
from typing import Any

from sisg_spark.classifiers.served import ServedClassifier
from sisg_spark.cli.options import (
    add_command,
    add_labelled_flags,
    add_output_flags,
    read_labelled_sets,
)
from sisg_spark.convert.exporter import export
from sisg_spark.convert.importer import import_model
from sisg_spark.display.tables import TextTable
from sisg_spark.display.units import show_bytes
from sisg_spark.evaluation.label_scores import score_labels
from sisg_spark.evaluation.scores import Sets
from sisg_spark.model.quantisation import compress
from sisg_spark.model.stored import StoredModel
from sisg_spark.storage.location import Location

log = logging.getLogger(__name__)


def add_commands(commands: Any) -> None:
    exporting = add_command(commands, "export", _export, json=False)
    exporting.add_argument("source", metavar="MODEL")
    add_output_flags(exporting, "FILE")

    importing = add_command(commands, "import", _import, json=False)
    importing.add_argument("source", metavar="FILE")
    add_output_flags(importing, "MODEL")

    compressing = add_command(commands, "compress", _compress, json=False)
    compressing.add_argument("source", metavar="MODEL")
    add_output_flags(compressing, "MODEL")
    add_labelled_flags(compressing)


def _export(options: argparse.Namespace) -> None:
    """Write a model as fastText's .bin or .vec, or word2vec's .w2v."""
    output = Location.of(options.output)
    export(Location.of(options.source), output, overwrite=options.overwrite)
    log.info(f"Wrote {output}.")


def _import(options: argparse.Namespace) -> None:
    """Make a model from fastText's, word2vec's or MLlib's."""
    output = Location.of(options.output)
    import_model(Location.of(options.source), output, overwrite=options.overwrite)
    log.info(f"Wrote {output}.")


def _compress(options: argparse.Namespace) -> None:
    """Write a serving copy, a quarter of the size or less."""
    source, output = Location.of(options.source), Location.of(options.output)
    sets = Sets(labelled=read_labelled_sets(options))
    whole = StoredModel.at(source)
    sets.check_suit(source, is_classifier=bool(whole.manifest.classifier))
    compress(source, output, overwrite=options.overwrite)
    log.info(f"Wrote {output}.")
    if not whole.manifest.classifier:
        return

    models = [whole, StoredModel.at(output)]
    sizes = [sum(file.size for file in model.manifest.files) for model in models]
    rows: list[tuple[Any, ...]] = [("size", *map(show_bytes, sizes))]
    for name, labelled in sets.labelled.items():
        scores = [score_labels(ServedClassifier.of(model), labelled) for model in models]
        rows.append((f"{name} precision at 1 %", *(each.precision_at_1 for each in scores)))
        rows.append((f"{name} mean F1 %", *(each.macro_f1 for each in scores)))
    print(TextTable(("", "whole", "compressed"), rows).text())
    if not sets.labelled:
        log.info("With --labelled rows, this also measures what the small copy loses.")
