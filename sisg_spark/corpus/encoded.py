"""The encoded corpus: one stream of int32 word ids with SENTENCE_END after each sentence.

It is stored in parts, but a slice is any range of the whole stream, so slices are equal in size
however the input was split.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sisg_spark import archives
from sisg_spark.archives import Archive
from sisg_spark.corpus.counting import Words, read_lexicon
from sisg_spark.ragged import Array, Ragged
from sisg_spark.storage import Location, unique
from sisg_spark.text.lexicon import SENTENCE_END, UNKNOWN
from sisg_spark.text.strings import from_bytes, to_bytes

HELD_OUT = -1  # the part that is not trained on
LOTS = 2**63  # a sentence's lot is its fingerprint without the last bit
_ID = np.dtype("<i4")
_READ_IDS = 1 << 22
_BATCH_SENTENCES = 4096


class Part(NamedTuple):
    position: int  # parts are joined in this order
    file: str
    size: int  # ids, with the sentence ends
    sentences: int
    lots: str | None = None  # for the held-out part, a file of each sentence's lot, from 0 to 1


@dataclass(frozen=True)
class Stream:
    parts: list[Part]

    @property
    def size(self) -> int:
        return sum(part.size for part in self.parts)

    @property
    def tokens(self) -> int:
        return sum(part.size - part.sentences for part in self.parts)

    @property
    def files(self) -> dict[str, int]:
        """Each file, with the least size that it has."""
        lots = {part.lots: 1 for part in self.parts if part.lots}
        return {part.file: part.size * _ID.itemsize for part in self.parts} | lots

    def read(self, folder: Location, span: range) -> Iterator[Array]:
        """Yield the ids of `span`, a bounded number at a time."""
        offset = 0
        for part in self.parts:
            stop = min(span.stop - offset, part.size)
            for start in range(max(span.start - offset, 0), stop, _READ_IDS):
                size = min(_READ_IDS, stop - start)
                content = (folder / part.file).read(start * _ID.itemsize, size * _ID.itemsize)
                yield np.frombuffer(content, _ID)
            offset += part.size


def encode(folder: Location, words: Words, chunks: list[str]) -> Iterator[pa.RecordBatch]:
    """Yield (fingerprint, ids) for each sentence that has a word of the vocabulary."""
    lexicon = read_lexicon(folder, words)
    for name in chunks:
        chunk = Archive(folder / name)
        starts, local_ids = chunk.ragged("sentences")
        ids = lexicon.find(chunk.strings("words"))[local_ids]
        known = Ragged(starts, ids).filter(ids != UNKNOWN)
        ended = np.insert(known.values, known.starts[1:], SENTENCE_END).astype(_ID)
        offsets = (known.starts + np.arange(len(starts))) * _ID.itemsize
        payload = from_bytes(Ragged(offsets, ended.view(np.uint8)), pa.large_binary())
        table = pa.table(
            {"fingerprint": chunk.array("prints").view(np.int64), "ids": payload.cast(pa.binary())}
        )
        yield from table.filter(known.lengths > 0).to_batches(_BATCH_SENTENCES)


def write_parts(folder: Location, sentences: Iterable[pa.RecordBatch]) -> list[Part]:
    """Write rows of (part, place, ids), which come sorted. A held-out one's place is its lot."""
    parts = []
    for position, pieces in groupby(_by_part(sentences), key=lambda piece: piece[0]):
        name, size, count, lots = f"ids-{position}-{unique()}", 0, 0, []
        with (folder / name).create() as file:
            for _, rows in pieces:
                size += file.write(to_bytes(rows["ids"]).values.data) // _ID.itemsize
                count += len(rows)
                if position == HELD_OUT:
                    lots.append(rows["place"].to_numpy() / float(LOTS))
        lots_file = archives.save(folder, "lots", lots=np.concatenate(lots)) if lots else None
        parts.append(Part(position, name, size, count, lots_file))
    return parts


def _by_part(batches: Iterable[pa.RecordBatch]) -> Iterator[tuple[int, pa.RecordBatch]]:
    for batch in batches:
        found = np.unique(batch["part"].to_numpy(), return_index=True, return_counts=True)
        for position, start, size in zip(*found, strict=True):
            yield int(position), batch.slice(start, size)
