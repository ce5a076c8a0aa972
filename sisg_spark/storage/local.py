"""The local disk, and whatever is mounted on it."""

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa

from sisg_spark.storage.store import Entry


class LocalStore:
    has_folders = True

    def stat(self, path: str) -> Entry | None:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            return _entry(os.stat(path), os.path.basename(path))
        return None

    def entries(self, path: str, *, recursive: bool) -> list[Entry]:
        """A broken link, like a pipe, is listed as an empty file."""
        found, names = [], []
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            names = os.listdir(path)
        for name in names:
            if entry := self.stat(inner := f"{path}/{name}"):
                below = (
                    self.entries(inner, recursive=True) if recursive and entry.size is None else []
                )
                found += [entry, *(each._replace(name=f"{name}/{each.name}") for each in below)]
            elif os.path.islink(inner):
                found.append(Entry(name, 0, 0))
        return found

    def read(self, path: str, start: int, size: int | None) -> bytes:
        with open(path, "rb") as file:
            file.seek(start)
            return file.read(size)

    def open(self, path: str) -> pa.NativeFile:
        return pa.OSFile(path)

    @contextlib.contextmanager
    def create(self, path: str, *, durable: bool) -> Iterator[Callable[[Any], Any]]:
        try:
            with open(path, "wb") as file:
                yield file.write
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
        except OSError as error:
            if error.errno:  # a failed write does not say which file it was
                error.filename = error.filename or path
            raise

    def move(self, path: str, target: str, *, durable: bool) -> None:
        try:
            os.replace(path, target)
        except OSError as error:
            if error.errno != errno.EXDEV:  # the target is a mount point, or links to another disk
                raise
            with open(path, "rb") as source, open(target, "wb") as copy:
                shutil.copyfileobj(source, copy)
                copy.flush()
                os.fsync(copy.fileno())
            os.remove(path)
        if durable:  # the new name must last too, where the file system can promise that
            with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
                stack.callback(os.close, folder := os.open(os.path.dirname(target), os.O_RDONLY))
                os.fsync(folder)

    def make_folder(self, path: str) -> None:
        os.makedirs(path, exist_ok=True)

    def delete(self, path: str) -> None:
        os.remove(path)

    def delete_if_empty(self, path: str) -> None:
        os.rmdir(path)


def _entry(status: os.stat_result, name: str) -> Entry:
    return Entry(name, None if stat.S_ISDIR(status.st_mode) else status.st_size, status.st_mtime_ns)
