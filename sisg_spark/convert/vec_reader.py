"""Reading a .vec, or any text of a word and its numbers on each line, as the tables of a model."""

import codecs
import io
import itertools
import logging
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from sisg_spark.errors import UsageError
from sisg_spark.model.format import PART_FLOATS, empty_subwords
from sisg_spark.settings import RULES
from sisg_spark.storage.location import Location

log = logging.getLogger(__name__)
_NUMBER = re.compile(rb"-?\d*\.?\d+(e[-+]?\d+)?")
_LONGEST_LINE = 1 << 21


class VecReader:
    """Such a file has no n-grams and no counts: unseen words get zeros, and counts are 0."""

    def __init__(self, file: Location, stream: Any) -> None:
        self._file, self._lines, self.invalid_words = file, self._numbered(stream), 0
        first = next(self._lines, (1, b""))
        fields = first[1].split()
        self._declared: int | None = None
        if len(fields) == 2 and all(field.isdigit() for field in fields):
            self._declared, self._dim = map(int, fields)
        elif len(fields) > 1:  # no header, as in GloVe's files
            self._dim, self._lines = len(fields) - 1, itertools.chain([first], self._lines)
        else:
            raise UsageError(f"{file} is neither a fastText .bin nor a .vec.")
        RULES["dim"].checked(f"{file}: the number of dimensions", self._dim)
        self.settings: dict[str, Any] = {"dim": self._dim, "minn": 0, "maxn": 0, "buckets": 0}

    def parts(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield (table, columns) for each file of the model."""
        total, step, seen = 0, max(PART_FLOATS // self._dim, 1), set[str]()
        vectors = np.empty((step, self._dim), np.float32)
        while words := [
            self._parse(number, line, row)
            for row, (number, line) in zip(vectors, self._lines, strict=False)
        ]:
            total += len(words)
            last_first = reversed(list(enumerate(words)))
            first = {word: row for row, word in last_first if word not in seen}
            seen.update(first)
            rows = np.array(sorted(first.values()), np.int64)
            columns = {"word": pa.array(words).take(rows), "vector": vectors[rows]}
            yield "words", columns | {"count": np.zeros(len(rows), np.int64)}
        if total > len(seen):
            log.warning(f"{total - len(seen):,} duplicate word(s). Each keeps its first vector.")
        if not total or self._declared not in (None, total):
            raise UsageError(
                f"{self._file} is truncated or damaged: its header declares "
                f"{self._declared:,} words, and it has {total:,}."
            )
        yield "subwords", empty_subwords(self._dim)

    def _parse(self, number: int, line: bytes, row: Any) -> str:
        word, *numbers = line.rsplit(None, self._dim)
        try:
            with np.errstate(over="ignore"):
                values = np.array(numbers, np.float32)
        except ValueError:
            values = np.zeros(0, np.float32)
        *words, last = word.split()  # a word may hold spaces, but one number too many is an error
        is_valid = len(values) == self._dim and np.isfinite(values).all()
        if not is_valid or (words and _NUMBER.fullmatch(last)):
            raise UsageError(
                f"{self._file}, line {number:,}: expected a word and {self._dim} finite numbers, "
                f"as a .vec has, but found {line[:40]!r}."
            )
        row[:] = values
        decoded = word.decode(errors="backslashreplace")
        self.invalid_words += decoded.encode() != word
        return decoded

    def _numbered(self, stream: Any) -> Iterator[tuple[int, bytes]]:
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
