"""Training a sweep's models. Those on the same sample share one read, count and encoding.

FOLDER/models/NAME     each model, which a later sweep keeps if its text and settings are the same
"""

import contextlib
import logging
from dataclasses import replace
from itertools import groupby
from typing import Any

from sisg_spark.corpus.corpus import Corpus
from sisg_spark.corpus.input_stats import InputStats
from sisg_spark.corpus.reading import Reading
from sisg_spark.errors import TooLittleTextError, UsageError
from sisg_spark.executors import Executors
from sisg_spark.model.stored import StoredModel
from sisg_spark.settings import Settings, changed_since
from sisg_spark.storage.location import Location
from sisg_spark.training.driver import Read, train_model
from sisg_spark.training.objective import Objective
from sisg_spark.training.preparation import read_corpus, with_tables
from sisg_spark.training.probe import probe
from sisg_spark.training.workspace import Workspace

log = logging.getLogger(__name__)


def train_models(
    executors: Executors,
    objective: Objective[Any],
    read: Read,
    folder: Location,
    trainings: dict[str, Settings],
) -> dict[str, StoredModel]:
    """Return the models by name, without those whose sample is too small to have a vocabulary."""

    def read_all(reading: Reading, place: Location) -> InputStats:
        return read(reading, place, frozenset())

    models = {}
    largest_first = sorted(trainings, key=lambda name: -trainings[name].sample)
    for sample, group in groupby(largest_first, key=lambda name: trainings[name].sample):
        chosen = {name: trainings[name] for name in group}
        shared = next(iter(chosen.values()))  # they differ only in what follows the encoding
        workspace = Workspace(folder / "corpus", None)
        try:
            with workspace.held():
                probe(executors, [workspace.folder])
                place = workspace.folder / workspace.new_folder("corpus")
                corpus = with_tables(read_corpus(executors, read_all, place, shared), shared)
                for name, settings in chosen.items():
                    models[name] = _model(objective, corpus, folder / "models" / name, settings)
        except TooLittleTextError:
            if not models:
                raise
            log.warning(f"A sample of {sample:.2%} has no vocabulary, and is left out.")
    return models


def _model(
    objective: Objective[Any], corpus: Corpus, output: Location, settings: Settings
) -> StoredModel:
    if _is_trained(output, corpus.stats, settings):
        log.info(f"{output.name} is already trained.")
    else:
        log.info(f"Training {output.name}.")
        replacing = replace(settings, overwrite=True)
        train_model(corpus.executors, objective, corpus, output, replacing)
    return StoredModel.at(output)


def _is_trained(output: Location, text: InputStats, settings: Settings) -> bool:
    with contextlib.suppress(UsageError):
        manifest = StoredModel.checked(output).manifest
        is_same_text = manifest.corpus.get("fingerprint") == text.fingerprint
        automatic = manifest.plan.get("automatic", [])
        changed = changed_since(manifest.settings, automatic, text.applied(settings))
        return is_same_text and not changed
    return False
