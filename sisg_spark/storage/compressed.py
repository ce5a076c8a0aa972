"""Reading a file that may be compressed. That is known by its content, never by its name."""

import bz2
import contextlib
import io
import lzma
import re
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from sisg_spark.errors import UsageError
from sisg_spark.storage.location import Location

HEAD_BYTES = 1 << 16
SUFFIXES = ("gz", "gzip", "bz2", "zst", "zstd", "xz")
_BLOCK = 1 << 20
_BZ2_STREAM = re.compile(rb"BZh[1-9]1AY&SY")
_MAGIC = {
    "gzip": re.compile(rb"\x1f\x8b\x08"),
    "bz2": re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
    "xz": re.compile(rb"\xfd7zXZ\0"),
}


@contextlib.contextmanager
def open_plain(file: Location) -> Iterator[tuple[Any, bytes]]:
    """Yield a stream of the plain bytes, and their start. Only a plain file can seek."""
    entry = file.stat()
    if entry is None or entry.size is None:
        raise UsageError(f"{file} {'is a folder, not a file' if entry else 'does not exist'}.")
    try:
        source = file.open()
    except PermissionError as error:
        raise UsageError(f"Cannot read {file}: {error}") from None
    with source:
        head = source.read(HEAD_BYTES)
        source.seek(0)
        if codec := next((name for name, magic in _MAGIC.items() if magic.match(head)), None):
            stream = stream_of(_decompress(file, source, codec))
            yield stream, stream.peek(HEAD_BYTES)
        else:
            yield source, head


def stream_of(pieces: Iterator[bytes]) -> io.BufferedReader:
    return io.BufferedReader(_Pieces(pieces), HEAD_BYTES)


def is_multistream(file: Location) -> bool:
    """Whether a file is many small bzip2 streams, so that tasks can start in its middle."""
    with file.open() as source:
        head = source.read(_BLOCK)
    return bool(_BZ2_STREAM.match(head) and _BZ2_STREAM.search(head, 1))


def bz2_streams(file: Location, offset: int, stop: int) -> Iterator[tuple[bytes, bool]]:
    """Yield plain bytes from the next stream on, and whether their stream starts before `stop`."""
    with file.open() as source, _damage_named(file, "bz2"):
        while not (found := _BZ2_STREAM.search(source.read_at(_BLOCK + 9, offset))):
            if (offset := offset + _BLOCK) >= min(stop, source.size()):
                return
        source.seek(offset := offset + found.start())
        packed = source.read(_BLOCK)
        while packed:
            stream, is_before = bz2.BZ2Decompressor(), offset < stop
            while not stream.eof:
                if stream.needs_input and not (packed := packed or source.read(_BLOCK)):
                    raise EOFError("it ends within a stream")
                block, packed = stream.decompress(packed, _BLOCK), b""
                yield block, is_before
            offset = source.tell() - len(stream.unused_data)
            packed = stream.unused_data or source.read(_BLOCK)


def _decompress(file: Location, source: pa.NativeFile, codec: str) -> Iterator[bytes]:
    with (
        _damage_named(file, codec),
        lzma.open(source) if codec == "xz" else pa.CompressedInputStream(source, codec) as stream,
    ):
        yield from iter(lambda: stream.read(_BLOCK), b"")


@contextlib.contextmanager
def _damage_named(file: Location, codec: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, lzma.LZMAError) as error:
        if getattr(error, "errno", None):
            raise  # the storage failed, not the file
        raise UsageError(
            f"{file} is a truncated or damaged {codec} archive ({error}). Copy it again."
        ) from None


class _Pieces(io.RawIOBase):
    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = filter(None, pieces)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._pieces, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size
