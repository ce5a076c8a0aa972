"""Unpacking a model into arrays, which all the processes of a machine memory-map.

The unpacked copy is named by the model's version, which is a hash of its content. So the copy is
never stale, whatever has since been written to the model's path.
"""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa

from sisg_spark.model.format import Manifest, check_has_vectors, read_table
from sisg_spark.model.token_tables import flattened, unflattened, words_by_table
from sisg_spark.ragged import Array, Ragged
from sisg_spark.storage.location import Location
from sisg_spark.storage.records import to_json
from sisg_spark.text.lexicon import UNKNOWN, Lexicon
from sisg_spark.text.strings import from_bytes, to_bytes
from sisg_spark.text.word_index import HashTable, WordIndex
from sisg_spark.vectors.model_cache import CachedModel, model_folder

# A model with more buckets than this finds a bucket's row by binary search, and not in a table.
_MAX_INDEXED_BUCKETS = 1 << 24


class Rows(NamedTuple):
    """A table of vectors. A compressed one holds bytes, each of which is a place in `levels`."""

    values: Array
    levels: Array  # empty unless the table is compressed

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def take(self, rows: Array | list[int] | slice, axis: int = 0) -> Array:
        """Return some rows as floats."""
        stored = self.values[rows] if isinstance(rows, slice) else self.values.take(rows, axis)
        floats: Array = self.levels.take(stored) if len(self.levels) else stored
        return floats

    def take_into(self, rows: Array, floats: Array) -> None:
        """Write some rows as floats. UNKNOWN gets the first row."""
        # The mode "clip" spares NumPy a temporary copy of the result.
        if len(self.levels):
            self.levels.take(self.values.take(rows, axis=0, mode="clip"), out=floats, mode="clip")
        else:
            self.values.take(rows, axis=0, out=floats, mode="clip")


class MappedModel(NamedTuple):
    """The arrays that look-up needs. Each is a file in the cache, named after its field."""

    word_starts: Array  # where each word starts in `word_bytes`
    word_bytes: Array
    fingerprints: Array  # with `positions`, the index of the `Lexicon`
    positions: Array
    first_in_slot: Array  # with the next two, the hash table of the `WordIndex`
    next_in_slot: Array
    word_keys: Array
    counts: Array
    vectors: Array  # (words, dim)
    norms: Array  # the length of each word's vector
    buckets: Array  # the buckets that have a row in `subwords`, ascending
    bucket_rows: Array  # the row of every bucket, or UNKNOWN; empty if there are too many
    subwords: Array  # (len(buckets), dim)
    word_levels: Array  # what each byte stands for in a compressed table; otherwise empty
    subword_levels: Array
    rules: Array  # one text: the rules for tokens and for n-grams, as JSON
    table_sizes: Array  # how many words each of the tokenizer's tables has
    table_word_starts: Array
    table_word_bytes: Array

    @property
    def words_by_table(self) -> dict[str, pa.Array]:
        return unflattened(self.table_sizes, self.table_word_starts, self.table_word_bytes)

    @property
    def lexicon(self) -> Lexicon:
        words = from_bytes(Ragged(self.word_starts, self.word_bytes))
        return Lexicon(words, self.fingerprints, self.positions)

    @property
    def word_index(self) -> WordIndex:
        words = Ragged(self.word_starts, self.word_bytes)
        table = HashTable(self.first_in_slot, self.next_in_slot, self.word_keys)
        return WordIndex(words, table)


def map_model(model: Location, manifest: Manifest) -> MappedModel:
    """Map this machine's copy of the model. Unpack it first if there is no complete one."""
    check_has_vectors(model, manifest)
    size = sum(file.size for file in manifest.served)
    cached = _cached_model(manifest.version)
    return MappedModel(*cached.map_or_unpack(size, partial(_unpack, model, manifest)))


def map_if_cached(version: str) -> MappedModel | None:
    """Map this machine's copy of a version, if it has a complete one."""
    arrays = _cached_model(version).map_arrays()
    return MappedModel(*arrays) if arrays else None


def _cached_model(version: str) -> CachedModel:
    return CachedModel(model_folder(version), MappedModel._fields)


def _unpack(model: Location, manifest: Manifest, cached: CachedModel) -> None:
    """Write every array. The two tables of vectors are streamed, and the rest are small."""
    words = []
    counts = []
    norms = []
    with cached.create("vectors") as file:
        for batch in _write_vectors(model, manifest, "words", file):
            words.append(batch["word"])
            counts.append(batch["count"])
            norms.append(np.linalg.norm(batch["vector"], axis=1))

    bucket_batches = [np.zeros(0, np.int32)]  # A model with no n-grams adds none.
    with cached.create("subwords") as file:
        for batch in _write_vectors(model, manifest, "subwords", file):
            bucket_batches.append(batch["bucket"])
    buckets = np.concatenate(bucket_batches)

    lexicon = Lexicon.of(pa.concat_arrays(words))
    word_starts, word_bytes = to_bytes(lexicon.words)
    rules = json.dumps(to_json([manifest.tokenizer, manifest.subwords]))
    small_arrays = {
        "word_starts": word_starts,
        "word_bytes": word_bytes,
        "fingerprints": lexicon.fingerprints,
        "positions": lexicon.positions,
        **HashTable.of(Ragged(word_starts, word_bytes))._asdict(),
        "counts": np.concatenate(counts),
        "norms": np.concatenate(norms),
        "buckets": buckets,
        "bucket_rows": _rows_by_bucket(buckets, manifest.subwords.buckets),
        "word_levels": _levels(manifest, "words"),
        "subword_levels": _levels(manifest, "subwords"),
        "rules": np.array([rules]),
        **flattened(words_by_table(model, manifest)),
    }
    cached.save(small_arrays)


def _levels(manifest: Manifest, table: str) -> Array:
    return np.array(manifest.levels.get(table, []), np.float32)


def _rows_by_bucket(stored_buckets: Array, bucket_count: int) -> Array:
    if bucket_count > _MAX_INDEXED_BUCKETS or not len(stored_buckets):
        return np.zeros(0, np.int32)
    rows = np.full(bucket_count, UNKNOWN, np.int32)
    rows[stored_buckets] = np.arange(len(stored_buckets))
    return rows


def _write_vectors(
    model: Location, manifest: Manifest, table: str, file: BinaryIO
) -> Iterator[dict[str, Any]]:
    """Write a table's vectors to a .npy file, and yield each batch for its other columns.

    The file is written and not mapped, so that a full disk gives an error and not a crash.
    """
    levels = _levels(manifest, table)
    is_compressed = len(levels) > 0
    dtype = "|u1" if is_compressed else "<f4"
    shape = (manifest.rows(table), manifest.dim)
    header = {"descr": dtype, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file, header)

    for batch in read_table(model, manifest, table):
        values = batch["vector"]
        if is_compressed:
            values = np.searchsorted(levels, values)
        file.write(values.astype(dtype, copy=False).data)
        yield batch
