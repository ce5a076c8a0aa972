"""Reading a file that may be compressed. That is known by its content, never by its name."""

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


def _decompress(file: Location, source: pa.NativeFile, codec: str) -> Iterator[bytes]:
    try:
        with (
            lzma.open(source)
            if codec == "xz"
            else pa.CompressedInputStream(source, codec) as stream
        ):
            while block := stream.read(1 << 20):
                yield block
    except (OSError, EOFError, lzma.LZMAError) as error:
        if isinstance(error, OSError) and not re.search("Truncated|zlib|bz2|ZSTD", str(error)):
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
