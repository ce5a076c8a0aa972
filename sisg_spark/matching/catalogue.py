"""The texts that a search function carries, and what it does with a batch of queries."""

from dataclasses import dataclass, field
from functools import lru_cache

import pyarrow as pa

from sisg_spark.errors import UsageError
from sisg_spark.matching.index import MAX_MATCHES, Index
from sisg_spark.matching.records import of_texts
from sisg_spark.matching.similarity import Similarity
from sisg_spark.matching.weights import Frequencies, Weights
from sisg_spark.ragged import Array
from sisg_spark.storage.location import unique
from sisg_spark.vectors.arguments import as_counts, as_text, list_column, null_rows
from sisg_spark.vectors.neighbours import Neighbours, each_with_its_k
from sisg_spark.vectors.served import ServedModel


@dataclass(frozen=True)
class Catalogue:
    """All that a search function carries to the executors."""

    model: ServedModel
    meaning: float
    packed_rows: bytes = field(compare=False, repr=False)
    # This stands for the rows when a process looks for their index, so megabytes are not compared.
    identity: str = field(default_factory=unique)

    @staticmethod
    def of(model: ServedModel, meaning: float, rows: list[pa.RecordBatch]) -> "Catalogue":
        """`rows` have the columns key and text."""
        return Catalogue(model, meaning, _packed(rows))

    def search(self, queries: pa.Array, k: pa.Array | None = None) -> pa.Array:
        k_by_row = as_counts(k, "k", default=10, rows=len(queries))
        largest_k = int(k_by_row.max(initial=0))
        if largest_k > MAX_MATCHES:
            raise UsageError(f"k must be at most {MAX_MATCHES:,}, not {largest_k:,}.")

        keys, index = _keys_and_index(self)
        records = of_texts(as_text(queries, "A search function"))

        def search_group(group: Array, largest_k: int) -> Neighbours:
            matches = index.search(records.take(group), max(largest_k, 1))
            return Neighbours(matches.rows, matches.similarities)

        rows, similarities = each_with_its_k(search_group, k_by_row)
        fields = [keys.take(rows.values), similarities]
        pairs = pa.StructArray.from_arrays(fields, ["key", "similarity"])
        return list_column(rows.starts, pairs, null_rows(queries, k))


def _packed(rows: list[pa.RecordBatch]) -> bytes:
    """Compress the rows. They are sorted first, because the earlier row wins a tie."""
    table = pa.Table.from_batches(rows).sort_by([("text", "ascending"), ("key", "ascending")])
    sink = pa.BufferOutputStream()
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    with pa.ipc.new_stream(sink, table.schema, options=options) as stream:
        stream.write(table)
    return bytes(sink.getvalue().to_pybytes())


@lru_cache(maxsize=2)
def _keys_and_index(catalogue: Catalogue) -> tuple[pa.Array, Index]:
    """Each Python process indexes the texts once."""
    rows = pa.ipc.open_stream(catalogue.packed_rows).read_all()
    keys = rows["key"].combine_chunks()
    records = of_texts(rows["text"].combine_chunks())
    del rows
    weights = Weights.of([Frequencies.of([records], columns=1)], columns=1)
    return keys, Index(records, Similarity(catalogue.model.vectors, weights, catalogue.meaning))
