"""The driver's side of training: start, one round after another, and the finished model."""

import logging
import math
import time
from dataclasses import replace
from functools import partial
from operator import call
from typing import Any, NamedTuple

import numpy as np

from sisg_spark.display.progress import ProgressLog
from sisg_spark.errors import DivergedError
from sisg_spark.executors import Executors
from sisg_spark.kernels.hogwild import Progress
from sisg_spark.model.format import Manifest
from sisg_spark.model.stored import StoredModel
from sisg_spark.ragged import divide
from sisg_spark.rounds.checkpoint import Checkpoint, RoundRecord, Run, Snapshot, State
from sisg_spark.rounds.held_out import derive, held_out_loss
from sisg_spark.rounds.merge import Merge, merge_shards
from sisg_spark.rounds.metrics import Metrics
from sisg_spark.rounds.progress import watch_progress
from sisg_spark.rounds.worker import RoundAttempt, WorkerResult, train_slice
from sisg_spark.rounds.workspace import Workspace
from sisg_spark.storage.records import to_json
from sisg_spark.text.tokenizers import TokenizerRules
from sisg_spark.training.initialisation import write_first_shard
from sisg_spark.training.output import common_offset, writing_tasks
from sisg_spark.training.warm_start import carry_rows

log = logging.getLogger(__name__)
_MAX_NORM = 1e3  # healthy rows are shorter than 20
_OVERSHOOT = 1.1  # a held-out loss this many times the last is merged again with more damping
_BLOW_UP = 1.5  # a loss this many times the last, or that of untrained weights, ends the run
_DAMPING_STEP = 4.0
_MAX_DAMPING = 64.0


class _Outcome(NamedTuple):
    state: State
    loss: float | None
    norm: float
    metrics: list[Metrics]


class Trainer:
    def __init__(self, executors: Executors, workspace: Workspace, threads: int) -> None:
        self._executors, self._workspace, self._threads = executors, workspace, threads

    def start(self, run: Run, warm: StoredModel | None) -> Checkpoint:
        """Commit the first weights: random ones, and those of `warm` where it has the same rows."""
        folder, state = self._workspace.folder, self._workspace.new_folder("start")
        corpus, carried = folder / run.corpus_folder, []
        if warm:
            task = partial(carry_rows, warm, run, corpus, folder / state)
            stored = warm.manifest.table("training") + warm.manifest.table("subwords")
            carried = [rows for found in self._executors.map(task, stored) for rows in found]
        tasks: list[Any] = [partial(derive, corpus, run)]
        tasks += [
            partial(write_first_shard, folder / state, run, n, [c for c in carried if c.shard == n])
            for n in range(len(run.plan.shards))
        ]
        derived, *files = self._executors.map(call, tasks)
        checkpoint = Checkpoint(run, derived, State(state, files))
        self._workspace.commit(checkpoint)
        return checkpoint

    def train(self, checkpoint: Checkpoint) -> Checkpoint:
        """Run and commit every round that is left."""
        run = checkpoint.run
        done = sum(record.tokens for record in checkpoint.rounds)
        shown = ProgressLog(done, run.training.tokens * run.settings.epochs)
        while len(checkpoint.rounds) < len(run.plan.rounds):
            checkpoint = self._round(checkpoint, shown)
            self._workspace.commit(checkpoint)
            record, number = checkpoint.rounds[-1], (len(checkpoint.rounds), len(run.plan.rounds))
            shown.round_done(*number, record.tokens, record.training_loss, record.held_out_loss)
        return checkpoint

    def finish(self, checkpoint: Checkpoint) -> Manifest:
        """Have the executors write the model, and put it in place."""
        workspace, run = self._workspace, checkpoint.run
        snapshot = Snapshot.at(workspace.folder, checkpoint)
        workspace.staging.clear()
        [offset] = self._executors.map(common_offset, [snapshot])
        arguments = snapshot, workspace.staging.folder, np.array(offset, np.float32)
        written = self._executors.map(lambda task: task(*arguments), writing_tasks(run))
        tokenizer = TokenizerRules(run.settings.tokenizer, spell_digits=run.settings.spell_digits)
        manifest = Manifest(
            run=run.name,
            started=run.started,
            settings=run.chosen,
            tokenizer=tokenizer,
            offset=offset,
            corpus=run.corpus_figures(),
            plan=run.plan.figures() | {"threads": self._threads},
            rounds=to_json(checkpoint.rounds),
            files=[file for files in written for file in files],
        )
        workspace.staging.install(manifest)
        workspace.discard()
        return manifest

    def _round(self, checkpoint: Checkpoint, shown: ProgressLog) -> Checkpoint:
        started, number = time.perf_counter(), len(checkpoint.rounds)
        snapshot = Snapshot.at(self._workspace.folder, checkpoint)
        run = snapshot.run
        folder = self._workspace.new_folder(f"round-{number + 1}")
        attempt = RoundAttempt(number, folder, self._threads)
        words_an_id = run.training.tokens / run.training.size  # the rest are sentence ends

        def show(progress: Progress) -> None:
            shown.within_round(int(progress.tokens * words_an_id), progress.mean_loss)

        with watch_progress(snapshot.folder / attempt.folder, show):
            task = partial(train_slice, snapshot, attempt)
            results = self._executors.map(task, range(run.plan.workers), cores=self._threads)
        progress = Progress.sum(result.progress for result in results)
        self._check_loss(checkpoint, progress.mean_loss, _untrained_loss(run))
        outcome, damping = self._merge_safely(checkpoint, attempt, results)

        stages = [[result.metrics for result in results], outcome.metrics]
        epoch, start, stop = run.plan.rounds[number]
        record = RoundRecord(
            epoch=epoch + 1,
            tokens=round(stop * run.training.tokens) - round(start * run.training.tokens),
            training_loss=progress.mean_loss,
            held_out_loss=outcome.loss,
            norm=outcome.norm,
            damping=damping,
            seconds=time.perf_counter() - started,
            train_seconds=max(metrics.compute_seconds for metrics in stages[0]),
            merge_seconds=max(metrics.compute_seconds for metrics in stages[1]),
            transfer_seconds=sum(max(m.transfer_seconds for m in stage) for stage in stages),
            bytes_read=sum(metrics.bytes_read for stage in stages for metrics in stage),
            bytes_written=sum(metrics.bytes_written for stage in stages for metrics in stage),
        )
        return replace(checkpoint, state=outcome.state, rounds=[*checkpoint.rounds, record])

    def _merge_safely(
        self, checkpoint: Checkpoint, attempt: RoundAttempt, results: list[WorkerResult]
    ) -> tuple[_Outcome, float]:
        """Merge; and while that raises the loss, merge the same deltas nearer to their mean."""
        snapshot = Snapshot.at(self._workspace.folder, checkpoint)
        previous = checkpoint.rounds[-1] if checkpoint.rounds else None
        last_loss = (previous and previous.held_out_loss) or _untrained_loss(snapshot.run)
        # Damping that was needed fades over the next rounds.
        damping = max(previous.damping / math.sqrt(2), 1.0) if previous else 1.0
        can_redo = snapshot.run.plan.workers > 1 and snapshot.run.settings.merge == "curvature"
        while True:
            outcome = self._merge(snapshot, Merge(attempt.folder, results, damping))
            is_ok = outcome.norm < _MAX_NORM and (outcome.loss or 0) < _OVERSHOOT * last_loss
            if is_ok or not can_redo or damping >= _MAX_DAMPING:
                break
            damping *= _DAMPING_STEP
            log.warning(f"Round {attempt.number + 1} overshot. Merging it again with more damping.")
        if not outcome.norm < _MAX_NORM:
            raise self._diverged(checkpoint, f"the rows' length reached {outcome.norm:.3g}")
        self._check_loss(checkpoint, outcome.loss, min(last_loss, _untrained_loss(snapshot.run)))
        if not is_ok:
            log.warning(
                f"Round {attempt.number + 1} raised the held-out loss from {last_loss:.2f} to "
                f"{outcome.loss:.2f}. Fewer --epochs or a lower --lr may give a better model."
            )
        return outcome, damping

    def _merge(self, snapshot: Snapshot, merge: Merge) -> _Outcome:
        shards = len(snapshot.run.plan.shards)
        groups = divide(range(shards), min(shards, self._executors.slots))
        merged = self._executors.map(partial(merge_shards, snapshot, merge), groups)
        state = State(merge.folder, [file for group in merged for file in group.files])
        loss = None
        if snapshot.derived.held_out_examples:
            [loss] = self._executors.map(held_out_loss, [snapshot._replace(state=state)])
        rows = sum(snapshot.run.size.rows.values())
        norm = math.sqrt(sum(group.squared_length for group in merged) / rows)
        return _Outcome(state, loss, norm, [group.metrics for group in merged])

    def _check_loss(self, checkpoint: Checkpoint, loss: float | None, before: float) -> None:
        if loss is not None and not loss < _BLOW_UP * before:
            raise self._diverged(checkpoint, f"the loss rose from {before:.2f} to {loss:.3g}")

    def _diverged(self, checkpoint: Checkpoint, sign: str) -> DivergedError:
        good = len(checkpoint.rounds)
        kept = f" Round {good} is kept in {self._workspace.folder}." if good else ""
        if not good:
            self._workspace.discard()
        return DivergedError(
            f"Training diverged in round {good + 1}: {sign}. No model was written.{kept} "
            f"Use a lower --lr than {checkpoint.run.settings.lr:g}."
        )


def _untrained_loss(run: Run) -> float:
    """Every score starts at zero, which costs log 2."""
    return (1 + run.settings.negatives) * math.log(2)
