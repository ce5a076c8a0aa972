"""Reading one of fastText's files, old or new: its arguments, its dictionary and its matrices."""

import contextlib
import io
import shutil
import struct
import tempfile
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from sisg_spark.errors import UsageError
from sisg_spark.model import fasttext_format as layout
from sisg_spark.ragged import Array
from sisg_spark.settings import RULES
from sisg_spark.storage.cache import cache_folder
from sisg_spark.storage.location import Location

_LONGEST_WORD = 1 << 20  # bytes
_COPY_BYTES = 1 << 22
_LAST_VERSION_WITHOUT_SUBWORDS = 11  # of a classifier, whatever its arguments say

_QUANTISED = "is quantised, and no longer holds its vectors. Import the .bin that it was made from"
_TRUNCATED = "is truncated. Copy it again"
_WRONG_SHAPE = "is damaged: a matrix has the wrong shape"


def is_bin(head: bytes) -> bool:
    """Tell a .bin from text. An old one has no signature, but starts with two small integers."""
    has_signature = head.startswith(struct.pack("<i", layout.MAGIC))
    has_small_integers = head[2:4] == b"\0\0" and head[6:8] == b"\0\0"
    return has_signature or has_small_integers


@contextlib.contextmanager
def local_copy(stream: Any) -> Iterator[Any]:
    """Copy a compressed or a remote file, since a .bin is read in several passes and out of order.

    The copy has no name, so nobody else can open it, and a killed process leaves nothing.
    """
    with tempfile.TemporaryFile(dir=cache_folder("downloads")) as copy:
        shutil.copyfileobj(stream, copy, _COPY_BYTES)
        yield copy


class Dense(NamedTuple):
    offset: int  # of its first value in the file
    rows: int


class Quantised(NamedTuple):
    codes: Array  # (rows, bands)
    centroids: list[Array]  # for each band, (256, its width)
    lengths: Array  # by which each row is multiplied

    @property
    def rows(self) -> int:
        return len(self.codes)

    def decoded(self, numbers: Array) -> Array:
        codes = self.codes[numbers]
        bands = [centroids[codes[:, band]] for band, centroids in enumerate(self.centroids)]
        rows: Array = np.hstack(bands) * self.lengths[numbers, None]
        return rows


class Entries(NamedTuple):
    """The dictionary's words, or its labels, in the file's order."""

    names: pa.Array  # as bytes
    counts: Array


class FastTextFile:
    """Reads and checks all but a dense matrix's values when it is made. `rows` reads those."""

    def __init__(self, file: Location, stream: Any) -> None:
        self._file = file
        self._stream = stream
        self.invalid_words = 0  # among those that `decoded` has seen
        self._size = stream.seek(0, io.SEEK_END)
        stream.seek(0)

        self._version = self._read_version()
        self.arguments = self._read_arguments()
        # `kept_buckets` has the pairs of the pruning table, and is None if nothing was pruned.
        self.words, self.labels, self.kept_buckets = self._read_dictionary()
        buckets = self.arguments.buckets if self.kept_buckets is None else len(self.kept_buckets)

        self.inputs = self._read_matrix(may_be_quantised=True)
        if self.inputs.rows != len(self.words.names) + buckets:
            raise self.error("is damaged: its input matrix does not match its dictionary")
        self.outputs = self._read_matrix(may_be_quantised=isinstance(self.inputs, Quantised))
        predicted = self.labels if self.is_classifier else self.words
        if self.outputs.rows != len(predicted.names) or stream.tell() != self._size:
            raise self.error("is damaged: its output matrix does not match its dictionary")

    @property
    def is_classifier(self) -> bool:
        return self.arguments.model == layout.SUPERVISED

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments that are settings of ours."""
        names = ["dim", "epochs", "min_count", "buckets", "minn", "maxn"]
        if not self.is_classifier:
            names += ["window", "negatives", "frequent_threshold"]
        return {name: getattr(self.arguments, name) for name in names}

    def rows(self, matrix: Dense | Quantised, numbers: Array) -> Array:
        with np.errstate(all="ignore"):
            if isinstance(matrix, Dense):
                rows = self._read_rows(matrix, numbers)
            else:
                rows = matrix.decoded(numbers)
        if not np.isfinite([rows.min(), rows.max()]).all():
            raise self.error("has NaN or infinite weights")
        return rows

    def decoded(self, names: pa.Array) -> pa.Array:
        """Return words or labels as strings, with \\xNN for each byte that is not UTF-8."""
        strings = []
        for raw in names.to_pylist():
            string = raw.decode(errors="backslashreplace")
            if string.encode() != raw:
                self.invalid_words += 1
            strings.append(string)
        return pa.array(strings, pa.large_string())

    def error(self, problem: str) -> UsageError:
        return UsageError(f"{self._file} {problem}.")

    def _read_rows(self, matrix: Dense, numbers: Array) -> Array:
        """Each run of consecutive rows takes one read."""
        dim = self.arguments.dim
        rows = np.empty((len(numbers), dim), "<f4")
        jumps = np.flatnonzero(np.diff(numbers) != 1) + 1
        for start, stop in pairwise([0, *jumps.tolist(), len(numbers)]):
            run = rows[start:stop]
            self._stream.seek(matrix.offset + 4 * dim * int(numbers[start]))
            if self._stream.readinto(run.data.cast("B")) != run.nbytes:
                raise self.error("is truncated")
        return rows

    # The parts of the file, in their order

    def _read_version(self) -> int | None:
        """Return None if the file has no signature."""
        magic, version = self._read_record(layout.SIGNATURE)
        if magic != layout.MAGIC:
            self._stream.seek(0)
            return None
        if version > layout.VERSION:
            raise self.error(f"has fastText's format version {version}, which is unknown")
        return int(version)

    def _read_arguments(self) -> layout.Arguments:
        arguments = layout.Arguments(*self._read_record(layout.ARGUMENTS))
        if _is_floret(arguments):
            raise self.error(
                "is a model of floret, whose hashes are not fastText's. Import the .vec that "
                "floret's save_vectors writes"
            )
        has_negative_size = min(arguments.minn, arguments.maxn, arguments.buckets) < 0
        is_classifier = arguments.model == layout.SUPERVISED and arguments.loss in layout.LOSSES
        if has_negative_size or not (is_classifier or arguments.model in layout.ALGORITHMS):
            raise self.error("is not a fastText model")
        RULES["dim"].checked(f"{self._file}: dim", arguments.dim)
        RULES["maxn"].checked(f"{self._file}: maxn", arguments.maxn)

        if is_classifier and self._version is None:
            raise self.error("is a classifier from before 2017, which fastText no longer reads")
        has_subwords = arguments.buckets > 0 and arguments.minn <= arguments.maxn
        if is_classifier and (self._version or 0) <= _LAST_VERSION_WITHOUT_SUBWORDS:
            has_subwords = False
        return arguments if has_subwords else arguments._replace(maxn=0)

    def _read_dictionary(self) -> tuple[Entries, Entries, Array | None]:
        entry_count, word_count, _, _ = self._read_record(layout.DICTIONARY)
        [kept_count] = self._read_record(layout.PRUNING) if self._version else [layout.NOT_PRUNED]
        if kept_count > 0 and not self.is_classifier:
            raise self.error(_QUANTISED)
        if not 0 < word_count <= entry_count:
            raise self.error("is damaged: its dictionary has no words")
        if self.is_classifier and word_count == entry_count:
            raise self.error("is a classifier with no labels")

        names, counts = self._read_entries(entry_count)
        words = Entries(names[:word_count], counts[:word_count])
        labels = Entries(names[word_count:], counts[word_count:])
        if kept_count < 0 or not self.is_classifier:
            return words, labels, None
        kept = self._read_array("<i4", 2 * kept_count).reshape(-1, 2)
        is_in_range = (kept >= 0) & (kept < [self.arguments.buckets, kept_count])
        if not is_in_range.all() or len(np.unique(kept[:, 0])) < kept_count:
            raise self.error("is damaged in its pruning table")
        return words, labels, kept

    def _read_entries(self, count: int) -> Entries:
        names: list[bytes] = []
        counts = []
        block = b""
        start = 0  # of the next entry in `block`
        while len(names) < count:
            name_end = block.find(b"\0", start)
            entry_end = name_end + 1 + layout.ENTRY.size
            if name_end < 0 or entry_end > len(block):
                more = self._stream.read(_LONGEST_WORD)
                if not more or len(block) - start > _LONGEST_WORD:
                    raise self.error("is truncated or damaged in its dictionary")
                block = block[start:] + more
                start = 0
                continue
            occurrences, _ = layout.ENTRY.unpack_from(block, name_end + 1)
            names.append(block[start:name_end])
            counts.append(occurrences)
            start = entry_end
        unused_bytes = len(block) - start
        self._stream.seek(self._stream.tell() - unused_bytes)
        return Entries(pa.array(names, pa.large_binary()), np.array(counts, np.int64))

    def _read_matrix(self, *, may_be_quantised: bool) -> Dense | Quantised:
        [is_quantised] = self._read_record(layout.QUANTISED) if self._version else [False]
        if is_quantised and not self.is_classifier:
            raise self.error(_QUANTISED)
        if is_quantised and may_be_quantised:
            return self._read_quantised()

        rows, dim = self._read_record(layout.SHAPE)
        if dim != self.arguments.dim or rows < 0:
            raise self.error(_WRONG_SHAPE)
        offset = self._stream.tell()
        if offset + 4 * rows * dim > self._size:
            raise self.error(_TRUNCATED)
        self._stream.seek(offset + 4 * rows * dim)
        return Dense(offset, rows)

    def _read_quantised(self) -> Quantised:
        has_lengths, rows, dim, code_count = self._read_record(layout.QUANTISED_SHAPE)
        if dim != self.arguments.dim or min(rows, code_count) < 0:
            raise self.error(_WRONG_SHAPE)
        codes = self._read_array("u1", code_count)
        centroids = self._read_centroids(dim)
        if code_count != rows * len(centroids):
            raise self.error(_WRONG_SHAPE)
        lengths = np.ones(rows, np.float32)
        if has_lengths:
            length_codes = self._read_array("u1", rows)
            lengths = self._read_centroids(1)[0][length_codes, 0]
        return Quantised(codes.reshape(rows, len(centroids)), centroids, lengths)

    def _read_centroids(self, dim: int) -> list[Array]:
        columns, bands, width, last_width = self._read_record(layout.QUANTISER)
        fill_a_row = dim == columns == (bands - 1) * width + last_width
        if min(bands, width, last_width) < 1 or not fill_a_row:
            raise self.error(_WRONG_SHAPE)
        widths = [width] * (bands - 1) + [last_width]
        return [
            self._read_array("<f4", layout.CENTROIDS * each).reshape(-1, each) for each in widths
        ]

    def _read_array(self, kind: str, count: int) -> Array:
        return np.frombuffer(self._read(count * np.dtype(kind).itemsize), kind)

    def _read_record(self, record: struct.Struct) -> tuple[Any, ...]:
        return record.unpack(self._read(record.size))

    def _read(self, size: int) -> bytes:
        if self._stream.tell() + size > self._size:
            raise self.error(_TRUNCATED)
        return bytes(self._stream.read(size))


def _is_floret(arguments: layout.Arguments) -> bool:
    """floret writes its mode and its number of hashes where our last two arguments would be."""
    mode = arguments.rate_updates
    threshold_bytes = struct.pack("<d", arguments.frequent_threshold)
    hash_count = int.from_bytes(threshold_bytes[:4], "little")
    return mode in (1, 2) and 1 <= hash_count <= 4
