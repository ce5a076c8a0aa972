"""The `Store` of any cloud, on an obstore client, which retries throttling and 5xx with backoff.

An object's key is its path without the leading slash. A folder is only a prefix of some keys.
"""

import contextlib
import errno
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import PurePosixPath
from typing import Any

import obstore
import pyarrow as pa
from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError

from sisg_spark.errors import is_final
from sisg_spark.ragged import steps
from sisg_spark.storage.clouds.failures import Failures
from sisg_spark.storage.parallel import in_parallel
from sisg_spark.storage.permissions import Restriction
from sisg_spark.storage.store import Entry
from sisg_spark.storage.streams import RangeReader

PART_BYTES = 8 << 20  # S3 and GCS take 10,000 parts, so an object can have 78 GiB.
_PARTS_AT_ONCE = 8


class ObjectStore:
    has_folders = False

    def __init__(
        self,
        *,
        client: Any,
        client_without_retries: Callable[[], Any],
        failures: Failures,
        keeps_empty_folders: bool,
        kept_after_deletion: Callable[[], str | None],
    ) -> None:
        self._client = client
        self._client_without_retries = client_without_retries
        self._failures = failures
        self._keeps_empty_folders = keeps_empty_folders
        self._kept_after_deletion = kept_after_deletion

    def stat(self, path: str) -> Entry | None:
        file = self._stat_object(path)
        if file and file.size:
            return file
        # An empty object may be a file, or the mark that another tool left for a folder.
        with self._errors(path):
            has_files = any(self._client.list(_key(path), chunk_size=1))
        if has_files or path == "/":
            return _folder_entry(path.rpartition("/")[2])
        return file

    def entries(self, path: str, *, recursive: bool, through_links: bool = True) -> list[Entry]:
        prefix_length = len(path.rstrip("/"))  # The folder's key and a slash are as long.
        folders: set[str] = set()
        with self._errors(path):
            if recursive:
                objects = self._client.list(_key(path), chunk_size=1000).collect()
                for described in objects:
                    folders.update(_parent_folders(described["path"][prefix_length:]))
            else:
                listing = self._client.list_with_delimiter(_key(path))
                objects = listing["objects"]
                folders.update(prefix[prefix_length:] for prefix in listing["common_prefixes"])

        files = []
        for described in objects:
            name = described["path"][prefix_length:]
            marks_a_folder = not name or (not described["size"] and name in folders)
            if not marks_a_folder:
                files.append(_file_entry(described, name))
        return files + [_folder_entry(name) for name in folders]

    def read(self, path: str, start: int, size: int | None, e_tag: str | None = None) -> bytes:
        if size is None:
            with self._errors(path):
                return bytes(self._client.get(_key(path)).bytes())
        parts = steps(range(start, start + size), PART_BYTES)
        streams = _PARTS_AT_ONCE if size > PART_BYTES else 0
        return b"".join(in_parallel(partial(self._read_range, path, e_tag), parts, streams))

    def open(self, path: str) -> pa.NativeFile:
        """If the object is replaced while it is open, a read fails, and never mixes the two."""
        with self._errors(path):
            described = self._client.head(_key(path))
        fetch = partial(self.read, path, e_tag=described["e_tag"])
        return pa.PythonFile(RangeReader(fetch, described["size"]), "r")

    @contextlib.contextmanager
    def create(
        self, path: str, restriction: Restriction, *, durable: bool
    ) -> Iterator[Callable[[Any], Any]]:
        with self._errors(path):
            upload = obstore.open_writer(
                self._client, _key(path), buffer_size=PART_BYTES, max_concurrency=_PARTS_AT_ONCE
            )

        def append(content: memoryview) -> None:
            with self._errors(path):
                for part in steps(range(len(content)), PART_BYTES):
                    # The part is copied, since the caller may reuse its buffer during the upload.
                    upload.write(bytes(content[part.start : part.stop]))

        yield append
        with self._errors(path):
            upload.close()  # Only this makes the object, so an exception above leaves none.

    def add(self, path: str, content: bytes, restriction: Restriction, *, draft: str) -> None:
        """Try once without retries, and only then with them.

        obstore would go on retrying the 501 of a server that has no conditional writes. It also
        does not retry a conditional write that timed out, so the second attempt does that.
        """
        try:
            self._put_if_absent(self._client_without_retries(), path, content)
        except OSError as error:
            if is_final(error) or error.errno in (errno.EEXIST, errno.ENOTSUP):
                raise
            self._put_if_absent(self._client, path, content)

    def move(self, path: str, target: str, *, durable: bool) -> None:
        if path == target:
            return
        with self._errors(path):
            self._client.copy(_key(path), _key(target))
        self.delete(path)

    def make_folder(self, path: str, restriction: Restriction) -> None:
        """Do nothing, since a folder appears with its first file."""

    def access(self, path: str) -> None:
        """Return None, since the bucket's policy says who may read."""

    def set_mode(self, path: str, mode: int) -> None:
        """Do nothing, since an object has no mode."""

    def is_link(self, path: str) -> bool:
        return False

    def kept_after_deletion(self) -> str | None:
        return self._kept_after_deletion()

    def delete(self, path: str) -> None:
        with self._errors(path):
            self._client.delete(_key(path))

    def delete_if_empty(self, path: str) -> None:
        """Delete an empty folder in a store that keeps one. In the others it has gone already."""
        if self._keeps_empty_folders and path != "/" and not self._stat_object(path):
            self.delete(path)

    def _put_if_absent(self, client: Any, path: str, content: bytes) -> None:
        name = self._failures.url + path
        try:
            client.put(_key(path), content, mode="create")
        except (AlreadyExistsError, PreconditionError):
            raise FileExistsError(errno.EEXIST, "File exists", name) from None
        except NotImplementedError:  # An environment variable has turned conditional writes off.
            raise OSError(errno.ENOTSUP, "No conditional writes", name) from None
        except (BaseError, OSError, ValueError) as error:
            raise self._failures.explain(error, path) from None

    def _stat_object(self, path: str) -> Entry | None:
        if path == "/":
            return None
        with contextlib.suppress(FileNotFoundError), self._errors(path):
            return _file_entry(self._client.head(_key(path)), path.rpartition("/")[2])
        return None

    def _read_range(self, path: str, e_tag: str | None, part: range) -> Any:
        try:
            with self._errors(path):
                answer = self._client.get(_key(path), options={"range": (part.start, part.stop)})
                found_tag, content = answer.meta["e_tag"], answer.bytes()
        except EOFError:
            found_tag, content = None, b""
        if e_tag and found_tag != e_tag:
            raise OSError(errno.ESTALE, "It changed while it was read", self._failures.url + path)
        return content

    @contextlib.contextmanager
    def _errors(self, path: str) -> Iterator[None]:
        try:
            yield
        except (BaseError, OSError, ValueError) as error:
            raise self._failures.explain(error, path) from None


def _key(path: str) -> str:
    return path[1:]


def _parent_folders(name: str) -> list[str]:
    """Return "a/b" and "a" for "a/b/c"."""
    return [str(parent) for parent in PurePosixPath(name).parents[:-1]]


def _file_entry(described: Any, name: str) -> Entry:
    modified_ns = int(described["last_modified"].timestamp() * 1e9)
    return Entry(name, described["size"], modified_ns)


def _folder_entry(name: str) -> Entry:
    return Entry(name, size=None, modified_ns=0)
