"""The tasks that write shards: the first weights, and each round's merge.

A shard's file is its rows as float32, and then again those few that the held-out examples use,
so that measuring the loss does not read the whole model.
"""

from typing import NamedTuple

import numpy as np

from sisg_spark.archives import Archive
from sisg_spark.learning.changes import add_changes, change_type
from sisg_spark.learning.merging import (
    Geometry,
    Stretch,
    Sums,
    apply,
    rebalancing,
    scale_by_curvature,
    scale_to_mean,
)
from sisg_spark.ragged import Array
from sisg_spark.rounds.held_out import excerpt_rows
from sisg_spark.rounds.meter import Meter
from sisg_spark.rounds.plan import CONTEXTS, INPUTS
from sisg_spark.rounds.run import Job, Run
from sisg_spark.rounds.warm_start import Carried
from sisg_spark.rounds.worker import Changes
from sisg_spark.storage import Location, unique


class Merge(NamedTuple):
    """One attempt at merging a round."""

    folder: str
    changes: list[Changes]
    caution: float


class Merged(NamedTuple):
    files: list[str]
    squared_length: float  # summed over the rows
    meter: Meter


def write_first_shard(folder: Location, run: Run, number: int, carried: list[Carried]) -> str:
    """Input rows start uniform within 1/dim of zero, and context rows at zero, unless carried."""
    shard, dim = run.plan.shards[number], run.size.dim
    values = np.zeros((shard.stop - shard.start, dim), np.float32)
    if shard.table == INPUTS:
        np.random.default_rng([run.settings.seed, number]).random(dtype=np.float32, out=values)
        values *= 2 / dim
        values -= 1 / dim
    for rows in carried:
        rows.put_into(values)
    return _write(folder, number, [values], Meter())


def merge_shards(job: Job, merge: Merge, numbers: range) -> Merged:
    """Fold every worker's changes into some shards."""
    meter, files, squared_length = Meter(), [], 0.0
    folder, dim = job.folder / merge.folder, job.run.size.dim
    with meter.computing():
        rules = _curvature_rules(folder, merge.changes)
    for number in numbers:
        shard = job.run.plan.shards[number]
        sums = Sums.zeros(shard.stop - shard.start, dim)
        with meter.transferring():
            for changes in merge.changes:  # always in this order, so that the sums repeat exactly
                if size := changes.sizes[number]:
                    content = (folder / changes.file).read(sum(changes.sizes[:number]), size)
                    add_changes(np.frombuffer(content, change_type(dim)), sums, dim)
                    meter.bytes_read += size
            values = job.shard_file(number).read_into(np.empty((len(sums.workers), dim), "<f4"))
            meter.bytes_read += values.nbytes
        with meter.computing():
            stretch = Stretch.none(dim)
            if rules:
                geometry, stretch = rules[shard.table]
                scale_by_curvature(sums, geometry, merge.caution)
            elif len(merge.changes) > 1:
                scale_to_mean(sums)
            squared_length += apply(sums, stretch, values)
        with meter.transferring():
            files.append(_write(folder, number, [values, values[excerpt_rows(job, shard)]], meter))
    return Merged(files, squared_length, meter)


def _curvature_rules(
    folder: Location, changes: list[Changes]
) -> dict[str, tuple[Geometry, Stretch]]:
    if not (moments := changes[-1].moments):
        return {}
    file = Archive(folder / moments)
    # What is not finite here shows in the rows' length, and is reported from that.
    words, contexts = (
        np.nan_to_num(file.array(n), posinf=0, neginf=0) for n in ("words", "contexts")
    )
    of_inputs, of_contexts = rebalancing(words, contexts)
    return {
        INPUTS: (Geometry.of(contexts, len(changes)), of_inputs),
        CONTEXTS: (Geometry.of(words, len(changes)), of_contexts),
    }


def _write(folder: Location, number: int, sections: list[Array], meter: Meter) -> str:
    name = f"shard-{number}-{unique()}"
    with (folder / name).create() as file:
        for values in sections:
            meter.bytes_written += file.write(values.reshape(-1).view(np.uint8).data)
    return name
