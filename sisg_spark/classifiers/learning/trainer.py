"""The jobs of a classifier, as the round loop asks for them."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sisg_spark.classifiers.learning.calibration import Assessment, Scored, assess
from sisg_spark.classifiers.learning.first_weights import FirstWeights
from sisg_spark.classifiers.learning.merge import Merge, merge_shards
from sisg_spark.classifiers.learning.output import ModelWriter
from sisg_spark.classifiers.learning.replica import all_examples
from sisg_spark.classifiers.learning.run import ClassifierRun, Snapshot
from sisg_spark.classifiers.learning.weight_files import Rows, WeightFiles, output_rows
from sisg_spark.classifiers.learning.worker import WorkerFiles, train_slice
from sisg_spark.model.format import ClassifierRules, Manifest
from sisg_spark.ragged import divide
from sisg_spark.storage.location import Location
from sisg_spark.training.checkpoint import Derived, State, Weights
from sisg_spark.training.jobs import Jobs
from sisg_spark.training.metrics import Metrics
from sisg_spark.training.plan import Slice
from sisg_spark.training.segments import Folder
from sisg_spark.training.trainer import Attempt, Merged, RowSource, Trained

log = logging.getLogger(__name__)
_LEAST_KNOWN = 0.5  # of a token's n-grams. Fewer than this may have a row by collisions alone.


@dataclass(frozen=True)
class ClassifierTrainer:
    run: ClassifierRun
    label_counts: dict[str, int]  # in the model's order
    tuned: Assessment | None  # It stands in for the model's own, if no rows are held out.

    @property
    def untrained_loss(self) -> float:
        """The labels' entropy. It counts as at least a bit, or a rare label would leave no room."""
        shares = self.run.data.label_shares
        if self.run.recipe.loss == "ova":
            shares = np.append(shares, 1 - shares)
        else:
            shares = shares / shares.sum()
        return max(-float(shares @ np.log(shares)), math.log(2))

    def first_weights(
        self, jobs: Jobs, folder: str, saved: Sequence[RowSource], *, is_last: bool
    ) -> Weights:
        task = partial(_write_first_weights, self.run)
        return jobs.executors.map("initialise the weights", task, [folder])[0]

    def slice_task(self, weights: Weights, attempt: Attempt) -> Callable[[Slice], Trained]:
        return partial(train_slice, Snapshot(self.run, weights), attempt)

    def merge(
        self,
        jobs: Jobs,
        weights: Weights,
        attempt: Attempt,
        deltas: list[WorkerFiles],
        damping: float,
    ) -> Merged:
        rows = self.run.shards[-1].stop
        if len(deltas) == 1:
            [alone] = deltas
            state = State(attempt.folder, [alone.inputs], [alone.outputs])
            return Merged(state, math.sqrt(alone.squared_length / rows), is_mean=True, stages=[])

        merge = Merge(Snapshot(self.run, weights), attempt.folder, deltas, damping)
        task = partial(merge_shards, merge)
        parts = jobs.over_pieces(f"{attempt.name}: merge", task, len(self.run.shards))
        return Merged(
            State(attempt.folder, [part.inputs for part in parts], [parts[0].outputs]),
            norm=math.sqrt(sum(part.squared_length for part in parts) / rows),
            is_mean=damping == math.inf,
            stages=[[part.metrics for part in parts]],
        )

    def measure(
        self, jobs: Jobs, weights: Weights, attempt: Attempt
    ) -> tuple[float | None, Metrics]:
        assessment, metrics = self._assessed(jobs, weights, f"{attempt.name}: held-out loss")
        return assessment.loss if assessment else None, metrics

    def finish(self, jobs: Jobs, weights: Weights, draft: Manifest, staging: Location) -> Manifest:
        assessment = self._assessed(jobs, weights, "calibrate")[0] or self.tuned
        writer = ModelWriter(Snapshot(self.run, weights), staging)
        shards = len(self.run.shards)
        shares = divide(range(shards), min(shards, jobs.slots))
        written = jobs.together(
            "write the model",
            [partial(writer.inputs, share) for share in shares],
            [writer.pretrained_words, partial(writer.labels, self.label_counts, assessment)],
        )
        files = [file for kind in written for of_task in kind for file in of_task]

        recipe, corpus = self.run.recipe, dict(draft.corpus)
        rules = ClassifierRules(
            loss=recipe.loss,
            word_ngrams=recipe.word_ngrams,
            offset=[0.0] * (recipe.dim - 1) + [1.0],
            least_known=_LEAST_KNOWN,
        )
        if assessment:
            corpus["held_out_rows"] = assessment.rows
            corpus["precision_at_1"] = assessment.precision_at_1
            log.info(
                f"Precision at 1 is {assessment.precision_at_1:.1%}, "
                f"on {assessment.rows:,} rows that were held out."
            )
        return replace(draft, classifier=rules, corpus=corpus, files=draft.files + files)

    def _assessed(
        self, jobs: Jobs, weights: Weights, job: str
    ) -> tuple[Assessment | None, Metrics]:
        if not self.run.data.held_out.size:
            return None, Metrics()
        return jobs.executors.map(job, _assess, [Snapshot(self.run, weights)])[0]


def _write_first_weights(run: ClassifierRun, name: str) -> Weights:
    first = FirstWeights(run.data, run.recipe)
    corpus, folder = Folder(run.data.folder, Metrics()), Folder(run.work_folder / name, Metrics())
    index = corpus.write("index", [first.word_rows.to_arrays()], durable=True)

    edges = np.searchsorted(first.rows, [shard.stop for shard in run.shards[:-1]])
    shards = map(Rows, np.split(first.rows, edges), np.split(first.inputs, edges))
    inputs = folder.write("inputs", shards, durable=True)
    output_table = output_rows(first.outputs, np.zeros(len(first.outputs)))
    outputs = folder.write("outputs", [output_table], durable=True)
    return Weights(Derived([index], None), State(name, [inputs], [outputs]))


def _assess(snapshot: Snapshot) -> tuple[Assessment, Metrics]:
    data = snapshot.run.data
    with Metrics().timing("seconds") as metrics, np.errstate(all="ignore"):
        replica, _ = WeightFiles(snapshot, metrics).replica()
        ids = data.held_out.read_sentences(data.folder, range(data.held_out.size))
        assessment = assess(Scored.of(replica, all_examples(ids)), snapshot.run.recipe.loss)
    return assessment, metrics
