"""Decoding a file's text to UTF-8. A byte-order mark names its encoding, or else the user does."""

import codecs
import contextlib
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from sisg_spark.errors import UsageError
from sisg_spark.storage.compressed import open_plain, stream_of
from sisg_spark.storage.location import Location

# The longer marks come first, since UTF-32's begins with UTF-16's.
_ENCODINGS_WITH_A_MARK = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")
_BINARY_SIGNATURES = (
    rb"\x89PNG",
    rb"\xff\xd8\xff",  # JPEG
    rb"GIF8[79]a",
    rb"%PDF-\d",
    rb"\x7fELF",
    rb"PAR1[\x15\x19]",  # Parquet
    rb"Obj\x01",  # Avro
    rb"SQLite format 3\0",
    rb"\xd0\xcf\x11\xe0",  # older files of Microsoft Office
    rb"(?s:.{257})ustar[\0 ]",  # tar
)
_BINARY = re.compile(b"|".join(_BINARY_SIGNATURES))
_CONTROL_CHARACTER = re.compile(rb"[\x01-\x07\x0e-\x1a]")
_READ_BYTES = 1 << 20

# A text is taken to be in another encoding only if its invalid bytes pass all of these limits.
_ALWAYS_ALLOWED = 2
_INVALID_SHARE = 0.001  # This is a share of all bytes.
_INVALID_SHARE_OF_FEW = 0.04  # This takes its place while fewer than ten bytes are invalid.
_INVALID_SHARE_BEYOND_ASCII = 0.2  # This is a share of the characters that are not ASCII.

# This handler keeps an invalid sequence invalid in UTF-8, as the byte FF, so that it gets counted.
_KEEP_INVALID = "sisg-invalid"
codecs.register_error(_KEEP_INVALID, lambda error: ("\udcff", error.end))


@contextlib.contextmanager
def open_text(file: Location, encoding: str) -> Iterator[tuple[Any, str]]:
    """Yield a stream of a file's text that can be cut at the byte of a newline, and its encoding.

    An encoding with other line ends than ASCII's, such as UTF-16, is converted to UTF-8 for that.
    """
    with open_plain(file) as (stream, head):
        encoding = marked_encoding(head) or canonical(encoding)
        if "\n".encode(encoding) == b"\n":
            _refuse_binary(file, head)
            yield stream, encoding
        else:
            yield stream_of(_converted_to_utf8(stream, encoding)), "utf-8"


def to_utf8(text: bytes, encoding: str) -> tuple[bytes, int]:
    """Return the text as valid UTF-8, and the number of invalid sequences that were replaced."""
    decoded = text.decode(encoding, "replace")
    replaced = decoded.count("\ufffd")
    if encoding != "utf-8":
        return decoded.encode(), replaced
    if not replaced:
        return text, 0
    already_there = text.count("\ufffd".encode())
    return decoded.encode(), replaced - already_there


def check_invalid(utf8: bytes, invalid: int, encoding: str, source: object) -> None:
    """Refuse a text of which so much was replaced that it must be in another encoding."""
    if invalid <= _ALWAYS_ALLOWED:
        return
    # In UTF-8, each character beyond ASCII has exactly one byte of C0 or above.
    beyond_ascii = np.count_nonzero(np.frombuffer(utf8, np.uint8) >= 0xC0)
    share_of_all = _INVALID_SHARE if invalid >= 10 else _INVALID_SHARE_OF_FEW
    if invalid > beyond_ascii * _INVALID_SHARE_BEYOND_ASCII and invalid > len(utf8) * share_of_all:
        raise UsageError(
            f"{source} is not all in {encoding}: {invalid:,} of {len(utf8):,} bytes are invalid. "
            "Name its encoding, as in --encoding cp1252, koi8-r or cp949."
        )


def canonical(encoding: str) -> str:
    """Return the name of a codec that expects no byte-order mark."""
    name = codecs.lookup(encoding).name.removesuffix("-sig")
    if name in ("utf-16", "utf-32"):
        return f"{name}-le"  # This is the byte order that Windows writes.
    return name


def marked_encoding(head: bytes) -> str | None:
    for encoding in _ENCODINGS_WITH_A_MARK:
        if head.startswith("\ufeff".encode(encoding)):
            return encoding
    return None


def _converted_to_utf8(stream: Any, encoding: str) -> Iterator[bytes]:
    pieces = iter(lambda: stream.read(_READ_BYTES), b"")
    for text in codecs.iterdecode(pieces, encoding, _KEEP_INVALID):
        yield text.encode(errors="surrogateescape")


def _refuse_binary(file: Location, head: bytes) -> None:
    if head.startswith(b"PK\x03\x04"):
        raise UsageError(f"{file} is a zip archive, not text. Unpack it, or leave it out.")
    has_many_controls = len(_CONTROL_CHARACTER.findall(head)) > max(len(head) / 50, 2)
    has_many_zeros = head.count(0) > max(len(head) * 0.4, 4)
    if _BINARY.match(head) or has_many_controls or has_many_zeros:
        raise UsageError(
            f"{file} is a binary file, not text. Leave it out; or if it is UTF-16 with no "
            "byte-order mark, use --encoding utf-16-le or utf-16-be."
        )
