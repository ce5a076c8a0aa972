"""The encoded corpus: one stream of int32 word ids with SENTENCE_END after each sentence.

It is stored in parts, each a region of the input with its sentences shuffled. The stream takes
short pieces from all the parts in turn, so any stretch of it is a fair sample of a sorted corpus.
A slice is any range of the whole stream, so slices are equal in size however the input was split.
"""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from sisg_spark.errors import DamagedFileError
from sisg_spark.ragged import Array, runs
from sisg_spark.storage.location import Location, unique
from sisg_spark.storage.parallel import STREAMS, in_parallel
from sisg_spark.text.lexicon import SENTENCE_END

ID = np.dtype("<i4")
# A piece is short, so that topics alternate often, but a large corpus must not take many requests.
_PIECES = 4096
_SHORTEST_PIECE, _LONGEST_PIECE = 1 << 14, 1 << 18
_LABELLED_PIECES = 16  # times as many: rows that are sorted by label must be mixed more finely
_BATCH_IDS = 1 << 22  # These are fetched while those before them are trained.
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Part(NamedTuple):
    file: str
    size: int  # ids, with the sentence ends
    sentences: int
    crc32: int | None = None  # checkpoint format 1 has none
    labels: int = 0  # ids that are labels
    longest: int = 0  # the ids of its longest sentence, if it has labels

    @staticmethod
    def write(folder: Location, ids: Array, sentences: int) -> "Part":
        name = f"ids-{unique()}"
        with (folder / name).create(durable=True) as file:
            file.write(ids.data)
        return Part(name, len(ids), sentences, zlib.crc32(ids.data))

    def read(self, folder: Location, span: range) -> Array:
        content = (folder / self.file).read(span.start * ID.itemsize, len(span) * ID.itemsize)
        return np.frombuffer(content, ID)

    def read_sentences(self, folder: Location, span: range) -> Array:
        """With the id before `span`, the first sentence end shows where the first one starts."""
        wider = range(max(span.start - 1, 0), min(span.stop + self.longest, self.size))
        ids = self.read(folder, wider)
        start = _next_start(ids[: self.longest], 0) if span.start else 0
        return ids[start : _next_start(ids, span.stop - 1 - wider.start)]

    def verify(self, folder: Location) -> None:
        crc32 = 0
        for ids in Stream([self]).read(folder, range(self.size)):
            crc32 = zlib.crc32(ids.data, crc32)
        if self.crc32 not in (None, crc32):
            raise DamagedFileError(folder / self.file)


@dataclass(frozen=True)
class Stream:
    parts: list[Part]
    is_interleaved: bool = False  # or else one part follows another

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @property
    def tokens(self) -> int:
        return sum(part.size - part.sentences - part.labels for part in self.parts)

    def read(self, folder: Location, span: range) -> Iterator[Array]:
        """Yield the ids of `span`, a bounded number at a time, while the next are fetched."""
        pieces = list(self._pieces(span))
        batch = max(_BATCH_IDS // self._piece_ids, 1)
        batches = (pieces[first : first + batch] for first in range(0, len(pieces), batch))
        fetched = in_parallel(partial(_fetch, folder), batches, 0 if folder.is_local else 1)
        return chain.from_iterable(fetched)

    def read_sentences(self, folder: Location, span: range) -> Array:
        """Return the labelled sentences that start within `span`, whole, and part after part."""
        spans = _spans(list(self._pieces(span)))
        threads = 0 if folder.is_local else STREAMS
        sentences = in_parallel(
            lambda part: part.read_sentences(folder, spans[part]), spans, threads
        )
        return np.concatenate([np.zeros(0, ID), *sentences])

    @property
    def _piece_ids(self) -> int:
        if not self.is_interleaved:
            return _LONGEST_PIECE
        length = min(max(self.size // _PIECES, _SHORTEST_PIECE), _LONGEST_PIECE)
        return length // _LABELLED_PIECES if self.parts[0].labels else length

    def _pieces(self, span: range) -> Iterator[tuple[Part, range]]:
        """Yield the pieces that make up `span`, each as a range of its part."""
        length = self._piece_ids
        part_sizes = np.array([part.size for part in self.parts], np.int64)
        counts = -(-part_sizes // length)
        parts, numbers = np.repeat(np.arange(len(counts)), counts), runs(0, counts)
        if self.is_interleaved:
            # Each part is spread evenly. Its phase keeps it apart from its neighbours in the input.
            phases = parts * _GOLDEN_RATIO % 1
            order = np.argsort((numbers + phases) / counts[parts], kind="stable")
            parts, numbers = parts[order], numbers[order]

        starts = numbers * length
        sizes = np.minimum(part_sizes[parts] - starts, length)
        offsets = np.cumsum(sizes) - sizes
        for i in np.flatnonzero((offsets < span.stop) & (offsets + sizes > span.start)):
            piece = range(starts[i], starts[i] + sizes[i])
            wanted = piece[max(span.start - offsets[i], 0) : span.stop - offsets[i]]
            if wanted:
                yield self.parts[parts[i]], wanted


def _next_start(ids: Array, position: int) -> int:
    """Return the place after the first sentence end at or after `position`."""
    return position + int(np.argmax(ids[position:] == SENTENCE_END)) + 1


def _spans(pieces: list[tuple[Part, range]]) -> dict[Part, range]:
    """The pieces of one part lie side by side, and can be read at once."""
    spans: dict[Part, range] = {}
    for part, piece in pieces:
        spans[part] = range(spans.get(part, piece).start, piece.stop)
    return spans


def _fetch(folder: Location, pieces: list[tuple[Part, range]]) -> list[Array]:
    """Return the ids of some pieces."""
    spans = _spans(pieces)
    threads = 0 if folder.is_local else STREAMS
    contents = in_parallel(lambda part: part.read(folder, spans[part]), spans, threads)
    ids = dict(zip(spans, contents, strict=True))
    return [ids[part][piece.start - spans[part].start :][: len(piece)] for part, piece in pieces]
