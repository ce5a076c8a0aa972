"""Reading a word and its numbers, over and over: a .vec, GloVe's text, or word2vec's binary."""

import codecs
import io
import itertools
import logging
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from sisg_spark.convert.word_rows import WordRows, is_usable
from sisg_spark.errors import UsageError
from sisg_spark.ragged import Array
from sisg_spark.settings import RULES
from sisg_spark.storage.location import Location

log = logging.getLogger(__name__)
_NUMBER = re.compile(rb"-?\d*\.?\d+(e[-+]?\d+)?")
_HEADER = re.compile(rb"\s*(\d{1,12})[ \t]+(\d{1,12})\s*")
_REST_OF_PHRASE = re.compile(rb"[^\0- ]{1,100} ")
_LONGEST_LINE = 1 << 21
_FEW_FLAWS, _FLAWED_SHARE = 10, 0.01  # with more, the file is of another kind, or damaged


def is_word2vec_binary(head: bytes) -> bool:
    """It has a .vec's header, after which no line ends in numbers as text."""
    header, _, body = head.partition(b"\n")
    if not (sizes := _HEADER.fullmatch(header)):
        return False
    first = body.partition(b" ")[2][: 4 * int(sizes[2])]
    rows = (line.split()[1:][-int(sizes[2]) :] for line in body.splitlines()[:3])
    is_text = any(len(row) == int(sizes[2]) and all(map(_NUMBER.fullmatch, row)) for row in rows)
    return not is_text and bool(re.search(rb"[^\t-\r -~]", first))


class VecReader(WordRows):
    """A flawed row costs only itself, and a warning."""

    def __init__(self, file: Location, stream: Any, *, is_binary: bool) -> None:
        self._file, self._declared = file, None
        lines = iter([(1, stream.readline(100))]) if is_binary else self._lines(stream)
        first = next(lines, (1, b""))
        if header := _HEADER.fullmatch(first[1]):
            self._declared, self._dim = int(header[1]), int(header[2])
        else:  # as in GloVe's files
            top = [first, *itertools.islice(lines, 20)]
            [(self._dim, _)] = Counter(len(line.split()) - 1 for _, line in top).most_common(1)
            lines = itertools.chain(top, lines)
        if self._dim < 1:
            raise UsageError(f"{file} is neither a fastText .bin nor a .vec.")
        RULES["dim"].checked(f"{file}: the number of dimensions", self._dim)
        rows = self._binary(stream) if is_binary else itertools.starmap(self._parsed, lines)
        super().__init__(self._dim, self._checked(rows, "row" if is_binary else "line"))

    def _checked(
        self, rows: Iterator[tuple[int, bytes, Array | None]], unit: str
    ) -> Iterator[tuple[bytes, Array]]:
        total, flawed, damaged, flaw = 0, 0, 0, ""
        for total, (number, word, values) in enumerate(rows, 1):
            if word and values is not None and is_usable(values):
                yield word, values
                continue
            wanted = f"expected a word and {self._dim} finite numbers"
            flaw = flaw or f"{unit} {number:,}: {wanted}, but found {word[:40]!r}"
            flawed += 1
            damaged += len(word.split()) <= self._dim + 1  # no phrase that ends in a number
            if 2 * flawed > max(total, 2000):
                break
        if 2 * flawed > total or damaged > max(_FEW_FLAWS, _FLAWED_SHARE * total):
            raise UsageError(f"{self._file}, {flaw}. {flawed:,} of {total:,} rows are like it.")
        if self._declared not in (None, total) or not total:
            finding = f"its header declares {self._declared:,} words, and it has {total:,}"
            if abs(total - (self._declared or 0)) > 1 or not total:
                raise UsageError(f"{self._file} is truncated or damaged: {finding}.")
            log.warning(f"{self._file}: {finding}.")
        if flawed:
            log.warning(f"Skipped {flawed:,} row(s) of {self._file}. The first is {flaw}.")

    def _parsed(self, number: int, line: bytes) -> tuple[int, bytes, Array | None]:
        word, *numbers = line.rsplit(None, self._dim)
        *words, last = word.split()  # a word may hold spaces, but this may be one number too many
        if len(numbers) != self._dim or (words and _NUMBER.fullmatch(last)):
            return number, line, None
        try:
            with np.errstate(over="ignore"):
                return number, word, np.array(numbers, np.float32)
        except ValueError:
            return number, line, None

    def _binary(self, stream: Any) -> Iterator[tuple[int, bytes, Array | None]]:
        """A row is a word, a space and float32s. Some writers end it with a newline."""
        block, at, size = b"", 0, 4 * self._dim
        for number in itertools.count(1):
            if len(block) - at < _LONGEST_LINE and (more := stream.read(_LONGEST_LINE)):
                block, at = block[at:] + more, 0
            if not 0 < (start := block.find(b" ", at) + 1) <= len(block) - size:
                if block[at:].strip():
                    raise UsageError(f"{self._file} is truncated or damaged in row {number:,}.")
                return
            start = self._after_phrase(block, start)
            word, at = block[at : start - 1].lstrip(b"\r\n"), start + size
            yield number, word, np.frombuffer(block, "<f4", self._dim, start)

    def _after_phrase(self, block: bytes, start: int) -> int:
        """A word may hold spaces. What follows one of those gives absurd numbers."""
        starts = [start]
        while rest := _REST_OF_PHRASE.match(block, starts[-1], len(block) - 4 * self._dim):
            starts.append(rest.end())
        for at in starts if len(starts) > 1 else ():
            sizes = np.abs(np.frombuffer(block, "<f4", self._dim, at))
            if ((sizes == 0) | (sizes > 1e-12) & (sizes < 1e6)).all():
                return at
        return start

    def _lines(self, stream: Any) -> Iterator[tuple[int, bytes]]:
        # Latin-1 leaves the bytes as they are, while the wrapper understands every line end.
        text = io.TextIOWrapper(stream, "latin-1")
        for number, line in enumerate(iter(lambda: text.readline(_LONGEST_LINE), ""), 1):
            if len(line) == _LONGEST_LINE:
                raise UsageError(f"{self._file}, line {number:,}: over 2 MB, so it is not a .vec.")
            if number > 1 and not line.endswith(("\n", " ")):
                log.warning(f"{self._file} has no final newline. Check that it is not truncated.")
            mark = codecs.BOM_UTF8 if number == 1 else b""
            if content := line.encode("latin-1").removeprefix(mark).strip():
                yield number, content
