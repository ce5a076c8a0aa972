"""Numbering the copies of each sentence across all chunks, with only fingerprints in the shuffle.

Chunk `n` belongs to task `n % tasks`, both before the shuffle and after it.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sisg_spark.corpus.partitioning import batched, partitioned
from sisg_spark.ragged import Array, find_sorted, runs
from sisg_spark.storage.arrays import ArrayFile
from sisg_spark.storage.location import Location


class Copies(NamedTuple):
    folder: Location
    chunks: list[str]
    tasks: int

    def by_sentence(self, numbers: Iterable[int]) -> Iterator[tuple[int, pa.Table]]:
        """Bring together how often each chunk has a sentence."""
        for batch in batched(map(self._counts, numbers)):
            yield from partitioned(batch, batch["fingerprint"].to_numpy(), self.tasks)

    def share_out(self, counts: Iterable[pa.Table]) -> Iterator[tuple[int, pa.Table]]:
        """Tell each chunk the number of its first copy of a sentence, and the copies in all."""
        if not (tables := list(counts)):
            return
        table = pa.concat_tables(tables).sort_by(
            [(n, "ascending") for n in ("fingerprint", "chunk")]
        )
        own = table["own"].to_numpy()
        _, starts, chunks = np.unique(table["fingerprint"], return_index=True, return_counts=True)
        before, copies = np.cumsum(own) - own, np.repeat(np.add.reduceat(own, starts), chunks)
        table = table.append_column("first", [before - np.repeat(before[starts], chunks)])
        # Most sentences have no copy. One row stays even so, or its chunk would be forgotten.
        table = table.append_column("copies", [copies]).filter(
            (copies > 1) | table["stays"].to_numpy()
        )
        yield from partitioned(table, table["chunk"].to_numpy(), self.tasks)

    def numbered(self, shares: Iterable[pa.Table]) -> Iterator[tuple[ArrayFile, pa.Table]]:
        """Yield each chunk, and for each of its sentences (fingerprint, copy, copies)."""
        if not (tables := list(shares)):
            return
        table = pa.concat_tables(tables)
        for number, rows in partitioned(table, table["chunk"].to_numpy(), len(self.chunks)):
            chunk = ArrayFile(self.folder / self.chunks[number])
            yield chunk, _numbered(chunk.array("prints"), rows.sort_by("fingerprint"))

    def _counts(self, number: int) -> pa.Table:
        prints = ArrayFile(self.folder / self.chunks[number]).array("prints")
        distinct, own = np.unique(prints, return_counts=True)
        chunk, stays = np.full(len(own), number, np.int32), np.arange(len(own)) == 0
        return pa.table({"fingerprint": distinct, "chunk": chunk, "own": own, "stays": stays})


def _numbered(prints: Array, shares: pa.Table) -> pa.Table:
    known, own, first, total = (
        shares[name].to_numpy() for name in ("fingerprint", "own", "first", "copies")
    )
    repeated = np.flatnonzero(find_sorted(known, prints) >= 0)
    repeated = repeated[np.argsort(prints[repeated])]
    copy, copies = np.zeros(len(prints), np.int64), np.ones(len(prints), np.int64)
    copy[repeated], copies[repeated] = runs(first, own), np.repeat(total, own)
    return pa.table({"fingerprint": prints, "copy": copy, "copies": copies})
