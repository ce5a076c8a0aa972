"""Cutting text files into blocks that tasks read independently.

Cuts fall at fixed offsets, moved on to the next line end, or to the next space within a very long
line. So they depend on neither the cluster nor the compression, and one huge line is shared out.
"""

import codecs
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from sisg_spark.sources.listing import InputFile

BLOCK_BYTES = 4 << 20
_LOOKAHEAD = 1 << 20
_MAX_TASK_BYTES = 128 << 20
_OPENING_BYTES = 16 << 10  # what opening a file costs, as bytes read
_CUTS = [
    re.compile(rb"[\r\n]"),
    re.compile(rb"[\0\t\v\f ]|\xc2\xa0|\xe2\x80[\x80-\x8a\xa8\xa9\xaf]|\xe3\x80\x80"),
]


class Split(NamedTuple):
    """Blocks `first` to `stop` of a file."""

    file: InputFile
    first: int
    stop: int

    @property
    def number(self) -> int:
        return self.first // (self.stop - self.first)

    @property
    def siblings(self) -> int:
        """How many splits the file has."""
        return -(-self.file.size // ((self.stop - self.first) * BLOCK_BYTES))

    def share(self, pieces: int) -> range:
        """Return this split's share of a file that comes in pieces of its own."""
        return range(self.number, pieces, self.siblings)


def plan_splits(files: list[InputFile], slots: int) -> list[list[Split]]:
    """Cut large files and gather small ones into tasks of about one size."""
    total = sum(file.size + _OPENING_BYTES for file in files)
    task_bytes = min(max(total / slots, BLOCK_BYTES), _MAX_TASK_BYTES)
    step = -int(-task_bytes // BLOCK_BYTES)
    tasks: list[list[Split]] = []
    filled = task_bytes
    for file in files:
        for first in range(0, -(-file.size // BLOCK_BYTES), step):
            if filled >= task_bytes:
                tasks.append([])
                filled = 0
            tasks[-1].append(Split(file, first, first + step))
            filled += min(file.size - first * BLOCK_BYTES, step * BLOCK_BYTES) + _OPENING_BYTES
    return tasks


def blocks(stream: Any, first: int = 0, stop: int | None = None) -> Iterator[bytes]:
    """Yield some blocks of a stream of UTF-8. If it cannot seek, all go with the first."""
    if stream.seekable():
        stream.seek(first * BLOCK_BYTES)
    elif first:
        return
    text = stream.read(BLOCK_BYTES + _LOOKAHEAD)
    start = _cut(text, 0) if first else 3 * text.startswith(codecs.BOM_UTF8)
    block = first
    while text:
        end = _cut(text, BLOCK_BYTES)
        yield text[start:end]
        block += 1
        if block == stop and stream.seekable():
            return
        text, start = text[BLOCK_BYTES:] + stream.read(BLOCK_BYTES), end - BLOCK_BYTES


def _cut(text: bytes, offset: int) -> int:
    """Return where the block that nominally starts at `offset` really does."""
    limit = offset + _LOOKAHEAD
    for pattern in _CUTS:
        if found := pattern.search(text, offset, limit):
            return found.start()
    if len(text) < limit:
        return len(text)
    return next((at for at in range(limit - 4, limit) if text[at] & 0xC0 != 0x80), limit)
