"""Cutting a stream of text into blocks that tasks read independently.

Cuts fall at fixed offsets, moved on to the next line end, or to the next space within a very long
line. So they depend on neither the cluster nor the compression, and one huge line is shared out.
"""

import codecs
import re
from collections.abc import Iterator
from typing import Any

BLOCK_BYTES = 4 << 20
_LOOKAHEAD = 1 << 20
_CUTS = [rb"[\r\n]", rb"[\0\t\v\f ]|\xc2\xa0|\xe2\x80[\x80-\x8a\xa8\xa9\xaf]|\xe3\x80\x80"]


def blocks(stream: Any, first: int = 0) -> Iterator[bytes]:
    """Yield the blocks of a stream of text from `first` on."""
    if first:
        stream.seek(first * BLOCK_BYTES)
    text = stream.read(BLOCK_BYTES + _LOOKAHEAD)
    start = _cut(text, 0) if first else 3 * text.startswith(codecs.BOM_UTF8)
    while text:
        yield text[start : (end := _cut(text, BLOCK_BYTES))]
        text, start = text[BLOCK_BYTES:] + stream.read(BLOCK_BYTES), end - BLOCK_BYTES


def _cut(text: bytes, offset: int) -> int:
    """Return where the block that nominally starts at `offset` really does."""
    limit = offset + _LOOKAHEAD
    for pattern in _CUTS:
        if found := re.compile(pattern).search(text, offset, limit):
            return found.start()
    if len(text) < limit:
        return len(text)
    return next((at for at in range(limit - 4, limit) if text[at] & 0xC0 != 0x80), limit)
