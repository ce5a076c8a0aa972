"""A private copy of just those rows of the weights that some words need."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sisg_spark.archives import Archive
from sisg_spark.learning.selecting import copy_rows
from sisg_spark.learning.simd import Table
from sisg_spark.ragged import Array, Ragged
from sisg_spark.rounds.meter import Meter
from sisg_spark.rounds.run import Job
from sisg_spark.storage import LocalCopy, Location


class ShardRows(NamedTuple):
    """Where some rows of a replica came from."""

    shard: int
    file: LocalCopy
    size: int  # rows in the shard
    rows: Array  # within the shard
    place: slice  # within the replica

    def values(self, dim: int) -> Array:
        """Map the shard as it was at the start of the round."""
        return np.frombuffer(self.file.map(), "<f4", self.size * dim).reshape(-1, dim)


class Replica(NamedTuple):
    """Some rows of one table, in ascending order."""

    table: Table
    sources: list[ShardRows]

    @staticmethod
    def read(job: Job, table: str, rows: Array, meter: Meter) -> "Replica":
        dim = job.run.size.dim
        replica = Replica(Table.zeros(len(rows), dim), list(sources_of(job, table, rows)))
        for source in replica.sources:
            copy_rows(source.values(dim), source.rows, replica.table.values[source.place])
            meter.bytes_read += 4 * dim * (len(source.rows) if job.folder.is_local else source.size)
        return replica


def all_word_rows(job: Job) -> Ragged:
    return _word_rows(job.corpus / job.derived.word_rows)


def sources_of(job: Job, table: str, rows: Array) -> Iterator[ShardRows]:
    """Open each shard that holds any of `rows`, which are ascending."""
    for number, shard in enumerate(job.run.plan.shards):
        place = slice(*np.searchsorted(rows, [shard.start, shard.stop]))
        if shard.table == table and place.start < place.stop:
            file = job.shard_file(number).local_copy()
            yield ShardRows(
                number, file, shard.stop - shard.start, rows[place] - shard.start, place
            )


@lru_cache(maxsize=1)  # the name is unique to its content, so it is never stale
def _word_rows(file: Location) -> Ragged:
    return Archive(file).ragged("rows")
