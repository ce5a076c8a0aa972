"""The task that merges the workers' deltas into some shards."""

from typing import NamedTuple

import numpy as np

from sisg_spark.kernels.deltas import add_deltas
from sisg_spark.kernels.merge import (
    DeltaSums,
    Scaling,
    Spectrum,
    apply,
    rebalancing,
    scale_by_curvature,
    scale_to_mean,
)
from sisg_spark.rounds import shard_file
from sisg_spark.rounds.checkpoint import Snapshot
from sisg_spark.rounds.held_out import excerpt_rows
from sisg_spark.rounds.metrics import Metrics
from sisg_spark.rounds.plan import CONTEXTS, INPUTS
from sisg_spark.rounds.worker import WorkerResult
from sisg_spark.storage.arrays import ArrayFile
from sisg_spark.storage.location import Location


class Merge(NamedTuple):
    """One attempt at merging a round."""

    folder: str
    results: list[WorkerResult]
    damping: float


class Merged(NamedTuple):
    files: list[str]
    squared_length: float  # summed over the rows
    metrics: Metrics


def merge_shards(snapshot: Snapshot, merge: Merge, numbers: range) -> Merged:
    """Fold every worker's deltas into some shards."""
    metrics, files, squared_length = Metrics(), [], 0.0
    folder, dim = snapshot.folder / merge.folder, snapshot.run.size.dim
    with metrics.computing():
        rules = _curvature_rules(folder, merge.results)
    for number in numbers:
        shard = snapshot.run.plan.shards[number]
        sums = DeltaSums.zeros(shard.rows, dim)
        with metrics.transferring():
            for result in merge.results:  # always in this order, so that the sums repeat exactly
                add_deltas(records := result.deltas.read(folder, number, dim), sums, dim)
                metrics.bytes_read += records.nbytes
            values = shard_file.read(snapshot.shard_file(number), shard, dim)
            metrics.bytes_read += values.nbytes
        with metrics.computing():
            scaling = Scaling.none(dim)
            if rules:
                spectrum, scaling = rules[shard.table]
                scale_by_curvature(sums, spectrum, merge.damping)
            elif len(merge.results) > 1:
                scale_to_mean(sums)
            squared_length += apply(sums, scaling, values)
        with metrics.transferring():
            excerpt = values[excerpt_rows(snapshot, shard)]
            name, size = shard_file.write(folder, number, values, excerpt)
        files.append(name)
        metrics.bytes_written += size
    return Merged(files, squared_length, metrics)


def _curvature_rules(
    folder: Location, results: list[WorkerResult]
) -> dict[str, tuple[Spectrum, Scaling]]:
    if not (moments := results[-1].moments):
        return {}
    file = ArrayFile(folder / moments)
    # What is not finite here shows in the rows' length, and is reported from that.
    words = np.nan_to_num(file.array("words"), posinf=0, neginf=0)
    contexts = np.nan_to_num(file.array("contexts"), posinf=0, neginf=0)
    of_inputs, of_contexts = rebalancing(words, contexts)
    return {
        INPUTS: (Spectrum.of(contexts, len(results)), of_inputs),
        CONTEXTS: (Spectrum.of(words, len(results)), of_contexts),
    }
