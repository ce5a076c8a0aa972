"""The local disk, and whatever is mounted on it."""

import contextlib
import errno
import os
import shutil
from collections.abc import Callable, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.fs as arrow_fs

from sisg_spark.storage.store import Entry

_DISK = arrow_fs.LocalFileSystem()


class LocalStore:
    has_folders = True

    def stat(self, path: str) -> Entry | None:
        info = _DISK.get_file_info(path)
        return None if info.type == arrow_fs.FileType.NotFound else _entry(info, info.base_name)

    def entries(self, path: str, *, recursive: bool) -> list[Entry]:
        selector = arrow_fs.FileSelector(path, allow_not_found=True, recursive=recursive)
        skip = len(path.rstrip("/")) + 1
        return [_entry(info, info.path[skip:]) for info in _DISK.get_file_info(selector)]

    def read(self, path: str, start: int, size: int | None) -> bytes:
        with open(path, "rb") as file:
            file.seek(start)
            return file.read(size)

    def open(self, path: str) -> pa.NativeFile:
        return _DISK.open_input_file(path)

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


def _entry(info: arrow_fs.FileInfo, name: str) -> Entry:
    is_folder = info.type == arrow_fs.FileType.Directory
    return Entry(name, None if is_folder else info.size or 0, info.mtime_ns or 0)
