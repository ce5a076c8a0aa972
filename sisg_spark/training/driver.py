"""A training run from start to end: read, count, plan, encode, train, and write."""

import os
import time
from dataclasses import dataclass, field, replace
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from sisg_spark.corpus.chunks import Reading
from sisg_spark.errors import TransientError
from sisg_spark.model.format import Manifest, now
from sisg_spark.model.stored import Stored
from sisg_spark.display.progress import Progress
from sisg_spark.training.trainer import Trainer
from sisg_spark.rounds.plan import ModelSize, Plan, Resources, check_memory, make_plan, threads_for
from sisg_spark.training.probe import Answer, probe
from sisg_spark.rounds.checkpoint import Checkpoint, Run, corpus_figures
from sisg_spark.training.summary import Summary
from sisg_spark.training.warm_start import check_compatible, check_tokenizer
from sisg_spark.rounds.workspace import Workspace
from sisg_spark.settings import Settings, changed_since, recorded
from sisg_spark.spark import reading
from sisg_spark.spark.cluster import Cluster
from sisg_spark.corpus.corpus import Corpus
from sisg_spark.spark.input import Source
from sisg_spark.spark.session import locate
from sisg_spark.storage.location import Location, unique
from sisg_spark.text.ngrams import Subwords
from sisg_spark.display.units import show_seconds


def train(
    dataframe: DataFrame, output: "str | os.PathLike[str]", settings: Settings | None = None
) -> None:
    """Train on a DataFrame's text, and write the model to the folder `output`."""
    outcome = run_training(dataframe.sparkSession, dataframe, output, settings or Settings())
    if isinstance(outcome, Summary):
        print(outcome.text())


def run_training(
    spark: SparkSession,
    source: Source | Corpus,
    output: "str | os.PathLike[str] | Location",
    settings: Settings,
) -> Manifest | Summary:
    """Train a model and return its manifest; or for a dry run, return what would be done."""
    progress, started = Progress(), time.monotonic()
    work_dir = locate(spark, settings.work_dir, settings) if settings.work_dir else None
    model = locate(spark, output, settings)
    # A dry run keeps clear of a real run's lease and checkpoint.
    target = (work_dir or model.parent) / f"{model.name}.dry-run" if settings.dry_run else model
    workspace = Workspace(target, None if settings.dry_run else work_dir, progress.warn)
    try:
        with workspace.held():
            outcome = _Attempt(Cluster(spark), settings, model, workspace, progress).run(source)
    except OSError as error:
        raise TransientError(
            f"Storage failed: {error}\nThe same command resumes from the last finished round."
        ) from error
    if not settings.dry_run:
        progress.say(f"Wrote {model} in {show_seconds(time.monotonic() - started)}.")
    return outcome


@dataclass
class _Attempt:
    """One driver's go at a run, which it starts or resumes."""

    cluster: Cluster
    settings: Settings
    output: Location
    workspace: Workspace
    progress: Progress
    answers: list[Answer] = field(default_factory=list)
    warm: Stored | None = None
    started: str = field(default_factory=now)

    def run(self, source: Source | Corpus) -> Manifest | Summary:
        earlier = self.workspace.checkpoint()
        self._check_output(earlier)
        is_finishing = earlier and self.settings.finish_interrupted
        if self.settings.warm_start and not is_finishing:
            location = locate(self.cluster.spark, self.settings.warm_start, self.settings)
            self.warm = Stored.at(location)
            check_compatible(self.warm, self.settings)
        self.answers = probe(self.cluster, [self.workspace.stage.beside, self.workspace.folder])
        if earlier and is_finishing:
            return self._resume(earlier)

        corpus = self._read(source)
        self.settings = corpus.reading.settle(self.settings)
        if self.warm:
            check_tokenizer(self.warm, self.settings)
        if earlier:
            if not (change := self._change_since(earlier.run, corpus.reading)):
                return self._resume(earlier)
            self.progress.warn(
                f"{change} since the interrupted run, so this one starts afresh. "
                "--finish-interrupted would have finished that run instead."
            )
            self._check_output(None)
        return self._start(corpus)

    def _read(self, source: Source | Corpus) -> Corpus:
        folder = self.workspace.folder / self.workspace.new_folder("corpus")
        if isinstance(source, Corpus):  # a sweep's, which several runs share
            return source.copied_to(folder)
        text = reading.read(self.cluster, source, self.settings, folder, [self.output])
        return Corpus(self.cluster, folder, text, self.settings)

    def _start(self, corpus: Corpus) -> Manifest | Summary:
        chosen = self._chosen()
        vocabulary = corpus.vocabulary(Subwords.of_settings(chosen))
        size = ModelSize.of(vocabulary, self.settings.dim)
        plan = make_plan(self.settings, size, vocabulary.words.tokens, self._resources())
        summary = self._summary(corpus_figures(corpus.reading, vocabulary), size, plan)
        if self.settings.dry_run:
            return summary
        self.progress.say(summary.text())
        text, folder = replace(corpus.reading, chunks=[]), corpus.folder.name
        run = Run(unique(), self.started, chosen, text, vocabulary, plan, *corpus.streams, folder)
        trainer = Trainer(self.cluster, self.workspace, self.progress, summary.threads)
        return trainer.finish(trainer.train(trainer.start(run, self.warm)))

    def _resume(self, checkpoint: Checkpoint) -> Manifest:
        run, done = checkpoint.run, len(checkpoint.rounds)
        summary = self._summary(run.corpus_figures(), run.size, run.plan)
        self.progress.say(
            f"{summary.text()}\nResuming after round {done} of {len(run.plan.rounds)}."
        )
        trainer = Trainer(self.cluster, self.workspace, self.progress, summary.threads)
        return trainer.finish(trainer.train(checkpoint))

    def _chosen(self) -> dict[str, Any]:
        return recorded(self.settings) | {"warm_start": self.warm and self.warm.manifest.version}

    def _check_output(self, earlier: Checkpoint | None) -> None:
        # A driver may die between installing its model and clearing its checkpoint.
        installed = earlier and self.workspace.stage.installed()
        is_ours = bool(earlier and installed and installed.run == earlier.run.name)
        self.workspace.stage.check_output(overwrite=self.settings.overwrite or is_ours)

    def _change_since(self, run: Run, text: Reading) -> str | None:
        if changed := changed_since(run.chosen, self._chosen()):
            return f"The settings have changed ({', '.join(changed)})"
        if (text.checksum, text.tokens) != (run.reading.checksum, run.reading.tokens):
            return "The input has changed"
        return None

    def _resources(self) -> Resources:
        return self.cluster.resources(self.answers)

    def _summary(self, figures: dict[str, Any], size: ModelSize, plan: Plan) -> Summary:
        resources = self._resources()
        threads = threads_for(plan.workers, self.settings, resources)
        check_memory(size, plan.workers, threads, resources)
        return Summary(figures, size, plan, threads, resources, not self.settings.workers)
