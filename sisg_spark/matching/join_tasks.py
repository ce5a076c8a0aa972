"""What a task of the fuzzy join does. It reads batches with the columns side and record."""

from collections.abc import Iterable, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.matching.index import Index
from sisg_spark.matching.similarity import Similarity
from sisg_spark.matching.weights import Weights
from sisg_spark.vectors.arguments import list_column
from sisg_spark.vectors.served import ServedModel

# A task's rows are sorted by side, so all of its right records come before the first left one.
RIGHT = 0
LEFT = 1

# The cost is the similarity negated, and the doubt is the evidence negated. So one ascending sort
# puts the best match first, and breaks the last ties by the record that was found.
SCHEMA = "record binary, best array<struct<cost: float, doubt: float, found: binary>>"


def best_pairs(
    model: ServedModel, weights: Weights, k: int, meaning: float, rows: Iterable[pa.RecordBatch]
) -> Iterator[pa.RecordBatch]:
    """Index a task's right records, and yield the best of them for each left record as it comes."""
    right_batches = []
    right_records: pa.Array = None
    index = None
    for batch in rows:
        new_right_records = _records_on_side(batch, RIGHT)
        if len(new_right_records):
            right_batches.append(new_right_records)

        left_records = _records_on_side(batch, LEFT)
        if not len(left_records):
            continue
        if right_batches:  # These are the first left records, so the right side is complete.
            right_records = pa.concat_arrays(right_batches)
            right_batches = []
            index = Index(right_records, Similarity(model.vectors, weights, meaning))
        if index is None:  # No right record was hashed to this shard.
            continue

        matches = index.search(left_records, k)
        fields = [-matches.similarities, -matches.evidence, right_records.take(matches.rows.values)]
        pairs = pa.StructArray.from_arrays(fields, ["cost", "doubt", "found"])
        best = list_column(matches.rows.starts, pairs)
        yield pa.record_batch({"record": left_records, "best": best})


def _records_on_side(batch: pa.RecordBatch, side: int) -> pa.Array:
    return batch["record"].filter(pc.equal(batch["side"], side))
