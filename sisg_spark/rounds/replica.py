"""A private copy of just those rows of the weights that some words need."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sisg_spark.kernels.rows import copy_rows
from sisg_spark.kernels.simd import Matrix
from sisg_spark.ragged import Array, Ragged
from sisg_spark.rounds import shard_file
from sisg_spark.rounds.checkpoint import Snapshot
from sisg_spark.rounds.metrics import Metrics
from sisg_spark.rounds.plan import Shard
from sisg_spark.storage.arrays import ArrayFile
from sisg_spark.storage.location import LocalCopy, Location


class ShardRows(NamedTuple):
    """Where some rows of a replica came from."""

    number: int
    shard: Shard
    file: LocalCopy
    rows: Array  # within the shard
    place: slice  # within the replica

    def values(self, dim: int) -> Array:
        """Map the shard as it was at the start of the round."""
        return shard_file.mapped(self.file, self.shard, dim)


class Replica(NamedTuple):
    """Some rows of one table, in ascending order."""

    table: Matrix
    sources: list[ShardRows]

    @staticmethod
    def read(snapshot: Snapshot, table: str, rows: Array, metrics: Metrics) -> "Replica":
        dim = snapshot.run.size.dim
        replica = Replica(Matrix.zeros(len(rows), dim), list(sources_of(snapshot, table, rows)))
        for source in replica.sources:
            copy_rows(source.values(dim), source.rows, replica.table.values[source.place])
            rows_read = len(source.rows) if snapshot.folder.is_local else source.shard.rows
            metrics.bytes_read += 4 * dim * rows_read
        return replica


def all_word_rows(snapshot: Snapshot) -> Ragged:
    return _word_rows(snapshot.corpus / snapshot.derived.word_rows)


def sources_of(snapshot: Snapshot, table: str, rows: Array) -> Iterator[ShardRows]:
    """Open each shard that holds any of `rows`, which are ascending."""
    for number, shard in enumerate(snapshot.run.plan.shards):
        place = slice(*np.searchsorted(rows, [shard.start, shard.stop]))
        if shard.table == table and place.start < place.stop:
            file = snapshot.shard_file(number).local_copy()
            yield ShardRows(number, shard, file, rows[place] - shard.start, place)


@lru_cache(maxsize=1)  # the name is unique to its content, so it is never stale
def _word_rows(file: Location) -> Ragged:
    return ArrayFile(file).ragged("rows")
