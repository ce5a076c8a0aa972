"""From a file's bytes to UTF-8, whatever its compression and encoding."""

import codecs
import contextlib
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from sisg_spark.errors import UsageError
from sisg_spark.storage.compressed import open_plain, stream_of
from sisg_spark.storage.location import Location

_MARKED = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")  # the longer marks first
_BINARY = rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|%PDF-\d|PK\x03\x04|\x7fELF|PAR1[\x15\x19]|Obj\x01"
_BINARY += rb"|SQLite format 3\0|\xd0\xcf\x11\xe0|(?s:.{257})ustar[\0 ]"
codecs.register_error("sisg-invalid", lambda error: ("\udcff", error.end))  # becomes the byte FF


@contextlib.contextmanager
def open_text(file: Location, encoding: str) -> Iterator[tuple[Any, str]]:
    """Yield a stream whose line ends are ASCII's, and its encoding, which a mark overrides."""
    with open_plain(file) as (stream, head):
        marked = (name for name in _MARKED if head.startswith("\ufeff".encode(name)))
        encoding = next(marked, None) or _checked(file, head, encoding)
        if "\n".encode(encoding) == b"\n":
            yield stream, encoding
        else:
            texts = codecs.iterdecode(
                iter(lambda: stream.read(1 << 20), b""), encoding, "sisg-invalid"
            )
            yield stream_of(text.encode(errors="surrogateescape") for text in texts), "utf-8"


def to_utf8(text: bytes, encoding: str, file: Location | None = None) -> tuple[bytes, int]:
    """Decode, and count the bytes replaced. Refuse a file that is plainly in another encoding."""
    if encoding == "utf-8":
        with contextlib.suppress(UnicodeDecodeError):
            text.decode()
            return text, 0
    utf8, invalid, valid = _decoded(text, "utf-8")
    if encoding != "utf-8" and valid <= 4 * invalid:  # so UTF-8 may be mixed with the named one
        utf8, invalid, valid = _decoded(text, encoding)
    is_widespread = invalid > len(text) / (1000 if invalid >= 10 else 25)
    if file and invalid > max(2, valid / 4) and is_widespread:
        raise UsageError(
            f"{file} is not all in {encoding}: {invalid:,} of {len(text):,} bytes are invalid. "
            "Name its encoding, as in --encoding cp1252, koi8-r or cp949."
        )
    return utf8, invalid


def _decoded(text: bytes, encoding: str) -> tuple[bytes, int, int]:
    """Return UTF-8, and how many of its characters beyond ASCII are invalid and valid."""
    decoded = text.decode(encoding, "replace")
    if decoded.isascii():
        return decoded.encode(), 0, 0
    utf8, invalid = decoded.encode(), decoded.count("\ufffd")
    invalid -= invalid and text.count("\ufffd".encode())
    return utf8, invalid, int(np.count_nonzero(np.frombuffer(utf8, np.uint8) >= 0xC0)) - invalid


def _checked(file: Location, head: bytes, named: str) -> str:
    named = codecs.lookup(named).name.removesuffix("-sig")
    if named.startswith(("utf-16", "utf-32")):
        return named if named.endswith("e") else f"{named}-le"  # with no mark, as Windows has it
    for side, order in ((head[1::2], "le"), (head[::2], "be")):
        if side.count(0) > max(0.8 * len(side), 0.9 * head.count(0), 4):
            raise UsageError(f"{file} looks like UTF-16. Use --encoding utf-16-{order}.")
    controls = len(re.findall(rb"[\x01-\x07\x0e-\x1a]", head))
    if re.match(_BINARY, head) or controls > max(len(head) / 50, 2):
        kind = (
            "a zip archive"
            if head[:2] == b"PK"
            else "a binary file (or UTF-16, with no --encoding)"
        )
        raise UsageError(f"{file} is {kind}, not text. Unpack it, or leave it out.")
    return named
