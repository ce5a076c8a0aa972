"""Reading a file that may be compressed. Its content says whether it is, and never its name."""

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
from sisg_spark.storage.streams import PieceReader

HEAD_BYTES = 1 << 16
SUFFIXES = ("gz", "gzip", "bz2", "zst", "zstd", "xz")
_BLOCK = 1 << 20
_BZ2_STREAM = re.compile(rb"BZh[1-9]1AY&SY")  # The first bytes of a stream that is not empty.
_BZ2_HEADER_BYTES = 10
_MAGIC = {
    "gzip": re.compile(rb"\x1f\x8b\x08"),
    "bz2": re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
    "xz": re.compile(rb"\xfd7zXZ\0"),
}


@contextlib.contextmanager
def open_plain(file: Location) -> Iterator[tuple[Any, bytes]]:
    """Yield a stream of a file's uncompressed bytes, and the first of those bytes.

    The stream can seek only if the file is not compressed.
    """
    entry = file.stat()
    if entry is None:
        raise UsageError(f"{file} does not exist.")
    if entry.is_folder:
        raise UsageError(f"{file} is a folder, not a file.")
    try:
        source = file.open()
    except PermissionError as error:
        raise UsageError(f"Cannot read {file}: {error}") from None
    with source:
        head = source.read(HEAD_BYTES)
        source.seek(0)
        codec = _detect_codec(head)
        if codec:
            stream = stream_of(_decompress(file, source, codec))
            yield stream, stream.peek(HEAD_BYTES)
        else:
            yield source, head


def stream_of(pieces: Iterator[bytes]) -> io.BufferedReader:
    return io.BufferedReader(PieceReader(pieces), HEAD_BYTES)


def is_multistream(file: Location) -> bool:
    """Whether a file is many small bzip2 streams, so that tasks can start in its middle."""
    with file.open() as source:
        head = source.read(_BLOCK)
    return bool(_BZ2_STREAM.match(head) and _BZ2_STREAM.search(head, 1))


def bz2_streams(file: Location, offset: int, stop: int) -> Iterator[tuple[bytes, bool]]:
    """Decompress from the first bzip2 stream at or after `offset` to the end of the file.

    Each piece comes with whether its stream starts before `stop`.
    """
    with file.open() as source, _explaining_damage(file, "bz2"):
        stream_start = _find_bz2_stream(source, offset, stop)
        if stream_start is None:
            return
        source.seek(stream_start)
        packed = source.read(_BLOCK)
        while packed:
            stream = bz2.BZ2Decompressor()
            for piece in _one_stream(stream, packed, source):
                yield piece, stream_start < stop
            stream_start = source.tell() - len(stream.unused_data)
            packed = stream.unused_data or source.read(_BLOCK)


def _find_bz2_stream(source: pa.NativeFile, offset: int, stop: int) -> int | None:
    """Return where the next stream starts, or None if the blocks up to `stop` show none."""
    while True:
        # The blocks overlap, so that a header across two of them is found.
        block = source.read_at(_BLOCK + _BZ2_HEADER_BYTES - 1, offset)
        header = _BZ2_STREAM.search(block)
        if header:
            return offset + header.start()
        offset += _BLOCK
        if offset >= min(stop, source.size()):
            return None


def _detect_codec(head: bytes) -> str | None:
    for codec, magic in _MAGIC.items():
        if magic.match(head):
            return codec
    return None


def _decompress(file: Location, source: pa.NativeFile, codec: str) -> Iterator[bytes]:
    with _explaining_damage(file, codec):
        if codec == "xz":  # Arrow has every codec but this one.
            yield from _xz_streams(source)
            return
        with pa.CompressedInputStream(source, codec) as stream:
            yield from iter(lambda: stream.read(_BLOCK), b"")


def _xz_streams(source: pa.NativeFile) -> Iterator[bytes]:
    """`lzma.open` would stop with no error at padding, or at a later stream that is damaged."""
    packed = b""
    while packed or (packed := source.read(_BLOCK)):
        packed = packed.lstrip(b"\0")
        if packed:
            stream = lzma.LZMADecompressor(lzma.FORMAT_XZ)
            yield from _one_stream(stream, packed, source)
            packed = stream.unused_data


def _one_stream(
    stream: bz2.BZ2Decompressor | lzma.LZMADecompressor, packed: bytes, source: pa.NativeFile
) -> Iterator[bytes]:
    """Decompress the stream that starts with the bytes `packed`, and goes on in `source`."""
    while not stream.eof:
        if stream.needs_input and not packed:
            packed = source.read(_BLOCK)
            if not packed:
                raise EOFError("it ends within a stream")
        yield stream.decompress(packed, _BLOCK)
        packed = b""


@contextlib.contextmanager
def _explaining_damage(file: Location, codec: str) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, lzma.LZMAError) as error:
        if getattr(error, "errno", None):
            raise  # The storage failed, so the file may well be whole.
        raise UsageError(
            f"{file} is a truncated or damaged {codec} archive ({error}). Copy it again."
        ) from None
