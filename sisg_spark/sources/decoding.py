"""From a file's bytes to UTF-8, whatever its compression and encoding."""

import codecs
import contextlib
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from sisg_spark.errors import UsageError
from sisg_spark.storage.compressed import HEAD_BYTES, open_plain, stream_of
from sisg_spark.storage.location import Location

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

    The stream can seek only if its bytes are the file's. A byte-order mark overrides `encoding`.
    """
    with open_plain(file) as (stream, head):
        encoding = _encoding(file, head, encoding)
        yield stream if encoding == "utf-8" else stream_of(_recode(stream, encoding))


def replace_invalid(text: bytes) -> tuple[bytes, int]:
    """Replace invalid bytes by U+FFFD, and count them."""
    if text.isascii() or _is_utf8(text):
        return text, 0
    repaired = text.decode(errors="replace").encode()
    return repaired, repaired.count(_REPLACEMENT) - text.count(_REPLACEMENT)


def cell_as_utf8(cell: bytes, encoding: str) -> tuple[bytes, int]:
    """As `replace_invalid`, for a table's bytes, which are in `encoding` if they are not UTF-8."""
    if not _is_utf8(cell):
        cell = cell.decode(encoding, _UNDECODED).encode(errors="surrogateescape")
    return replace_invalid(cell)


def repair(text: bytes, file: Location, encoding: str) -> tuple[bytes, int]:
    """As `replace_invalid`, but refuse text that is plainly in some other encoding."""
    repaired, invalid = replace_invalid(text)
    if not invalid:
        return text, 0
    valid = np.count_nonzero(np.frombuffer(repaired, np.uint8) >= 0xC0) - invalid
    # In another encoding most non-ASCII characters are invalid, and they come all through the text.
    widespread = invalid > len(text) / (1000 if invalid >= 10 else 25)
    if invalid > 2 and invalid > valid / 4 and widespread:
        raise UsageError(
            f"{file} is not all in {encoding}: {invalid:,} of {len(text):,} bytes are invalid. "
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
        raise UsageError(
            f"{file} is a binary file, not text. Move it, or name the files to read. "
            "(UTF-16 with no byte-order mark needs --encoding.)"
        )
    # Other encodings are almost never valid UTF-8, so a folder may mix UTF-8 with the named one.
    whole_characters = head if len(head) < HEAD_BYTES else head.rstrip(bytes(range(0x80, 0x100)))
    return "utf-8" if not whole_characters.isascii() and _is_utf8(whole_characters) else named


def _is_utf8(text: bytes) -> bool:
    try:
        text.decode()
    except UnicodeDecodeError:
        return False
    return True


def _recode(stream: Any, encoding: str) -> Iterator[bytes]:
    blocks = iter(lambda: stream.read(1 << 20), b"")
    for text in codecs.iterdecode(blocks, encoding, _UNDECODED):
        yield text.encode(errors="surrogateescape")
