"""The first weights, one round after another, and the finished model: which tasks run when."""

import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from sisg_spark.display.progress import ProgressLog
from sisg_spark.errors import DivergedError
from sisg_spark.model.format import Manifest, StoredFile, now
from sisg_spark.storage.location import Location
from sisg_spark.storage.records import to_json
from sisg_spark.training.checkpoint import Checkpoint, Provenance, RoundRecord, Run, plan_figures
from sisg_spark.training.jobs import Jobs
from sisg_spark.training.metrics import Metrics
from sisg_spark.training.preparation import write_table
from sisg_spark.training.progress import Progress
from sisg_spark.training.stability import BlowUpError, check_loss, merge_safely
from sisg_spark.training.stragglers import train_slices
from sisg_spark.training.tracking import log_to_mlflow
from sisg_spark.training.trainer import Attempt, RowSource, Trained, Trainer
from sisg_spark.training.workspace import Workspace

log = logging.getLogger(__name__)
_LEAST_RATE_FACTOR = 1 / 8  # a rate that diverges even so is a mistake


@dataclass(frozen=True)
class RoundLoop:
    trainer: Trainer
    jobs: Jobs
    workspace: Workspace
    threads: int

    def start(
        self,
        run: Run,
        provenance: Provenance,
        saved: Sequence[RowSource] = (),
        rounds: Sequence[RoundRecord] = (),
    ) -> Checkpoint:
        """Commit the first weights. An old checkpoint gives its `saved` rows and its `rounds`."""
        folder = self.workspace.new_folder("start")
        is_last = len(rounds) == len(run.plan.rounds)
        weights = self.trainer.first_weights(self.jobs, folder, saved, is_last=is_last)
        checkpoint = Checkpoint(run, weights.derived, weights.state, list(rounds), provenance)
        self.workspace.commit(checkpoint)
        return checkpoint

    def train(self, checkpoint: Checkpoint) -> Checkpoint:
        """Run and commit every round that is left."""
        run = checkpoint.run
        rounds = len(run.plan.rounds)
        tokens_done = sum(record.tokens for record in checkpoint.rounds)
        shown = ProgressLog(tokens_done, run.training.tokens * run.plan.epochs)
        for number in range(len(checkpoint.rounds) + 1, rounds + 1):
            checkpoint = self._round(checkpoint, shown)
            self.workspace.commit(checkpoint)
            record = checkpoint.rounds[-1]
            shown.round_done(
                number, rounds, record.tokens, record.training_loss, record.held_out_loss
            )
            log_to_mlflow(number, record)
        return checkpoint

    def finish(self, checkpoint: Checkpoint, sources: list[Location]) -> Manifest:
        """Have the model written, and put it in place, no more readable than its `sources`."""
        staging = self.workspace.staging
        staging.prepare(sources)
        draft = replace(self._draft(checkpoint), files=self._write_token_tables(checkpoint.run))
        manifest = self.trainer.finish(self.jobs, checkpoint.weights, draft, staging.folder)
        manifest = replace(manifest, created=now())
        staging.install(manifest)
        self.workspace.discard()
        return manifest

    def _write_token_tables(self, run: Run) -> list[StoredFile]:
        if not run.token_tables:
            return []
        corpus = self.workspace.folder / run.corpus_folder
        task = partial(write_table, corpus, self.workspace.staging.folder)
        return self.jobs.executors.map("write the tables", task, [*run.token_tables.items()])

    def _draft(self, checkpoint: Checkpoint) -> Manifest:
        run, provenance = checkpoint.run, checkpoint.provenance
        corpus = run.corpus_figures()
        if provenance.as_of:
            corpus["as_of"] = provenance.as_of
        return Manifest(
            run=run.name,
            started=run.started,
            settings=run.settings,
            tokenizer=run.tokenizer,
            corpus=corpus,
            plan=plan_figures(run.plan, run.settings, run.automatic, self.threads),
            rounds=to_json(checkpoint.rounds),
            learnt=provenance.learnt,
            files=[],
        )

    def _round(self, checkpoint: Checkpoint, shown: ProgressLog) -> Checkpoint:
        """Train the next round; and while it diverges, train it again at half the rate."""
        number = len(checkpoint.rounds) + 1
        rate_factor = checkpoint.rounds[-1].rate_factor if checkpoint.rounds else 1.0
        while True:
            try:
                return self._attempt(checkpoint, rate_factor, shown)
            except BlowUpError as sign:
                if rate_factor <= _LEAST_RATE_FACTOR:
                    self.workspace.discard()  # the same command would diverge again
                    raise DivergedError(
                        f"Training diverged in round {number}, even at {rate_factor:g} times the "
                        f"rate: {sign}. No model was written. "
                        f"Use a lower --lr than {rate_factor * checkpoint.run.settings['lr']:g}."
                    ) from None
                rate_factor /= 2
                log.warning(
                    f"Round {number} diverged: {sign}. Training it again, "
                    f"and the rest of the run, at {rate_factor:g} times the rate."
                )

    def _attempt(
        self, checkpoint: Checkpoint, rate_factor: float, shown: ProgressLog
    ) -> Checkpoint:
        started = time.perf_counter()
        run, number = checkpoint.run, len(checkpoint.rounds)
        folder = self.workspace.new_folder(f"round-{number + 1}")
        attempt = Attempt(number, len(run.plan.rounds), folder, self.threads, rate_factor)

        waves = self._train_slices(checkpoint, attempt, shown)
        results = [result for wave in waves for result in wave]
        progress = Progress.sum(result.progress for result in results)
        check_loss(progress.mean_loss, self.trainer.untrained_loss)
        outcome = merge_safely(
            self.trainer, self.jobs, checkpoint, attempt, results, self.workspace.delete_weights
        )

        training = [[result.metrics for result in wave] for wave in waves]
        stages = [*training, *outcome.stages]
        tasks = [task for stage in stages for task in stage]
        part, tokens = run.plan.rounds[number], run.training.tokens
        record = RoundRecord(
            epoch=part.last_epoch,
            tokens=round(part.stop * tokens) - round(part.start * tokens),
            training_loss=progress.mean_loss,
            held_out_loss=outcome.held_out_loss,
            norm=outcome.merged.norm,
            damping=outcome.damping,
            seconds=time.perf_counter() - started,
            train_seconds=_slowest(training, "train_seconds"),
            merge_seconds=_slowest(outcome.stages, "computing_seconds"),
            transfer_seconds=_slowest(stages, "transfer_seconds"),
            bytes_read=sum(task.bytes_read for task in tasks),
            bytes_written=sum(task.bytes_written for task in tasks),
            rate_factor=rate_factor,
            worker_seconds=_slowest(training, "seconds"),
        )
        return replace(checkpoint, state=outcome.merged.state, rounds=[*checkpoint.rounds, record])

    def _train_slices(
        self, checkpoint: Checkpoint, attempt: Attempt, shown: ProgressLog
    ) -> list[list[Trained]]:
        corpus = checkpoint.run.training
        tokens_an_id = corpus.tokens / corpus.size  # the other ids are sentence ends

        def show(progress: Progress) -> None:
            shown.within_round(int(progress.tokens * tokens_an_id), progress.mean_loss)

        task = self.trainer.slice_task(checkpoint.weights, attempt)
        train = partial(self.jobs.executors.map, f"{attempt.name}: train", task, cores=self.threads)
        slices = checkpoint.run.plan.slices(attempt.number, corpus.size)
        folder = self.workspace.folder / attempt.folder
        # With one thread the model repeats exactly, so it must not depend on who was quick.
        return train_slices(train, slices, folder, show, may_stop=self.threads > 1)


def _slowest(stages: list[list[Metrics]], figure: str) -> float:
    """A stage takes as long as its slowest task, and the stages run one after another."""
    return float(sum(max(getattr(task, figure) for task in stage) for stage in stages))
