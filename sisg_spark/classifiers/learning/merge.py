"""Folding the workers' changes to a row into one change.

A mean keeps too little of what is learnt about a rare row, and a sum overshoots on a frequent one.
As for word vectors, the summed change of n workers is scaled by

    f = (1 - exp(-x)) / (n * (1 - exp(-x/n)))        1 for small x, 1/n for large x

where x says how far the steps went toward the row's optimum. AdaGrad has a measure of that at
hand: the rate, times the growth of the root of the row's summed squared errors.
"""

import math
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from sisg_spark.classifiers.kernels.sgd import PRIOR_SQUARES
from sisg_spark.classifiers.learning.run import Snapshot
from sisg_spark.classifiers.learning.weight_files import Rows, WeightFiles, read_rows
from sisg_spark.classifiers.learning.worker import WorkerFiles
from sisg_spark.ragged import Array
from sisg_spark.training.metrics import Metrics
from sisg_spark.training.segments import Folder, SegmentFile


class Merge(NamedTuple):
    snapshot: Snapshot
    folder: str
    workers: list[WorkerFiles]
    damping: float  # infinity gives the mean over the workers that changed a row


class MergedPart(NamedTuple):
    inputs: SegmentFile
    outputs: SegmentFile | None  # the task of the first shard merges these too
    squared_length: float
    metrics: Metrics


def merge_shards(merge: Merge, shards: range) -> MergedPart:
    run = merge.snapshot.run
    recipe = run.recipe
    squared_lengths = []
    with Metrics().timing("seconds") as metrics:
        folder = Folder(run.work_folder / merge.folder, metrics)
        weights = WeightFiles(merge.snapshot, metrics)

        def merged(
            before: Rows, span: range, files: list[SegmentFile], segment: int, rate: float
        ) -> Rows:
            width = before.values.shape[1]
            changed = folder.fetch(lambda file: read_rows(folder, file, segment, width), files)
            rows = merged_rows(before, changed, span, rate * merge.damping)
            squared_lengths.append(rows.squared_length)
            return rows

        def merged_inputs() -> Iterator[Rows]:
            files = [worker.inputs for worker in merge.workers]
            for shard, before in zip(shards, weights.inputs(shards), strict=True):
                yield merged(before, run.shards[shard], files, shard, recipe.lr)

        inputs = folder.write("inputs", merged_inputs(), durable=True)
        outputs = None
        if shards.start == 0:
            labels = len(run.data.label_shares)
            files = [worker.outputs for worker in merge.workers]
            rows = merged(weights.outputs(), range(labels), files, 0, recipe.output_rate(labels))
            outputs = folder.write("outputs", [rows], durable=True)
    return MergedPart(inputs, outputs, sum(squared_lengths), metrics)


def merged_rows(before: Rows, changed: Iterable[Rows], span: range, rate: float) -> Rows:
    """Merge the rows in `span`. `changed` has each worker's rows as they are after its slice."""
    start = np.zeros((len(span), before.values.shape[1]), np.float32)
    start[before.numbers - span.start] = before.values
    change = np.zeros_like(start)
    workers, growth = np.zeros(len(span)), np.zeros(len(span))
    for numbers, values in changed:
        places = numbers - span.start
        old = start[places]
        change[places] += values - old
        workers[places] += 1
        growth[places] += _root(values) - _root(old)

    is_stored = workers > 0
    is_stored[before.numbers - span.start] = True
    places = np.flatnonzero(is_stored)
    change = change[places]
    change[:, :-1] *= _factor(growth[places], np.maximum(workers[places], 1), rate)[:, None]
    return Rows(span.start + places, start[places] + change)


def _root(rows: Array) -> Array:
    root: Array = np.sqrt(PRIOR_SQUARES + rows[:, -1])
    return root


def _factor(growth: Array, workers: Array, rate: float) -> Array:
    factor = 1 / workers
    if rate < math.inf:
        x = np.maximum(rate * growth, 1e-9)
        factor *= np.expm1(-x) / np.expm1(-x / workers)
    return factor.astype(np.float32)
