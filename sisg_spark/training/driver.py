"""A training run from start to end: read, count, resolve, encode, train, and write."""

import contextlib
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from sisg_spark.corpus.corpus import Corpus
from sisg_spark.corpus.input_stats import InputStats
from sisg_spark.corpus.reading import Reading
from sisg_spark.display.units import counted, show_seconds
from sisg_spark.errors import TooLittleTextError, TransientError, UsageError, is_final
from sisg_spark.executors import Executors, Host
from sisg_spark.model.format import Manifest, now
from sisg_spark.model.stored import StoredModel
from sisg_spark.settings import Settings, changed_since
from sisg_spark.storage.location import Location, unique
from sisg_spark.training.checkpoint import Provenance, Run, corpus_figures
from sisg_spark.training.checkpoint_file import PlainCheckpoint, Saved
from sisg_spark.training.jobs import Jobs
from sisg_spark.training.objective import Objective, Resolution, Start
from sisg_spark.training.planner import check_memory, merge_slots, threads_for
from sisg_spark.training.preparation import read_corpus, with_tables
from sisg_spark.training.probe import probe
from sisg_spark.training.provenance import is_nothing_new, provenance_of, write_unchanged
from sisg_spark.training.round_loop import RoundLoop
from sisg_spark.training.summary import Summary
from sisg_spark.training.workspace import Workspace

log = logging.getLogger(__name__)
# Tokenises the input into a folder, without the files whose digests are given.
Read = Callable[[Reading, Location, frozenset[str]], InputStats]


def train_model(
    executors: Executors,
    objective: Objective[Any],
    source: Read | Corpus,
    output: Location,
    settings: Settings,
    *,
    started: float | None = None,
) -> Manifest | Summary:
    """Train a model and return its manifest; or for a dry run, return what would be done.

    `started` is the time since which the user has waited.
    """
    started = started or time.time()
    workspace = _workspace(executors, output, settings)
    try:
        with workspace.held():
            outcome = _Driver(executors, objective, settings, workspace).run(source)
    except OSError as error:
        if is_final(error):
            raise UsageError(str(error)) from error
        raise TransientError(
            f"Storage failed: {error}\nThe same command resumes from the last finished round."
        ) from error
    if not settings.dry_run:
        log.info(f"Wrote {output} in {show_seconds(time.time() - started)}.")
    return outcome


def _workspace(executors: Executors, output: Location, settings: Settings) -> Workspace:
    work_dir = executors.locate(settings.work_dir) if settings.work_dir else None
    if settings.dry_run:  # which must not touch a real run's lease and checkpoint
        return Workspace((work_dir or output.parent) / f"{output.name}.dry-run", None)
    return Workspace(output, work_dir)


@dataclass
class _Driver:
    """Starts a run, or resumes it."""

    executors: Executors
    objective: Objective[Any]
    settings: Settings  # as the user gave them
    workspace: Workspace
    hosts: list[Host] = field(default_factory=list)
    started: str = field(default_factory=now)

    def run(self, source: Read | Corpus) -> Manifest | Summary:
        interrupted = self._interrupted_run()
        if interrupted and bool(interrupted.run.stats.labels) != self.settings.is_classifier:
            log.warning("The interrupted run was for another kind of model. Starting over.")
            self._check_output(None)
            interrupted = None
        if interrupted and self.settings.finish_interrupted:
            return self._resume(interrupted, self._model_that_began(interrupted.run))

        path = self.settings.update or self.settings.warm_start
        model = StoredModel.at(self.executors.locate(path)) if path else None
        start: Start = self.objective.start(self.settings, model)
        rules_version = start.rules_version
        if interrupted and interrupted.run.tokenizer.name == "words":
            rules_version = interrupted.run.tokenizer.version  # or its text would seem changed
        corpus = self._read(source, start, rules_version, model)
        provenance = provenance_of(start.learnt, corpus.stats, start.settings.as_of)
        if model and is_nothing_new(start.learnt, corpus.stats):
            return self._keep(model, provenance)

        settings = corpus.stats.applied(start.settings)
        if interrupted:
            change = _change_since(interrupted.run, settings, corpus.stats)
            if not change:
                return self._resume(replace(interrupted, provenance=provenance), model)
            log.warning(
                f"{change} since the interrupted run, so this one starts over. "
                "--finish-interrupted would have finished that run instead."
            )
            self._check_output(None)
            if rules_version != start.rules_version:  # the text must be read again
                self.workspace.discard()
                return self.run(source)
        if not isinstance(source, Corpus):
            corpus = with_tables(corpus, settings, model)
        return self._begin(settings, start, corpus, provenance, model)

    def _interrupted_run(self) -> Saved | None:
        """Check the output and the executors, and return a checkpoint whose files are whole."""
        saved = self.workspace.checkpoint()
        self._check_output(saved)
        self.hosts = probe(self.executors, [self.workspace.staging.beside, self.workspace.folder])
        if saved and not self.workspace.is_complete(saved, self.executors):
            self._check_output(None)
            return None
        return saved

    def _check_output(self, interrupted: Saved | None) -> None:
        # A driver may die between installing its model and clearing its checkpoint.
        installed = interrupted and self.workspace.staging.installed()
        is_ours = bool(interrupted and installed and installed.run == interrupted.run.name)
        self.workspace.staging.check_output(overwrite=self.settings.overwrite or is_ours)

    def _model_that_began(self, run: Run) -> StoredModel | None:
        """Return the model from which an interrupted run started, if that is still there."""
        path = run.starts_from or self.settings.update or self.settings.warm_start
        version = run.settings.get("update") or run.settings["warm_start"]
        with contextlib.suppress(UsageError):
            if path and version:
                return StoredModel.at(self.executors.locate(path), version)
        return None

    def _read(
        self, source: Read | Corpus, start: Start, rules_version: int, model: StoredModel | None
    ) -> Corpus:
        folder = self.workspace.folder / self.workspace.new_folder("corpus")
        if isinstance(source, Corpus):  # a sweep's, which several runs share
            return source.copied_to(folder)

        def read(reading: Reading, folder: Location) -> InputStats:
            return source(reading, folder, start.learnt)

        corpus = read_corpus(self.executors, read, folder, start.settings, rules_version, model)
        if corpus.stats.learnt_files:
            files = counted(corpus.stats.learnt_files, "file")
            log.info(f"Leaving out {files} that the model has learnt already.")
        return replace(corpus, known=start.known_words(self.executors, folder))

    def _keep(self, model: StoredModel, provenance: Provenance) -> Manifest:
        log.info(f"{model.location} has learnt all of this text already, so it stays as it is.")
        if self.settings.dry_run:
            return model.manifest
        manifest = write_unchanged(model, self.workspace.staging, provenance)
        self.workspace.discard()
        return manifest

    def _begin(
        self,
        settings: Settings,
        start: Start,
        corpus: Corpus,
        provenance: Provenance,
        model: StoredModel | None,
    ) -> Manifest | Summary:
        resources = self.executors.resources(self.hosts)
        resolution = self.objective.resolve(settings, start, corpus, resources)
        figures = corpus_figures(corpus.stats, resolution.vocabulary)
        summary = replace(self._summary(resolution, corpus.stats, figures), note=resolution.note)
        if not settings.dry_run:
            log.info(summary.text())
        if settings.dry_run:
            # A log outlives the job, so a sentence is shown only to one who asked to look.
            return replace(summary, first_sentence="".join(corpus.stats.first_sentence))

        training, held_out = corpus.streams
        if not training.size:
            raise TooLittleTextError("Only held-out sentences have known words. Lower --min-count.")
        corpus.delete_chunks()
        run = Run(
            name=unique(),
            started=self.started,
            settings=resolution.settings,
            automatic=resolution.automatic,
            tokenizer=corpus.tokenizer,
            stats=corpus.stats.totals,
            vocabulary=resolution.vocabulary,
            plan=resolution.plan,
            training=training,
            held_out=held_out,
            corpus_folder=corpus.folder.name,
            starts_from=str(model.location) if model else None,
            base=resolution.base,
            token_tables=corpus.tables,
        )
        loop = self._loop(run, summary, model)
        checkpoint = loop.train(loop.start(run, provenance))
        return loop.finish(checkpoint, [model.location] if model else [])

    def _resume(self, saved: Saved, model: StoredModel | None) -> Manifest:
        run = saved.run
        summary = self._summary(run, run.stats, run.corpus_figures())
        resuming = f"Resuming after round {len(saved.rounds)} of {len(run.plan.rounds)}."
        log.info(f"{summary.text()}\n{resuming}")
        loop = self._loop(run, summary, model)
        if isinstance(saved, PlainCheckpoint):
            rows = saved.row_sources(self.workspace.folder)
            saved = loop.start(run, saved.provenance, rows, saved.rounds)
        return loop.finish(loop.train(saved), [model.location] if model else [])

    def _summary(
        self, chosen: Resolution | Run, stats: InputStats, figures: dict[str, Any]
    ) -> Summary:
        """Fit the plan to this cluster, or refuse it."""
        resources = self.executors.resources(self.hosts)
        threads = threads_for(chosen.plan.workers, self.settings.threads, resources)
        costs = self.objective.costs(
            chosen.settings, chosen.vocabulary, stats, one_thread=threads == 1
        )
        is_plan_automatic = {"workers", "rounds_per_epoch"} <= chosen.automatic.keys()
        check_memory(costs, chosen.plan, threads, resources, is_plan_automatic=is_plan_automatic)
        return Summary(
            corpus=figures,
            settings=chosen.settings,
            automatic=chosen.automatic,
            costs=costs,
            plan=chosen.plan,
            threads=threads,
            resources=resources,
            work_folder="" if self.settings.dry_run else self.workspace.described(),
        )

    def _loop(self, run: Run, summary: Summary, model: StoredModel | None) -> RoundLoop:
        trainer = self.objective.trainer(run, self.workspace.folder, model)
        jobs = Jobs(self.executors, merge_slots(summary.costs, summary.resources))
        return RoundLoop(trainer, jobs, self.workspace, summary.threads)


def _change_since(run: Run, settings: Settings, stats: InputStats) -> str | None:
    if changed := changed_since(run.settings, run.automatic, settings):
        return f"The settings have changed ({', '.join(changed)})"
    if (stats.checksum, stats.tokens) != (run.stats.checksum, run.stats.tokens):
        return "The input has changed"
    return None
