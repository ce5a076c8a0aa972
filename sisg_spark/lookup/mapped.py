"""A machine's one unpacked copy of each model, which all its processes memory-map.

Copies are named by the model's version, which is a hash of its content. So a copy is never stale,
whatever has since been written to the model's path.
"""

import contextlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from filelock import BaseFileLock, FileLock, Timeout

from sisg_spark.errors import UsageError
from sisg_spark.model.format import Manifest, read_table
from sisg_spark.ragged import Array, Ragged
from sisg_spark.storage.cache import cache_folder
from sisg_spark.storage.location import Location
from sisg_spark.storage.records import to_json
from sisg_spark.text.lexicon import UNKNOWN, Lexicon
from sisg_spark.text.strings import from_bytes, to_bytes

_DEFAULT_SIZE = "20g"
_MAX_INDEXED_BUCKETS = 1 << 24
_LAYOUT = 1  # of an unpacked copy


class Rows(NamedTuple):
    """A table of floats, or of bytes that stand for `levels`."""

    values: Array
    levels: Array

    @property
    def shape(self) -> tuple[int, ...]:
        return self.values.shape

    def take(self, rows: Array | slice, axis: int = 0) -> Array:
        found = self.values[rows] if isinstance(rows, slice) else self.values.take(rows, axis)
        decoded: Array = self.levels.take(found) if len(self.levels) else found
        return decoded


class MappedModel(NamedTuple):
    """The arrays that look-up needs, a file each."""

    word_starts: Array
    word_bytes: Array
    fingerprints: Array
    positions: Array
    counts: Array
    vectors: Array
    norms: Array
    buckets: Array  # ascending
    bucket_rows: Array  # the row of every bucket, or UNKNOWN; empty if there are too many
    subwords: Array
    word_levels: Array  # what each byte stands for in a compressed table; otherwise empty
    subword_levels: Array
    rules: Array  # one text: the rules for tokens and for n-grams, as JSON

    @property
    def lexicon(self) -> Lexicon:
        words = from_bytes(Ragged(self.word_starts, self.word_bytes))
        return Lexicon(words, self.fingerprints, self.positions)


def map_model(model: Location, manifest: Manifest) -> MappedModel:
    """Map this machine's copy of the model, making it first if there is none."""
    folder = folder_of(manifest.version)
    with _locked(folder):
        try:
            unpacked = _map(folder)
        except (FileNotFoundError, ValueError, EOFError):  # not made yet, or cleaned up in part
            _make_room(folder, sum(file.size for file in manifest.served))
            _write(model, manifest, folder)
            unpacked = _map(folder)
    return unpacked


def map_if_cached(version: str) -> MappedModel | None:
    """Map this machine's copy of a version, if it has one."""
    with contextlib.suppress(FileNotFoundError, ValueError, EOFError):
        return _map(folder_of(version))
    return None


def folder_of(version: str) -> Path:
    return cache_folder("models") / f"{version}-{_LAYOUT}"


def _map(folder: Path) -> MappedModel:
    os.utime(folder)  # which marks it as used
    files = (np.load(folder / f"{name}.npy", mmap_mode="r") for name in MappedModel._fields)
    return MappedModel(*map(np.asarray, files))


def _write(model: Location, manifest: Manifest, folder: Path) -> None:
    draft = folder.with_suffix(".draft")
    for leftover in (draft, folder):
        shutil.rmtree(leftover, ignore_errors=True)
    draft.mkdir()
    try:
        small = {
            "word_levels": np.array(manifest.levels.get("words", []), np.float32),
            "subword_levels": np.array(manifest.levels.get("subwords", []), np.float32),
        }
        words, counts, norms, buckets = [], [], [], []
        for batch in _copied(model, manifest, "words", draft / "vectors.npy"):
            words.append(batch["word"])
            counts.append(batch["count"])
            norms.append(np.linalg.norm(batch["vector"], axis=1))
        for batch in _copied(model, manifest, "subwords", draft / "subwords.npy"):
            buckets.append(batch["bucket"])
        lexicon = Lexicon.of(pa.concat_arrays(words))
        small["word_starts"], small["word_bytes"] = to_bytes(lexicon.words)
        small["fingerprints"], small["positions"] = lexicon.fingerprints, lexicon.positions
        small["counts"], small["norms"] = np.concatenate(counts), np.concatenate(norms)
        small["buckets"] = np.concatenate([np.zeros(0, np.int32), *buckets])
        small["bucket_rows"] = _rows_by_bucket(small["buckets"], manifest.subwords.buckets)
        small["rules"] = np.array([json.dumps(to_json([manifest.tokenizer, manifest.subwords]))])
        for name, array in small.items():
            np.save(draft / f"{name}.npy", array)
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _rows_by_bucket(reached: Array, buckets: int) -> Array:
    if buckets > _MAX_INDEXED_BUCKETS or not len(reached):
        return np.zeros(0, np.int32)
    rows = np.full(buckets, UNKNOWN, np.int32)
    rows[reached] = np.arange(len(reached))
    return rows


def _copied(
    model: Location, manifest: Manifest, table: str, path: Path
) -> Iterator[dict[str, Any]]:
    """Yield a table's batches while its vectors go to a .npy file.

    That is written and not mapped, so that a full disk is an error and not a crash.
    """
    levels = np.array(manifest.levels.get(table, []), np.float32)
    kind, shape = "|u1" if len(levels) else "<f4", (manifest.rows(table), manifest.dim)
    with path.open("wb") as file:
        header = {"descr": kind, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(file, header)
        for batch in read_table(model, manifest, table):
            values = np.searchsorted(levels, batch["vector"]) if len(levels) else batch["vector"]
            file.write(values.astype(kind, copy=False).data)
            yield batch


def _locked(folder: Path, *, wait: bool = True) -> BaseFileLock:
    return FileLock(folder.with_suffix(".lock"), blocking=wait)


def _make_room(folder: Path, needed: int) -> None:
    """Remove the copies that were used longest ago. A process that maps one keeps its view."""
    copies = []
    for other in folder.parent.iterdir():
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            size = sum(file.stat().st_size for file in other.iterdir())
            copies.append((other.stat().st_mtime, size, other))
    excess = needed + sum(size for _, size, _ in copies) - _size_limit()
    for _, size, other in sorted(copies):
        if excess > 0:
            with contextlib.suppress(Timeout), _locked(other, wait=False):
                shutil.rmtree(other, ignore_errors=True)
                excess -= size


def _size_limit() -> float:
    text = os.environ.get("SISG_CACHE_SIZE") or _DEFAULT_SIZE
    if not (size := re.fullmatch(r"(\d+(?:\.\d+)?) ?([kmgt]?)(?:i?b)?", text.strip().lower())):
        raise UsageError(f"SISG_CACHE_SIZE must be a size such as 500m or 20g, not {text!r}.")
    return float(size[1]) * float(1024 ** " kmgt".index(size[2] or " "))
