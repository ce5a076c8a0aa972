"""The stored model, for reader and writer alike. docs/format.md describes it."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sisg_spark.errors import UsageError
from sisg_spark.ragged import Array
from sisg_spark.storage import records
from sisg_spark.storage.location import UNIQUE, Location, unique
from sisg_spark.storage.records import read_versioned
from sisg_spark.text.inline_labels import LABEL_PREFIX
from sisg_spark.text.ngrams import Subwords
from sisg_spark.text.phrases import WORD_COLUMNS
from sisg_spark.text.tokenizers import RULES_VERSION, TOKENIZERS, TokenizerRules

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
_VECTOR = pa.list_(pa.float32())
_PHRASES = pa.schema(
    dict.fromkeys(WORD_COLUMNS, pa.string()) | {"count": pa.int64(), "score": pa.float64()}
)
TABLES = {
    "words": pa.schema({"word": pa.string(), "count": pa.int64(), "vector": _VECTOR}),
    "subwords": pa.schema({"bucket": pa.int32(), "vector": _VECTOR}),
    "ngrams": pa.schema(
        {"ngram": pa.string(), "count": pa.int64(), "words": pa.int64(), "bucket": pa.int32()}
    ),
    "training": pa.schema({"word": pa.string(), "input": _VECTOR, "context": _VECTOR}),
    "labels": pa.schema({"label": pa.string(), "count": pa.int64(), "vector": _VECTOR}),
    "casing": pa.schema({"word": pa.string()}),
    "compounds": _PHRASES,
    "phrases": _PHRASES,
    "waiting": pa.schema({"mark": pa.int32()}),
    "held_out": pa.schema({"lot": pa.float64(), "tokens": pa.list_(pa.string())}),
}
# Up to release 0.2.0, held_out/ had some of the user's sentences. It is never written or copied.
WRITTEN_TABLES = ("words", "subwords", "ngrams", "training", "waiting")
VECTOR_TABLES = ("words", "subwords")
TOKEN_TABLES = ("casing", "compounds", "phrases")  # A model has only those that it needs.
SERVED_TABLES = (*VECTOR_TABLES, "labels", *TOKEN_TABLES)  # Look-up reads only these.
MARKER = "being-replaced.parquet"  # A table holds this file while it changes: see switch.py.

_ANY_TABLE = f"({'|'.join(TABLES)})"
FILE_NAME = re.compile(rf"{_ANY_TABLE}/part-\d+-{UNIQUE}\.parquet")
_MARKER_NAME = rf"{_ANY_TABLE}/{re.escape(MARKER)}"
# This matches every path in a model's folder that we may have written.
MODEL_NAMES = re.compile("|".join([FILE_NAME.pattern, _MARKER_NAME, re.escape(MANIFEST), *TABLES]))

# These settings define the loss, so two models' losses compare only if they are equal.
OBJECTIVE = ("algorithm", "window", "negatives", "frequent_threshold")
PART_FLOATS = 1 << 23  # This is a good size for one file of vectors.
_GROUP_BYTES = 8 << 20  # Row groups are small, so that Spark reads them with little memory.


def now() -> str:
    """Return the time as it is stored. Such texts sort as their times do."""
    return datetime.now(UTC).isoformat(timespec="microseconds")


@dataclass(frozen=True)
class StoredFile:
    """What the manifest records of one file."""

    path: str  # It is relative to the model's folder.
    rows: int
    size: int
    sha256: str

    @property
    def table(self) -> str:
        return self.path.partition("/")[0]


class Part(NamedTuple):
    """The content of one file of a table."""

    table: str
    rows: int
    content: bytes | memoryview

    def described(self, number: int) -> StoredFile:
        """Return the manifest's record of this content, under a name that no other file has had."""
        path = f"{self.table}/part-{number:05}-{unique()}.parquet"
        checksum = hashlib.sha256(self.content).hexdigest()
        return StoredFile(path, self.rows, len(self.content), checksum)

    def write(self, model: Location, number: int) -> StoredFile:
        stored = self.described(number)
        with (model / stored.path).create(durable=True) as file:
            file.write(self.content)
        return stored


@dataclass(frozen=True, kw_only=True)
class ClassifierRules:
    """How a classifier gets from tokens to probabilities, beside its character n-grams."""

    loss: str  # softmax, ova, hs or ns, as fastText calls them
    word_ngrams: int
    is_pruned: bool = False  # Then a bucket with no row is left out. Otherwise it counts as zeros.
    offset: list[float] = field(default_factory=list)  # It is added to the mean of a text's rows.
    label_prefix: str = LABEL_PREFIX  # What fastText's file has before each label.
    # A text gets labels only if it has a known word, or a token with more than this share of its
    # character n-grams known. With None, every text gets them, as in fastText.
    least_known: float | None = None


@dataclass(frozen=True, kw_only=True)
class Manifest:
    """The description of a model. It is written last, so it also says that the model is whole."""

    created: str = field(default_factory=now)
    started: str = ""  # When its run began to read the input. An imported model has no such time.
    run: str = field(default_factory=unique)  # A resumed run keeps its name.
    settings: dict[str, Any]
    tokenizer: TokenizerRules
    classifier: ClassifierRules | None = None  # Word vectors have none.
    offset: list[float] = field(default_factory=list)  # What centring took from every input row.
    levels: dict[str, list[float]] = field(default_factory=dict)  # A compressed table's values.
    aligned_to: str | None = None  # The version onto which it was rotated.
    aligned_from: str | None = None  # Its own version before that.
    corpus: dict[str, Any] = field(default_factory=dict)
    plan: dict[str, Any] = field(default_factory=dict)
    rounds: list[dict[str, Any]] = field(default_factory=list)
    learnt: list[str] = field(default_factory=list)  # Digests of the inputs, which updates skip.
    files: list[StoredFile]  # Each table's rows are in this order.

    @property
    def dim(self) -> int:
        """The length of the stored rows. A classifier leaves out columns that are all zeros."""
        if self.classifier and self.classifier.offset:
            return len(self.classifier.offset)
        return int(self.settings["dim"])

    @property
    def subwords(self) -> Subwords:
        return Subwords.of_settings(self.settings)

    @property
    def is_imported(self) -> bool:
        return "imported_from" in self.corpus

    @property
    def run_time(self) -> str:
        """The time that orders two runs: the one that started later has seen newer text."""
        return self.started or self.created

    @property
    def last_full_training(self) -> str:
        return str(self.corpus.get("last_full_training", self.run_time))

    @property
    def full_training_losses(self) -> dict[str, float]:
        """The losses with which the last full training ended, where they are known."""
        if self.settings.get("update"):
            return dict(self.corpus.get("full_training_losses", {}))
        last_round = self.rounds[-1] if self.rounds else {}
        names = ("held_out_loss", "training_loss")
        return {name: last_round[name] for name in names if last_round.get(name)}

    @property
    def version(self) -> str:
        """Identify the model by what decides its answers, wherever and whenever it was written."""
        # Stored manifests are checked against this, so what goes in must never change.
        ngrams = {key: getattr(self.subwords, key) for key in ("minn", "maxn", "buckets", "jamo")}
        tokens = {key: getattr(self.tokenizer, key) for key in ("name", "version", "spell_digits")}
        served = [[file.rows, file.sha256] for file in self.served]
        content = [self.dim, ngrams, tokens, self.levels, served]
        if added := self._added_in_format_2():
            content.append(added)
        encoded = json.dumps(content, sort_keys=True).encode()
        return hashlib.sha256(encoded).hexdigest()[:16]

    @property
    def format_version(self) -> int:
        """The oldest format that holds the model, so that as many releases as can will read it."""
        return FORMAT_VERSION if self._added_in_format_2() or self.table("waiting") else 1

    def _added_in_format_2(self) -> dict[str, Any]:
        """Return what decides the answers, and a reader of format 1 would overlook."""
        added = {key: getattr(self.tokenizer, key) for key in ("scripts", "icu", "capital_i")}
        added["script_ngrams"] = self.subwords.script_ngrams
        added["classifier"] = records.to_json(self.classifier)
        added["tables"] = [table for table in TOKEN_TABLES if self.table(table)]
        return {key: value for key, value in added.items() if value}

    @property
    def served(self) -> list[StoredFile]:
        """The files that look-up reads."""
        return [file for table in SERVED_TABLES for file in self.table(table)]

    def table(self, name: str) -> list[StoredFile]:
        return [file for file in self.files if file.table == name]

    def rows(self, table: str) -> int:
        return sum(file.rows for file in self.table(table))

    def to_json(self) -> dict[str, Any]:
        versions = {"format_version": self.format_version, "version": self.version}
        return {**versions, **records.to_json(self)}


def imported_manifest(
    source: str,
    settings: dict[str, Any],
    classifier: ClassifierRules | None,
    files: list[StoredFile],
) -> Manifest:
    """Describe a model from another tool's file, whose name is `source`."""
    return Manifest(
        settings=settings | {"tokenizer": "fasttext"},
        tokenizer=TokenizerRules("fasttext", 1),
        classifier=classifier,
        corpus={"imported_from": source},
        files=files,
    )


def write_manifest(model: Location, manifest: Manifest, name: str = MANIFEST) -> None:
    records.write_versioned(model / name, manifest.format_version, manifest.to_json())


def read_manifest(model: Location) -> Manifest:
    file = model / MANIFEST
    entry = model.stat()
    if not entry:
        raise UsageError(f"There is no model at {model}: the path does not exist.")
    if not entry.is_folder:
        raise UsageError(
            f"{model} is not a finished model, but a file. sisg import makes a model of "
            "another tool's file."
        )
    if not file.exists():
        raise UsageError(f"{model} is not a finished model: it has no {MANIFEST}.")
    try:
        manifest, data = read_versioned(file, [Manifest] * FORMAT_VERSION)
        has_its_version = manifest.version == data["version"]
    except UsageError:  # It is a ValueError too, but has a message of its own.
        raise
    except (records.DamagedRecordError, ValueError, KeyError, TypeError) as error:
        raise damaged(file, f"it cannot be read ({error})") from None
    if manifest.tokenizer.name not in TOKENIZERS or manifest.tokenizer.version > RULES_VERSION:
        raise records.too_new(file, f"the tokenizer {records.to_json(manifest.tokenizer)}")
    names_only_our_files = all(FILE_NAME.fullmatch(stored.path) for stored in manifest.files)
    if not (has_its_version and names_only_our_files):
        raise damaged(file, "it has been altered")
    return manifest


def write_part(
    model: Location, table: str, number: int, columns: Mapping[str, Any], *, quantised: bool = False
) -> StoredFile:
    """Write one file of a table."""
    return encode_part(table, columns, quantised=quantised).write(model, number)


def encode_part(table: str, columns: Mapping[str, Any], *, quantised: bool = False) -> Part:
    """Encode rows of a table as Parquet. A two-dimensional array is a column of vectors."""
    schema = TABLES[table]
    arrays = [_to_column(columns[name]) for name in schema.names]
    data = pa.table(arrays, schema.names).cast(schema)

    scalar_columns = [column.name for column in schema if not pa.types.is_list(column.type)]
    encoding: dict[str, Any]
    if quantised:  # With at most 255 distinct values, a dictionary stores each in a byte.
        encoding = {"compression": "zstd", "use_dictionary": ["vector.list.element"]}
    else:  # Vectors of arbitrary floats do not compress.
        encoding = {"compression": dict.fromkeys(scalar_columns, "snappy"), "use_dictionary": False}
    group_rows = max(len(data) * _GROUP_BYTES // max(data.nbytes, 1), 1)

    sink = pa.BufferOutputStream()
    pq.write_table(
        data, sink, row_group_size=group_rows, write_statistics=scalar_columns, **encoding
    )
    return Part(table, len(data), memoryview(sink.getvalue()))


def counts_or_zipf(counts: Array) -> Array:
    """Return the words' counts. If an imported file had none, estimate them by Zipf's law."""
    if counts[0]:
        return counts
    ranks = np.arange(1, len(counts) + 1)
    estimates: Array = 5 * len(counts) / ranks  # The rarest word gets 5, the usual minimum count.
    return estimates


def empty_subwords(dim: int) -> dict[str, Array]:
    """Return the columns of a model with no n-grams, whose table still has one readable file."""
    return {"bucket": np.zeros(0, np.int32), "vector": np.zeros((0, dim), np.float32)}


def read_checked(model: Location, stored: StoredFile) -> bytes:
    """Return a file's bytes if they are those that the manifest lists."""
    file = model / stored.path
    try:
        content = file.read()
    except FileNotFoundError:
        raise damaged(file, "it is missing") from None
    if len(content) != stored.size:
        raise damaged(file, f"it has {len(content):,} bytes, not {stored.size:,}")
    if hashlib.sha256(content).hexdigest() != stored.sha256:
        raise damaged(file, "its checksum is wrong")
    return content


def read_table(model: Location, manifest: Manifest, table: str) -> Iterator[dict[str, Any]]:
    """Yield a table's columns a few rows at a time: strings as Arrow's, all else as NumPy's."""
    for stored in manifest.table(table):
        yield from read_part(model, stored)


def read_part(model: Location, stored: StoredFile) -> Iterator[dict[str, Any]]:
    file = pq.ParquetFile(pa.BufferReader(read_checked(model, stored)))
    for group in range(file.num_row_groups):
        rows = file.read_row_group(group, TABLES[stored.table].names, use_threads=False)
        if len(rows):
            yield {name: _from_column(rows[name].combine_chunks()) for name in rows.column_names}


def check_has_vectors(model: Location, manifest: Manifest) -> None:
    if manifest.classifier:
        raise UsageError(f"{model} is a classifier, and this needs word vectors.")


def damaged(file: Location, how: str) -> UsageError:
    return UsageError(f"{file} is damaged: {how}. Copy the model again, or retrain it.")


def vector_column(vectors: Array, missing: Array | None = None) -> pa.Array:
    """Wrap a matrix as an Arrow array<float>, NULL where `missing` says."""
    rows, dim = vectors.shape
    offsets = pa.array(np.arange(rows + 1) * dim, pa.int32())
    values = pa.array(np.ascontiguousarray(vectors, np.float32).reshape(-1))
    mask = pa.array(missing) if missing is not None and missing.any() else None
    return pa.ListArray.from_arrays(offsets, values, mask=mask)


def _to_column(values: Any) -> Any:
    is_matrix = getattr(values, "ndim", 1) == 2
    return vector_column(values) if is_matrix else values


def _from_column(column: pa.Array) -> Any:
    if pa.types.is_list(column.type):
        return column.flatten().to_numpy().reshape(len(column), -1)
    if pa.types.is_string(column.type):
        return column.cast(pa.large_string())
    return column.to_numpy()
