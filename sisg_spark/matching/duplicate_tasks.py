"""What the tasks of `duplicates` do. Each reads and writes batches of `SCHEMA`."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.matching.isolation import FLOOR, Chosen, isolated_clusters, tempered
from sisg_spark.matching.linkage import levels
from sisg_spark.matching.minhash import minhashes
from sisg_spark.matching.neighbours import Neighbours
from sisg_spark.matching.records import batches
from sisg_spark.matching.similarity import Similarity
from sisg_spark.matching.weights import Weights
from sisg_spark.ragged import Array
from sisg_spark.vectors.served import ServedModel

SCHEMA = (
    "record binary, key long, size long, "  # as in frames.py
    "id long, copies long, "  # the record's hash, and how many rows have it
    "cluster long, rival double, "  # what the passes so far have found
    "route long"  # Records with the same route meet in the next pass.
)
_ROWS_PER_BATCH = 10_000


@dataclass(frozen=True)
class Deduplication:
    model: ServedModel
    weights: Weights
    meaning: float
    min_similarity: float | None
    window_size: int

    def routed(self, seed: int, rows: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Give each record its first route."""
        similarity = Similarity(self.model.vectors, self.weights, meaning=0)
        for batch in rows:
            for span in batches(batch["record"]):
                some = pa.table(batch[span])
                spellings = similarity.encode(some["record"].combine_chunks()).spellings
                yield from _with_routes(some, minhashes(spellings, similarity, seed)).to_batches()

    def clustered(self, seed: int, rows: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        """Cluster each window afresh, and give all the members of a cluster one route."""
        weights = tempered(self.weights) if self.min_similarity is None else self.weights
        similarity = Similarity(self.model.vectors, weights, self.meaning)
        for window in windows(rows, self.window_size):
            clustered = self._clustered(window.sort_by("record"), similarity, seed)
            yield from clustered.to_batches(_ROWS_PER_BATCH)

    def _clustered(self, window: pa.Table, similarity: Similarity, seed: int) -> pa.Table:
        records = window["record"].combine_chunks()
        neighbours = Neighbours(records, similarity, heeds_numbers=self.min_similarity is None)
        # A record with too few values to identify anything is dropped, so its rows stay alone.
        is_telling = neighbours.evidence >= similarity.enough / 2
        clusters, rivals = self._chosen(window, neighbours, np.flatnonzero(is_telling))

        lowest_ids = np.full(len(window), np.iinfo(np.int64).max)
        np.minimum.at(lowest_ids, clusters, window["id"].to_numpy())
        window = _with_column(window, "cluster", lowest_ids[clusters])
        window = _with_column(window, "rival", rivals)
        hashes = minhashes(neighbours.encoded.spellings, similarity, seed)
        return _with_routes(window, hashes[clusters]).filter(is_telling)

    def _chosen(self, window: pa.Table, neighbours: Neighbours, rows: Array) -> Chosen:
        copies = window["copies"].to_numpy()
        rivals = window["rival"].to_numpy()
        if self.min_similarity is None:
            return isolated_clusters(list(levels(neighbours, copies, rows, FLOOR)), rivals)
        *_, last = levels(neighbours, copies, rows, self.min_similarity)
        return Chosen(last.clusters, rivals)


def windows(rows: Iterable[pa.RecordBatch], size: int) -> Iterator[pa.Table]:
    """Cut rows that are sorted by route into windows of at most twice `size`, and one record.

    A route is cut only if it is larger than `size`. No cut depends on how the rows are batched.
    """
    waiting: list[pa.RecordBatch] = []
    waiting_size = 0
    for batch in rows:
        waiting.append(batch)
        waiting_size += pc.sum(batch["size"], min_count=0).as_py()
        while waiting_size > 2 * size:
            table = pa.Table.from_batches(waiting)
            window = table.slice(0, _window_length(table, size))
            yield window
            waiting = table.slice(len(window)).to_batches()
            waiting_size -= pc.sum(window["size"]).as_py()
    if waiting_size:
        yield pa.Table.from_batches(waiting)


def _window_length(table: pa.Table, size: int) -> int:
    ends = np.cumsum(table["size"].to_numpy())
    routes = table["route"].to_numpy()
    last_route = routes[np.searchsorted(ends, size)]
    to_end_of_route = int(np.searchsorted(routes, last_route, side="right"))
    to_limit = int(np.searchsorted(ends, 2 * size, side="right")) + 1
    return min(to_end_of_route, to_limit)


def _with_routes(table: pa.Table, hashes: Array) -> pa.Table:
    return _with_column(table, "route", hashes.view(np.int64) ^ table["key"].to_numpy())


def _with_column(table: pa.Table, name: str, values: Array) -> pa.Table:
    return table.set_column(table.column_names.index(name), name, pa.array(values))
