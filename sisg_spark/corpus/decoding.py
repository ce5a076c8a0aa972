"""From a file's bytes to UTF-8, whatever its compression and encoding."""

import codecs
import contextlib
import io
import lzma
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from sisg_spark.errors import UsageError
from sisg_spark.storage import Location

_SAMPLE = 1 << 16
_COMPRESSED = {
    "gzip": re.compile(rb"\x1f\x8b\x08"),
    "bz2": re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P\x90)"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
    "xz": re.compile(rb"\xfd7zXZ\0"),
}
_MARKS = {  # the longer first: UTF-32's starts with UTF-16's
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
_BINARY = re.compile(
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|%PDF-\d|PK\x03\x04|\x7fELF|PAR1[\x15\x19]|Obj\x01"
    rb"|SQLite format 3\0|\xd0\xcf\x11\xe0|.{257}ustar[\0 ]",
    re.DOTALL,
)
_CONTROL = re.compile(rb"[\x01-\x07\x0e-\x1a]")
_REPLACEMENT = "\ufffd".encode()
_UNDECODED = "sisg-undecoded"
_STRAY = "\udcff"  # stands for an undecodable byte, and becomes the invalid byte FF
codecs.register_error(_UNDECODED, lambda error: (_STRAY, error.end))


@contextlib.contextmanager
def open_utf8(file: Location, encoding: str) -> Iterator[Any]:
    """Open a file to read UTF-8, in which what could not be decoded is still invalid.

    The stream is seekable only where its bytes are the file's own. Compression is known by
    content and not by name, and so is a byte-order mark, which overrules `encoding`.
    """
    try:
        source = file.open()
    except (FileNotFoundError, PermissionError) as error:
        raise UsageError(f"Cannot read {file}: {error}") from None
    with source:
        head = source.read(_SAMPLE)
        source.seek(0)
        stream = source
        if compression := next((k for k, magic in _COMPRESSED.items() if magic.match(head)), None):
            stream = io.BufferedReader(_Pieces(_decompress(file, source, compression)), _SAMPLE)
            head = stream.peek(_SAMPLE)
        encoding = _encoding(file, head, encoding)
        yield (
            stream if encoding == "utf-8" else io.BufferedReader(_Pieces(_recode(stream, encoding)))
        )


def repair(text: bytes, file: Location, encoding: str) -> tuple[bytes, int]:
    """Replace invalid bytes by U+FFFD and count them. Refuse text in some other encoding."""
    if text.isascii() or _is_utf8(text):
        return text, 0
    repaired = text.decode(errors="replace").encode()
    invalid = repaired.count(_REPLACEMENT) - text.count(_REPLACEMENT)
    valid = np.count_nonzero(np.frombuffer(repaired, np.uint8) >= 0xC0) - invalid
    # In another encoding most non-ASCII characters are invalid, and they come all through the text.
    widespread = invalid > len(text) / (1000 if invalid >= 10 else 25)
    if invalid > 2 and invalid > valid / 4 and widespread:
        raise UsageError(
            f"{file} is not {encoding} text: {invalid:,} of {len(text):,} bytes are invalid. "
            "Name its encoding, as in --encoding cp1252, koi8-r or cp949."
        )
    return repaired, invalid


def _encoding(file: Location, head: bytes, named: str) -> str:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    named = codecs.lookup(named).name.removesuffix("-sig")
    if named.startswith(("utf-16", "utf-32")):
        return named if named.endswith("e") else f"{named}-le"  # with no mark, as Windows has it
    for side, order in ((head[1::2], "le"), (head[::2], "be")):
        if side.count(0) > max(0.8 * len(side), 0.9 * head.count(0), 4):
            raise UsageError(
                f"{file} looks like UTF-16 with no byte-order mark. Use --encoding utf-16-{order}."
            )
    if _BINARY.match(head) or len(_CONTROL.findall(head)) > max(len(head) / 50, 2):
        raise UsageError(f"{file} is a binary file, not text. Move it, or name the files to read.")
    # Other encodings are next to never valid UTF-8, so a folder may mix UTF-8 with the named one.
    whole_characters = head if len(head) < _SAMPLE else head.rstrip(bytes(range(0x80, 0x100)))
    return "utf-8" if not whole_characters.isascii() and _is_utf8(whole_characters) else named


def _is_utf8(text: bytes) -> bool:
    try:
        text.decode()
    except UnicodeDecodeError:
        return False
    return True


def _decompress(file: Location, source: pa.NativeFile, compression: str) -> Iterator[bytes]:
    try:
        is_xz = compression == "xz"
        with (
            lzma.open(source) if is_xz else pa.CompressedInputStream(source, compression) as stream
        ):
            while block := stream.read(1 << 20):
                yield block
    except (OSError, EOFError, lzma.LZMAError) as error:
        if isinstance(error, OSError) and not re.search("Truncated|zlib|bz2|ZSTD", str(error)):
            raise  # the storage failed, not the file
        raise UsageError(
            f"{file} is a truncated or damaged {compression} archive ({error}). Copy it again."
        ) from None


def _recode(stream: Any, encoding: str) -> Iterator[bytes]:
    blocks = iter(lambda: stream.read(1 << 20), b"")
    for text in codecs.iterdecode(blocks, encoding, _UNDECODED):
        yield text.encode(errors="surrogateescape")


class _Pieces(io.RawIOBase):
    """A readable stream over pieces of bytes."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = pieces
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._pieces, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size
