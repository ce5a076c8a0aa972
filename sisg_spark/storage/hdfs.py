"""HDFS, through hdfs-native, which needs neither a JVM nor libhdfs."""

import contextlib
import errno
import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pyarrow as pa

from sisg_spark.errors import UsageError
from sisg_spark.storage.store import Conf, Entry, Options, RangeReader

_BORROWED = (
    "hadoop.security.authentication",
    "dfs.data.transfer.protection",
    "dfs.client.use.datanode.hostname",
)
_ERRNO_OF = {
    "FileNotFoundException": errno.ENOENT,
    "ParentNotDirectoryException": errno.ENOTDIR,
    "is not a directory": errno.ENOTDIR,
    "AccessControlException": errno.EACCES,
    "SASL": errno.EACCES,
    "GSSAPI": errno.EACCES,
    "QuotaExceededException": errno.EDQUOT,
}


def borrow(host: str, conf: Conf) -> Options:
    """Take a name service's name nodes along: an executor may lack Hadoop's files."""
    nodes = (conf(service := f"dfs.ha.namenodes.{host}") or "").split(",")
    addresses = [f"dfs.namenode.rpc-address.{host}.{node.strip()}" for node in nodes]
    return {key: value for key in (*_BORROWED, service, *addresses) if (value := conf(key))}


class HdfsStore:
    has_folders = True

    def __init__(self, url: str, options: Options) -> None:
        import hdfs_native

        if user := os.environ.get("SPARK_USER"):  # a container acts for whoever submitted the job
            os.environ.setdefault("HADOOP_USER_NAME", user)
        self._url, self._new_file = url, hdfs_native.WriteOptions()
        self._new_file.overwrite, self._new_file.create_parent = True, False
        try:
            self._client = hdfs_native.Client(url, options)
        except RuntimeError as error:
            raise UsageError(
                f"Cannot open {url}: {error}. Give the name node's port, or set HADOOP_CONF_DIR."
            ) from None

    def stat(self, path: str) -> Entry | None:
        with contextlib.suppress(FileNotFoundError, NotADirectoryError), self._errors(path):
            return _entry(self._client.get_file_info(path), path.rpartition("/")[2])
        return None

    def entries(self, path: str, *, recursive: bool) -> list[Entry]:
        found, skip = [], len(path.rstrip("/")) + 1
        with contextlib.suppress(FileNotFoundError), self._errors(path):
            found = [_entry(each, each.path[skip:]) for each in self._client.list_status(path)]
        # The client's own recursion would end at a folder that is deleted meanwhile.
        for folder in [entry.name for entry in found if recursive and entry.size is None]:
            inner = self.entries(f"{path.rstrip('/')}/{folder}", recursive=True)
            found += [entry._replace(name=f"{folder}/{entry.name}") for entry in inner]
        return [entry for entry in found if entry.name]

    def read(self, path: str, start: int, size: int | None) -> bytes:
        with self._errors(path):
            file = self._client.read(path)
        return self._range(path, file, start, file.size if size is None else size)

    def open(self, path: str) -> pa.NativeFile:
        with self._errors(path):
            file = self._client.read(path)
        return pa.PythonFile(RangeReader(partial(self._range, path, file), file.size), "r")

    @contextlib.contextmanager
    def create(self, path: str, *, durable: bool) -> Iterator[Callable[[Any], Any]]:
        """A closed file is on several data nodes, so every file is durable."""
        with self._errors(path):
            file = self._client.create(path, self._new_file)

        def append(content: Any) -> None:
            with self._errors(path):
                file.write(content)

        yield append
        with self._errors(path):
            file.close()

    def move(self, path: str, target: str, *, durable: bool) -> None:
        with self._errors(path):
            self._client.rename(path, target, overwrite=True)

    def make_folder(self, path: str) -> None:
        with self._errors(path):
            self._client.mkdirs(path, create_parent=True)

    def delete(self, path: str) -> None:
        with self._errors(path):
            self._client.delete(path, recursive=False)

    def delete_if_empty(self, path: str) -> None:
        if (entry := self.stat(path)) and entry.size is None:
            self.delete(path)

    def _range(self, path: str, file: Any, start: int, size: int) -> bytes:
        with self._errors(path):
            size = min(size, file.size - start)
            return bytes(file.read_range(start, size)) if size > 0 else b""

    @contextlib.contextmanager
    def _errors(self, path: str) -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError) as error:
            text = str(error).partition("\tat ")[0]
            code = next((code for sign, code in _ERRNO_OF.items() if sign in text), errno.EIO)
            code = errno.ENOENT if isinstance(error, FileNotFoundError) else code
            cause = text.strip().partition("\n")[0][:300]
            raise OSError(code, cause, self._url + path) from None


def _entry(status: Any, name: str) -> Entry:
    return Entry(name, None if status.isdir else status.length, status.modification_time * 10**6)
