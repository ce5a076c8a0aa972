"""A training run from start to end: read, count, plan, encode, train, and write."""

import os
import time
from dataclasses import dataclass, field, replace
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from sisg_spark.corpus.chunks import Reading
from sisg_spark.errors import TransientError
from sisg_spark.model.format import Manifest
from sisg_spark.progress import Progress
from sisg_spark.rounds.loop import Trainer
from sisg_spark.rounds.plan import ModelSize, Plan, Resources, check_memory, make_plan, threads_for
from sisg_spark.rounds.probe import Answer, probe
from sisg_spark.rounds.run import Checkpoint, Run, corpus_figures
from sisg_spark.rounds.summary import Summary
from sisg_spark.rounds.workspace import Workspace
from sisg_spark.settings import MODEL, WORKERS, Settings
from sisg_spark.spark import corpus, reading
from sisg_spark.spark.cluster import Cluster
from sisg_spark.spark.reading import Source
from sisg_spark.spark.session import locate
from sisg_spark.storage import Location, unique
from sisg_spark.units import show_seconds


def train(
    dataframe: DataFrame, output: "str | os.PathLike[str]", settings: Settings | None = None
) -> None:
    """Train on a DataFrame's text, and write the model to the folder `output`."""
    outcome = run_training(dataframe.sparkSession, dataframe, output, settings or Settings())
    if isinstance(outcome, Summary):
        print(outcome.text())


def run_training(
    spark: SparkSession, source: Source, output: "str | os.PathLike[str]", settings: Settings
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

    def run(self, source: Source) -> Manifest | Summary:
        earlier = self.workspace.checkpoint()
        self._check_output(earlier)
        self.answers = probe(self.cluster, [self.workspace.stage.beside, self.workspace.folder])
        if earlier and self.settings.finish_encoded:
            return self._resume(earlier)

        folder = self.workspace.folder / self.workspace.new_folder("corpus")
        text = reading.read(self.cluster, source, self.settings, folder, [self.output])
        if text.ready_made_tokens:
            self.settings = replace(self.settings, tokenizer="whitespace", spell_digits=False)
        if earlier:
            if not (change := self._change_since(earlier.run, text)):
                return self._resume(earlier)
            self.progress.warn(
                f"{change} since the interrupted run, so this one starts afresh. "
                "--finish-encoded would have finished that run instead."
            )
            self._check_output(None)
        return self._start(folder, text)

    def _start(self, folder: Location, text: Reading) -> Manifest | Summary:
        vocabulary = corpus.count(self.cluster, folder, text, self.settings)
        size = ModelSize.of(vocabulary, self.settings.dim)
        plan = make_plan(self.settings, size, vocabulary.words.tokens, self._resources())
        summary = self._summary(corpus_figures(text, vocabulary), size, plan)
        if self.settings.dry_run:
            return summary
        self.progress.say(summary.text())
        streams = corpus.encode(self.cluster, folder, text, vocabulary, self.settings.seed)
        text = replace(text, chunks=[])
        run = Run(unique(), self._chosen(), text, vocabulary, plan, *streams, folder.name)
        trainer = Trainer(self.cluster, self.workspace, self.progress, summary.threads)
        return trainer.finish(trainer.train(trainer.start(run)))

    def _resume(self, checkpoint: Checkpoint) -> Manifest:
        run, done = checkpoint.run, len(checkpoint.rounds)
        summary = self._summary(run.corpus_figures(), run.size, run.plan)
        self.progress.say(
            f"{summary.text()}\nResuming after round {done} of {len(run.plan.rounds)}."
        )
        trainer = Trainer(self.cluster, self.workspace, self.progress, summary.threads)
        return trainer.finish(trainer.train(checkpoint))

    def _chosen(self) -> dict[str, Any]:
        """Return the settings that a resumed run must share. Its threads may differ."""
        return {k: v for k, v in self.settings.values(MODEL, WORKERS).items() if k != "threads"}

    def _check_output(self, earlier: Checkpoint | None) -> None:
        # A driver may die between installing its model and clearing its checkpoint.
        installed = earlier and self.workspace.stage.installed()
        is_ours = bool(earlier and installed and installed.run == earlier.run.name)
        self.workspace.stage.check_output(overwrite=self.settings.overwrite or is_ours)

    def _change_since(self, run: Run, text: Reading) -> str | None:
        changed = [name for name, value in self._chosen().items() if run.chosen.get(name) != value]
        if changed:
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
