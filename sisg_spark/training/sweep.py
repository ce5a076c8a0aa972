"""Training a sweep's models. Those on the same sample share one reading, count and encoding.

FOLDER/models/NAME     each model, which a later sweep keeps if its text and settings are the same
"""

import contextlib
from dataclasses import replace
from itertools import groupby

from pyspark.sql import SparkSession

from sisg_spark.corpus.chunks import Reading
from sisg_spark.errors import TooLittleTextError, UsageError
from sisg_spark.model.stored import Stored
from sisg_spark.progress import Progress
from sisg_spark.rounds.probe import probe
from sisg_spark.rounds.workspace import Workspace
from sisg_spark.settings import Settings, changed_since, recorded
from sisg_spark.spark import reading
from sisg_spark.spark.cluster import Cluster
from sisg_spark.spark.corpus import Corpus
from sisg_spark.spark.reading import Source
from sisg_spark.spark.training import run_training
from sisg_spark.storage import Location


def train_all(
    spark: SparkSession, source: Source, folder: Location, trainings: dict[str, Settings]
) -> dict[str, Stored]:
    """Return the models by name, without those whose sample is too small to have a vocabulary."""
    cluster, progress, models = Cluster(spark), Progress(), {}
    largest_first = sorted(trainings, key=lambda name: -trainings[name].sample)
    for sample, group in groupby(largest_first, key=lambda name: trainings[name].sample):
        chosen = {name: trainings[name] for name in group}
        shared = next(iter(chosen.values()))  # they differ only in what follows the encoding
        workspace = Workspace(folder / "corpus", None, progress.warn)
        try:
            with workspace.held():
                probe(cluster, [workspace.folder])
                place = workspace.folder / workspace.new_folder("corpus")
                text = reading.read(cluster, source, shared, place, [folder])
                corpus = Corpus(cluster, place, text, shared)
                for name, settings in chosen.items():
                    models[name] = _model(corpus, folder / "models" / name, settings, progress)
        except TooLittleTextError:
            if not models:
                raise
            progress.warn(f"A sample of {sample:.2%} has no vocabulary, and is left out.")
    return models


def _model(corpus: Corpus, output: Location, settings: Settings, progress: Progress) -> Stored:
    if _is_trained(output, corpus.reading, settings):
        progress.say(f"{output.name} is already trained.")
    else:
        progress.say(f"Training {output.name}.")
        run_training(corpus.cluster.spark, corpus, output, replace(settings, overwrite=True))
    return Stored.at(output)


def _is_trained(output: Location, text: Reading, settings: Settings) -> bool:
    with contextlib.suppress(UsageError):
        manifest = Stored.checked(output).manifest
        is_same_text = manifest.corpus.get("fingerprint") == text.fingerprint
        return is_same_text and not changed_since(
            manifest.settings, recorded(text.settle(settings))
        )
    return False
