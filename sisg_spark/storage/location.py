"""Every file that the package opens, on local disk or in an object store."""

import contextlib
import errno
import os
import re
import shutil
import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.fs as arrow_fs

from sisg_spark.errors import DamagedFileError, UsageError

_URI = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://([^/]*)(.*)", re.DOTALL)
_COPY_BYTES = 16 << 20


class S3Options(NamedTuple):
    """Where S3 is. These travel to executors; keys never do, and come from each machine."""

    endpoint: str | None = None
    region: str | None = None
    role: str | None = None

    def or_environment(self) -> "S3Options":
        get = os.environ.get
        return S3Options(
            self.endpoint or get("AWS_ENDPOINT_URL_S3") or get("AWS_ENDPOINT_URL"),
            self.region or get("AWS_REGION") or get("AWS_DEFAULT_REGION"),
            self.role,
        )


class Entry(NamedTuple):
    """A file or folder in a listing."""

    name: str  # relative to the folder that was listed
    size: int | None  # None for a folder
    modified_ns: int


@dataclass(frozen=True)
class Location:
    """An absolute path in some store. It is small, and means the same on every machine."""

    store: str  # "" for local disk, else such as "s3://bucket" or "hdfs://host:8020"
    path: str  # starts with /
    s3: S3Options | None = None

    @staticmethod
    def of(name: "str | os.PathLike[str] | Location", s3: S3Options | None = None) -> "Location":
        if isinstance(name, Location):
            return name
        text = os.fspath(name)
        if not text:
            raise UsageError("A path is empty.")
        if text.startswith("file:/"):
            text = re.sub(r"^file:(//localhost(?=/)|//)?", "", text)
            text = text if os.path.lexists(text) else unquote(text)
        if not (uri := _URI.fullmatch(text)):
            return Location("", os.path.abspath(os.path.expanduser(text)))
        scheme, host, path = uri[1].lower(), uri[2], "/" + uri[3].strip("/")
        if scheme in ("s3", "s3a", "s3n"):  # pyarrow knows only the first
            return Location(f"s3://{host}", path, (s3 or S3Options()).or_environment())
        return Location(f"{scheme}://{host}", path)

    def __str__(self) -> str:
        return self.store + self.path

    def __truediv__(self, name: str) -> "Location":
        return replace(self, path=f"{self.path.rstrip('/')}/{name}")

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        return replace(self, path=self.path.rpartition("/")[0] or "/")

    @property
    def is_local(self) -> bool:
        return not self.store

    @property
    def has_folders(self) -> bool:
        """Whether folders are real, so that they must be made and can be renamed in one step."""
        return self.is_local or self.store.startswith(("hdfs:", "viewfs:"))

    def contains(self, other: "Location") -> bool:
        return f"{other}/".startswith(f"{str(self).rstrip('/')}/")

    def stat(self) -> Entry | None:
        filesystem, path = self._resolve()
        info = filesystem.get_file_info(path)
        return None if info.type == arrow_fs.FileType.NotFound else _entry(info, self.name)

    def exists(self) -> bool:
        return self.stat() is not None

    def entries(self, *, recursive: bool = False) -> list[Entry]:
        """List this folder, sorted by name. A folder that is not there is empty."""
        filesystem, path = self._resolve()
        selector = arrow_fs.FileSelector(path, allow_not_found=True, recursive=recursive)
        skip = len(path.rstrip("/")) + 1
        return sorted(_entry(info, info.path[skip:]) for info in filesystem.get_file_info(selector))

    def open(self) -> pa.NativeFile:
        """Open for reading at any offset."""
        filesystem, path = self._resolve()
        return filesystem.open_input_file(path)

    def read(self, start: int = 0, size: int | None = None) -> bytes:
        """Return the whole file, or exactly `size` bytes from `start`."""
        with self.open() as file:
            content: bytes = (
                file.read() if size is None else file.read_at(size, min(start, file.size()))
            )
        if size is not None and len(content) != size:
            raise DamagedFileError(self)
        return content

    @contextlib.contextmanager
    def create(self, *, durable: bool = False) -> Iterator[Any]:
        """Open for writing, in a folder that exists.

        A failed write may leave a short file, so nothing may refer to the name until this ends.
        """
        if not self.is_local:
            filesystem, path = self._resolve()
            with filesystem.open_output_stream(path, compression=None) as stream:
                yield stream
            return
        try:
            with open(self.path, "wb") as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
        except OSError as error:
            if error.errno:  # a failed write does not say which file it was
                error.filename = error.filename or self.path
            raise

    @contextlib.contextmanager
    def replacing(self, *, durable: bool = False) -> Iterator[Any]:
        """Open for writing under another name. A reader sees the old file or the whole new one."""
        draft = self.parent / f".{self.name}.{unique()}"
        try:
            with draft.create(durable=durable) as file:
                yield file
            draft.move(self)
            if durable and self.is_local:  # the new name must last too
                with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
                    stack.callback(os.close, folder := os.open(self.parent.path, os.O_RDONLY))
                    os.fsync(folder)
        except BaseException:
            draft.delete()
            raise

    def write(self, content: bytes, *, durable: bool = False) -> None:
        """Put a small file in place in one step. In an object store, one request does that."""
        with (self.replacing if self.has_folders else self.create)(durable=durable) as file:
            file.write(content)

    def move(self, target: "Location") -> None:
        """Rename within a store. Only a store that `has_folders` can move a folder."""
        filesystem, path = self._resolve()
        try:
            filesystem.move(path, target._resolve()[1])
        except OSError as error:
            if error.errno != errno.EXDEV:  # the target is a mount point, or links to another disk
                raise
            self.copy(target, durable=True)
            self.delete()

    def copy(self, target: "Location", *, durable: bool = False) -> None:
        with self.open() as source, target.create(durable=durable) as copy:
            shutil.copyfileobj(source, copy, _COPY_BYTES)

    def make_folder(self) -> "Location":
        if self.has_folders:
            filesystem, path = self._resolve()
            filesystem.create_dir(path, recursive=True)
        return self

    def delete(self) -> None:
        """Delete this file or this whole folder, if it is there."""
        filesystem, path = self._resolve()
        with contextlib.suppress(FileNotFoundError):
            if entry := self.stat():
                (filesystem.delete_dir if entry.size is None else filesystem.delete_file)(path)

    def delete_if_empty(self) -> None:
        with contextlib.suppress(OSError):
            if self.is_local:
                os.rmdir(self.path)
            elif self.path != "/" and not self.entries():
                self.delete()

    def _resolve(self) -> tuple[arrow_fs.FileSystem, str]:
        filesystem, root = _connect(self.store, self.s3, os.getpid())
        return filesystem, (root + self.path).rstrip("/") or "/"


def check_new_file(output: Location, *, overwrite: bool) -> None:
    """Make the folder for a file, unless that would replace one without `overwrite`."""
    if entry := output.stat():
        if entry.size is None:
            raise UsageError(f"{output} is a folder. Name a file.")
        if not overwrite:
            raise UsageError(f"{output} already exists. Choose another output, or add --overwrite.")
    output.parent.make_folder()


def unique() -> str:
    """Return a name that no other attempt at the same work will choose."""
    return uuid.uuid4().hex[:12]


def _entry(info: arrow_fs.FileInfo, name: str) -> Entry:
    is_folder = info.type == arrow_fs.FileType.Directory
    return Entry(name, None if is_folder else info.size or 0, info.mtime_ns or 0)


@lru_cache(maxsize=32)
def _connect(store: str, s3: S3Options | None, _process: int) -> tuple[arrow_fs.FileSystem, str]:
    """Return the store's file system and its root. A connection does not survive a fork."""
    if not store:
        return arrow_fs.LocalFileSystem(), ""
    if s3:
        bucket = store.removeprefix("s3://")
        region = s3.region or ("us-east-1" if s3.endpoint else arrow_fs.resolve_s3_region(bucket))
        options = {"endpoint_override": s3.endpoint, "region": region, "role_arn": s3.role}
        return arrow_fs.S3FileSystem(**options), bucket
    try:
        filesystem, root = arrow_fs.FileSystem.from_uri(store + "/")
    except (pa.ArrowException, ValueError) as error:
        raise UsageError(
            f"Cannot open {store}: {error}. Use a local path, s3://, gs://, abfs:// or hdfs://."
        ) from None
    return filesystem, root.rstrip("/")
