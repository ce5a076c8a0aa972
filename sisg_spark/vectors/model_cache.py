"""The cache's folders of unpacked models: when one is complete, and which go to make room.

models/VERSION-LAYOUT/NAME.npy         an array
models/VERSION-LAYOUT/clusters-N.npz   an index for the approximate search
models/VERSION-LAYOUT/seal             the size and times of each array's file, written last
models/sisg.lock                       held to write or delete; a reader needs no lock

No other file is ever deleted, because the user may keep files here too.
"""

import contextlib
import json
import os
import re
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from filelock import BaseFileLock, FileLock

from sisg_spark.errors import TransientError, UsageError
from sisg_spark.ragged import Array
from sisg_spark.storage.cache import (
    cache_folder,
    create_cached,
    delete_cached,
    open_cached,
    read_checksummed,
    write_checksummed,
)

_DEFAULT_SIZE = "20g"
_SIZE = re.compile(r"(?P<number>\d+(?:\.\d+)?) ?(?P<unit>[kmgt]?)(?:i?b)?")
_UNIT_BYTES = {"": 1, "k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40}

_LAYOUT = 3
_SEAL = "seal"
_FOLDER_NAME = re.compile(r"[0-9a-f]{16}-\d+")
_INDEX_NAME = re.compile(r"clusters-\d+\.(npz|lock|draft\.npz)")
# Layout 1 unpacked a model into VERSION-1.draft, and held this lock meanwhile.
_LAYOUT_1_LOCK_NAME = re.compile(r"[0-9a-f]{16}-1\.lock")


def writers_lock() -> BaseFileLock:
    """All models share one lock, so that deleting a model leaves no lock file behind."""
    return FileLock(cache_folder("models") / "sisg.lock")


def model_folder(version: str) -> Path:
    return cache_folder("models") / f"{version}-{_LAYOUT}"


@dataclass(frozen=True)
class CachedModel:
    """The folder of one version. A caller that changes it must hold `writers_lock`."""

    folder: Path
    array_names: Collection[str]

    def map_arrays(self) -> list[Array] | None:
        """Map the arrays, or return None unless each is as it was when the folder was sealed."""
        seal = read_checksummed(self.folder / _SEAL)
        if not seal:
            return None
        sealed_stamps = json.loads(seal)
        arrays = []
        try:
            for name in self.array_names:
                with open_cached(self._array_file(name)) as file:
                    stamp = _stamp(os.fstat(file.fileno()))
                    if stamp != sealed_stamps.get(name):
                        return None
                    arrays.append(_map_array(file))
            self._mark_as_used()
        except OSError:
            return None
        return arrays

    def map_or_unpack(self, size: int, unpack: Callable[["CachedModel"], None]) -> list[Array]:
        """Map the arrays. If they are not complete, `unpack` first creates about `size` bytes."""
        arrays = self.map_arrays()
        if arrays:
            return arrays
        with writers_lock():
            # Another process may have unpacked the model while this one waited for the lock.
            arrays = self.map_arrays()
            if not arrays:
                with self.writing(size):
                    unpack(self)
                arrays = self.map_arrays()
        if not arrays:
            raise TransientError(f"Cannot map the files that were just written to {self.folder}.")
        return arrays

    def save(self, arrays: dict[str, Array]) -> None:
        for name, array in arrays.items():
            with self.create(name) as file:
                np.save(file, array)

    @contextlib.contextmanager
    def writing(self, size: int) -> Iterator[None]:
        """Make room for `size` bytes, and seal the folder once `create` has made every array."""
        self._make_room(size)
        self._delete()
        self._check_names_are_free()
        self.folder.mkdir(mode=0o700, exist_ok=True)
        try:
            yield
            stamps = {name: _stamp(self._array_file(name).stat()) for name in self.array_names}
            write_checksummed(self.folder / _SEAL, json.dumps(stamps).encode())
        except BaseException:
            self._delete()
            raise

    @contextlib.contextmanager
    def create(self, array_name: str) -> Iterator[BinaryIO]:
        path = self._array_file(array_name)
        with create_cached(path) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())  # Otherwise a power cut could leave zeros under a valid seal.
        # File times are coarse, so a write that follows at once might not change this one.
        # Setting it back makes every later write show.
        earlier = path.stat().st_mtime - 2
        os.utime(path, (earlier, earlier))

    def _mark_as_used(self) -> None:
        """Set the folder's time. The file system's own clock is too coarse to order two uses."""
        now = time.time_ns()
        os.utime(self.folder, ns=(now, now))

    def _array_file(self, name: str) -> Path:
        return self.folder / f"{name}.npy"

    def _sealed_files(self) -> list[Path]:
        array_files = [self._array_file(name) for name in self.array_names]
        return [self.folder / _SEAL, *array_files]

    def _check_names_are_free(self) -> None:
        """Refuse to write through a link, or where the user has put something of another kind."""
        if self.folder.is_symlink() or (self.folder.exists() and not self.folder.is_dir()):
            raise _name_is_taken(self.folder)
        for path in self._sealed_files():
            if path.is_symlink() or path.is_dir():
                raise _name_is_taken(path)

    def _own_files(self) -> list[Path]:
        if self.folder.is_symlink() or not self.folder.is_dir():
            return []
        # Classifiers and word vectors have different arrays, and a folder's seal names its own.
        seal = json.loads(read_checksummed(self.folder / _SEAL) or "{}")
        sealed_files = {*self._sealed_files(), *map(self._array_file, seal)}
        own_files = []
        for path in self.folder.iterdir():
            has_our_name = path in sealed_files or _INDEX_NAME.fullmatch(path.name)
            if has_our_name and path.is_file() and not path.is_symlink():
                own_files.append(path)
        return own_files

    def _delete(self) -> None:
        """Delete our own files. A process that has mapped them can go on reading them."""
        for path in self._own_files():
            with contextlib.suppress(PermissionError):  # Windows cannot delete a mapped file.
                delete_cached(path)
        with contextlib.suppress(OSError):  # The user may have put something there.
            self.folder.rmdir()

    def _make_room(self, needed: int) -> None:
        """Delete what killed writers left, and then the models that were used longest ago."""
        limit = _size_limit()
        self._delete_unfinished()
        others = self._other_models()
        excess = needed + sum(other.size for other in others) - limit
        for other in sorted(others, key=lambda other: other.last_used):
            if excess <= 0:
                break
            other.model._delete()
            excess -= other.size

    def _delete_unfinished(self) -> None:
        """The caller holds the lock, so a folder with no seal has lost its writer."""
        for path in self._siblings(_FOLDER_NAME):
            has_this_layout = path.name.endswith(f"-{_LAYOUT}")
            if has_this_layout and not (path / _SEAL).exists():
                CachedModel(path, self.array_names)._delete()

        for lock in self._siblings(_LAYOUT_1_LOCK_NAME):
            if lock.is_symlink():
                continue
            draft = CachedModel(lock.with_suffix(".draft"), self.array_names)
            with contextlib.suppress(OSError):  # A lock that is held raises Timeout, an OSError.
                with FileLock(lock, timeout=0):
                    draft._delete()
                delete_cached(lock)

    def _other_models(self) -> list["_Usage"]:
        others = []
        for path in self._siblings(_FOLDER_NAME):
            model = CachedModel(path, self.array_names)
            size = sum(file.stat().st_size for file in model._own_files())
            if size:
                others.append(_Usage(model, size, last_used=path.stat().st_mtime_ns))
        return others

    def _siblings(self, name: re.Pattern[str]) -> list[Path]:
        paths = self.folder.parent.iterdir()
        return [path for path in paths if name.fullmatch(path.name) and path != self.folder]


class _Usage(NamedTuple):
    model: CachedModel
    size: int
    last_used: int


def _name_is_taken(path: Path) -> UsageError:
    return UsageError(f"The cache needs the name {path}. Move what is there away.")


def _stamp(status: os.stat_result) -> list[int]:
    """Any write changes these numbers, so a process need not read gigabytes to trust a file."""
    return [status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _map_array(file: BinaryIO) -> Array:
    """Do what `np.load` does with `mmap_mode`, which cannot take a file that is open already."""
    np.lib.format.read_magic(file)
    shape, _, dtype = np.lib.format.read_array_header_1_0(file)
    return np.asarray(np.memmap(file, dtype, mode="r", offset=file.tell(), shape=shape))


def _size_limit() -> float:
    """Return SISG_CACHE_SIZE in bytes."""
    text = os.environ.get("SISG_CACHE_SIZE") or _DEFAULT_SIZE
    size = _SIZE.fullmatch(text.strip().lower())
    if not size:
        raise UsageError(f"SISG_CACHE_SIZE must be a size such as 500m or 20g, not {text!r}.")
    return float(size["number"]) * _UNIT_BYTES[size["unit"]]
