"""The driver's side of training: start, one round after another, and the finished model."""

import math
import time
from dataclasses import replace
from functools import partial
from operator import call
from typing import Any, NamedTuple

import numpy as np

from sisg_spark.errors import DivergedError
from sisg_spark.learning.hogwild import Headway
from sisg_spark.model.format import Manifest
from sisg_spark.model.stored import Stored
from sisg_spark.progress import Progress
from sisg_spark.records import to_json
from sisg_spark.rounds.finishing import common_offset, writing_tasks
from sisg_spark.rounds.headway import watch_headway
from sisg_spark.rounds.held_out import derive, held_out_loss
from sisg_spark.rounds.meter import Meter
from sisg_spark.rounds.plan import divide
from sisg_spark.rounds.run import Checkpoint, Executors, Job, RoundRecord, Run, State
from sisg_spark.rounds.shards import Merge, merge_shards, write_first_shard
from sisg_spark.rounds.warm_start import carry_rows
from sisg_spark.rounds.worker import Changes, Turn, train_slice
from sisg_spark.rounds.workspace import Workspace
from sisg_spark.text.tokenizers import TokenizerRules

_LONGEST_ROWS = 1e3  # healthy rows are shorter than 20
_SETBACK = 1.1  # a held-out loss this many times the last is worth a more cautious merge
_BLOW_UP = 1.5  # a loss this many times the last, or that of untrained weights, ends the run
_CAUTION_STEP = 4.0
_MOST_CAUTION = 64.0


class _Outcome(NamedTuple):
    state: State
    loss: float | None
    norm: float
    meters: list[Meter]


class Trainer:
    def __init__(
        self, executors: Executors, workspace: Workspace, progress: Progress, threads: int
    ) -> None:
        self._executors, self._workspace, self._progress = executors, workspace, progress
        self._threads = threads

    def start(self, run: Run, warm: Stored | None) -> Checkpoint:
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
        with self._progress.training(done, run.training.tokens * run.settings.epochs):
            while len(checkpoint.rounds) < len(run.plan.rounds):
                checkpoint = self._round(checkpoint)
                self._workspace.commit(checkpoint)
                record = checkpoint.rounds[-1]
                number = len(checkpoint.rounds), len(run.plan.rounds)
                self._progress.round_done(
                    *number, record.tokens, record.training_loss, record.held_out_loss
                )
        return checkpoint

    def finish(self, checkpoint: Checkpoint) -> Manifest:
        """Have the executors write the model, and put it in place."""
        workspace = self._workspace
        job = Job.at(workspace.folder, checkpoint)
        workspace.stage.clear()
        [offset] = self._executors.map(common_offset, [job])
        arguments = job, workspace.stage.folder, np.array(offset, np.float32)
        written = self._executors.map(lambda task: task(*arguments), writing_tasks(job))
        run = checkpoint.run
        manifest = Manifest(
            run=run.name,
            started=run.started,
            settings=run.chosen,
            tokenizer=TokenizerRules(
                run.settings.tokenizer, spell_digits=run.settings.spell_digits
            ),
            offset=offset,
            corpus=run.corpus_figures(),
            plan=run.plan.figures() | {"threads": self._threads},
            rounds=to_json(checkpoint.rounds),
            files=[file for files in written for file in files],
        )
        workspace.stage.install(manifest)
        workspace.discard()
        return manifest

    def _round(self, checkpoint: Checkpoint) -> Checkpoint:
        started, number = time.perf_counter(), len(checkpoint.rounds)
        job = Job.at(self._workspace.folder, checkpoint)
        run = job.run
        turn = Turn(number, self._workspace.new_folder(f"round-{number + 1}"), self._threads)
        words_an_id = run.training.tokens / run.training.size  # the rest are sentence ends

        def show(headway: Headway) -> None:
            self._progress.within_round(int(headway.tokens * words_an_id), headway.mean_loss)

        with watch_headway(job.folder / turn.folder, show):
            task = partial(train_slice, job, turn)
            changes = self._executors.map(task, range(run.plan.workers), cores=self._threads)
        headway = Headway.sum(change.headway for change in changes)
        self._check_loss(checkpoint, headway.mean_loss, _untrained_loss(run))
        outcome, caution = self._merge_safely(checkpoint, turn, changes)

        stages = [[change.meter for change in changes], outcome.meters]
        epoch, start, stop = run.plan.rounds[number]
        record = RoundRecord(
            epoch=epoch + 1,
            tokens=round(stop * run.training.tokens) - round(start * run.training.tokens),
            training_loss=headway.mean_loss,
            held_out_loss=outcome.loss,
            norm=outcome.norm,
            caution=caution,
            seconds=time.perf_counter() - started,
            train_seconds=max(meter.compute_seconds for meter in stages[0]),
            merge_seconds=max(meter.compute_seconds for meter in stages[1]),
            transfer_seconds=sum(max(m.transfer_seconds for m in stage) for stage in stages),
            bytes_read=sum(meter.bytes_read for stage in stages for meter in stage),
            bytes_written=sum(meter.bytes_written for stage in stages for meter in stage),
        )
        return replace(checkpoint, state=outcome.state, rounds=[*checkpoint.rounds, record])

    def _merge_safely(
        self, checkpoint: Checkpoint, turn: Turn, changes: list[Changes]
    ) -> tuple[_Outcome, float]:
        """Merge; and while that sets the loss back, merge the same changes nearer to their mean."""
        job = Job.at(self._workspace.folder, checkpoint)
        previous = checkpoint.rounds[-1] if checkpoint.rounds else None
        last_loss = (previous and previous.held_out_loss) or _untrained_loss(job.run)
        # Caution that was needed fades over the next rounds.
        caution = max(previous.caution / math.sqrt(2), 1.0) if previous else 1.0
        can_redo = job.run.plan.workers > 1 and job.run.settings.merge == "curvature"
        while True:
            outcome = self._merge(job, Merge(turn.folder, changes, caution))
            is_sound = outcome.norm < _LONGEST_ROWS and (outcome.loss or 0) < _SETBACK * last_loss
            if is_sound or not can_redo or caution >= _MOST_CAUTION:
                break
            caution *= _CAUTION_STEP
            self._progress.warn(f"Round {turn.number + 1} overshot. Merging it more cautiously.")
        if not outcome.norm < _LONGEST_ROWS:
            raise self._diverged(checkpoint, f"the rows' length reached {outcome.norm:.3g}")
        self._check_loss(checkpoint, outcome.loss, min(last_loss, _untrained_loss(job.run)))
        if not is_sound:
            self._progress.warn(
                f"Round {turn.number + 1} raised the held-out loss from {last_loss:.2f} to "
                f"{outcome.loss:.2f}. Fewer --epochs or a lower --lr may give a better model."
            )
        return outcome, caution

    def _merge(self, job: Job, merge: Merge) -> _Outcome:
        shards = len(job.run.plan.shards)
        groups = divide(range(shards), min(shards, self._executors.slots))
        merged = self._executors.map(partial(merge_shards, job, merge), groups)
        state = State(merge.folder, [file for group in merged for file in group.files])
        loss = None
        if job.derived.held_out_examples:
            [loss] = self._executors.map(held_out_loss, [job._replace(state=state)])
        rows = sum(job.run.size.rows.values())
        norm = math.sqrt(sum(group.squared_length for group in merged) / rows)
        return _Outcome(state, loss, norm, [group.meter for group in merged])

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
