"""A training run from start to end: read, count, plan, encode, train, and write."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

from sisg_spark.corpus.chunks import InputStats
from sisg_spark.corpus.corpus import Corpus
from sisg_spark.display.units import show_seconds
from sisg_spark.errors import TooLittleTextError, TransientError, UsageError, is_final
from sisg_spark.executors import Executors, Host
from sisg_spark.model.format import Manifest, now
from sisg_spark.model.stored import StoredModel
from sisg_spark.rounds.checkpoint import Run, corpus_figures
from sisg_spark.rounds.checkpoint_v1 import CheckpointV1
from sisg_spark.rounds.plan import Plan
from sisg_spark.rounds.workspace import Saved, Workspace
from sisg_spark.settings import Settings, changed_since, recorded
from sisg_spark.storage.location import Location, unique
from sisg_spark.text.ngrams import Subwords
from sisg_spark.training.costs import Costs
from sisg_spark.training.planner import check_memory, make_plan, merge_slots, threads_for
from sisg_spark.training.probe import probe
from sisg_spark.training.round_loop import RoundLoop
from sisg_spark.training.summary import Summary
from sisg_spark.training.warm_start import check_compatible, check_tokenizer

log = logging.getLogger(__name__)
Read = Callable[[Settings, Location], InputStats]  # tokenises the input into a folder


def train_model(
    executors: Executors, source: Read | Corpus, model: Location, settings: Settings
) -> Manifest | Summary:
    """Train a model and return its manifest; or for a dry run, return what would be done."""
    started = time.monotonic()
    work_dir = executors.locate(settings.work_dir, settings) if settings.work_dir else None
    # A dry run does not touch a real run's lease and checkpoint.
    target = (work_dir or model.parent) / f"{model.name}.dry-run" if settings.dry_run else model
    workspace = Workspace(target, None if settings.dry_run else work_dir)
    try:
        with workspace.held():
            outcome = _Driver(executors, settings, model, workspace).run(source)
    except OSError as error:
        if is_final(error):
            raise UsageError(str(error)) from error
        raise TransientError(
            f"Storage failed: {error}\nThe same command resumes from the last finished round."
        ) from error
    if not settings.dry_run:
        log.info(f"Wrote {model} in {show_seconds(time.monotonic() - started)}.")
    return outcome


@dataclass
class _Driver:
    """Starts a run, or resumes it."""

    executors: Executors
    settings: Settings
    output: Location
    workspace: Workspace
    hosts: list[Host] = field(default_factory=list)
    warm: StoredModel | None = None
    started: str = field(default_factory=now)

    def run(self, source: Read | Corpus) -> Manifest | Summary:
        earlier = self.workspace.checkpoint()
        self._check_output(earlier)
        self.hosts = probe(self.executors, [self.workspace.staging.beside, self.workspace.folder])
        if earlier and not self.workspace.is_complete(earlier, self.executors):
            self._check_output(earlier := None)
        is_finishing = earlier and self.settings.finish_interrupted
        if self.settings.warm_start and not is_finishing:
            location = self.executors.locate(self.settings.warm_start, self.settings)
            self.warm = StoredModel.at(location)
            check_compatible(self.warm, self.settings)
        if earlier and is_finishing:
            return self._resume(earlier)

        corpus = self._read(source)
        self.settings = corpus.stats.applied(self.settings)
        if self.warm:
            check_tokenizer(self.warm, self.settings)
        if earlier:
            if not (change := self._change_since(earlier.run, corpus.stats)):
                return self._resume(earlier)
            log.warning(
                f"{change} since the interrupted run, so this one starts over. "
                "--finish-interrupted would have finished that run instead."
            )
            self._check_output(None)
        return self._start(corpus)

    def _read(self, source: Read | Corpus) -> Corpus:
        folder = self.workspace.folder / self.workspace.new_folder("corpus")
        if isinstance(source, Corpus):  # a sweep's, which several runs share
            return source.copied_to(folder)
        stats = source(self.settings, folder)
        return Corpus(self.executors, folder, stats, self.settings)

    def _start(self, corpus: Corpus) -> Manifest | Summary:
        chosen = self._chosen()
        vocabulary = corpus.vocabulary(Subwords.of_settings(chosen))
        costs = Costs.of(self.settings, vocabulary)
        plan = make_plan(costs, self.executors.resources(self.hosts))
        summary = self._summary(corpus.stats, corpus_figures(corpus.stats, vocabulary), costs, plan)
        if self.settings.dry_run:
            return summary
        log.info(summary.text())
        if not corpus.streams[0].size:
            raise TooLittleTextError("Only held-out sentences have known words. Lower --min-count.")
        if all(part.size == 2 * part.sentences for part in corpus.streams[0].parts):
            raise TooLittleTextError(
                "No frequent word has another as a neighbour. Lower --min-count."
            )
        stats, folder = replace(corpus.stats, chunks=[]), corpus.folder.name
        run = Run(unique(), self.started, chosen, stats, vocabulary, plan, *corpus.streams, folder)
        loop = self._loop(summary)
        return loop.finish(loop.train(loop.start(run, self.warm, corpus.chunk_groups())))

    def _resume(self, checkpoint: Saved) -> Manifest:
        run, done = checkpoint.run, len(checkpoint.rounds)
        summary = self._summary(
            run.stats, run.corpus_figures(), Costs.of(run.settings, run.vocabulary), run.plan
        )
        log.info(f"{summary.text()}\nResuming after round {done} of {len(run.plan.rounds)}.")
        loop = self._loop(summary)
        if isinstance(checkpoint, CheckpointV1):
            run = replace(run, chosen=run.chosen | {"whiten": self.settings.whiten})
            checkpoint = loop.migrate(replace(checkpoint, run=run))
        return loop.finish(loop.train(checkpoint))

    def _loop(self, summary: Summary) -> RoundLoop:
        slots = merge_slots(summary.costs, summary.resources)
        return RoundLoop(self.executors, self.workspace, summary.threads, slots)

    def _chosen(self) -> dict[str, Any]:
        return recorded(self.settings) | {"warm_start": self.warm and self.warm.manifest.version}

    def _check_output(self, earlier: Saved | None) -> None:
        # A driver may die between installing its model and clearing its checkpoint.
        installed = earlier and self.workspace.staging.installed()
        is_ours = bool(earlier and installed and installed.run == earlier.run.name)
        self.workspace.staging.check_output(overwrite=self.settings.overwrite or is_ours)

    def _change_since(self, run: Run, stats: InputStats) -> str | None:
        if changed := changed_since(run.chosen, self._chosen()):
            return f"The settings have changed ({', '.join(changed)})"
        if (stats.checksum, stats.tokens) != (run.stats.checksum, run.stats.tokens):
            return "The input has changed"
        return None

    def _summary(
        self, stats: InputStats, figures: dict[str, Any], costs: Costs, plan: Plan
    ) -> Summary:
        resources = self.executors.resources(self.hosts)
        threads = threads_for(plan.workers, self.settings, resources)
        check_memory(costs, plan, threads, resources)
        return Summary(
            figures,
            costs,
            plan,
            threads,
            resources,
            not self.settings.workers,
            "".join(stats.first_sentence),
        )
