"""From chunks to the parts of the encoded corpus, with no shuffle between tasks.

The input is cut into regions by its tokens, so the cuts do not depend on how it was read. Within
a region, a sentence's place is a hash of the seed, its words, and which copy of them it is.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from sisg_spark.corpus.encoded import ID, Part, Stream
from sisg_spark.corpus.holding_out import HoldingOut
from sisg_spark.corpus.labels import FIRST_LABEL
from sisg_spark.corpus.partitioning import seeded_hashes
from sisg_spark.corpus.vocabulary import Words, read_lexicon
from sisg_spark.ragged import Array, Ragged, divide, runs
from sisg_spark.storage.arrays import ArrayFile
from sisg_spark.storage.location import Location
from sisg_spark.storage.parallel import FILES, in_parallel
from sisg_spark.text.lexicon import SENTENCE_END, UNKNOWN, Lexicon
from sisg_spark.text.strings import from_bytes, to_bytes

_REGION_TOKENS = 1 << 23

# Some chunks, and for each the positions of its tokens at which the region's sentences start.
Region = list[tuple[str, range]]


def regions_of(chunks: list[str], chunk_tokens: list[int]) -> list[Region]:
    edges = np.append(0, np.cumsum(chunk_tokens)).tolist()
    regions = []
    for span in divide(range(edges[-1]), math.ceil(edges[-1] / _REGION_TOKENS)):
        first = bisect_right(edges, span.start) - 1
        numbers = range(first, bisect_left(edges, span.stop))
        regions.append(
            [(chunks[n], range(span.start - edges[n], span.stop - edges[n])) for n in numbers]
        )
    return regions


class _Sentences(NamedTuple):
    prints: Array
    ids: pa.Array  # as bytes, which Arrow reorders faster than NumPy does lists

    @staticmethod
    def joined(some: Iterable["_Sentences"]) -> "_Sentences":
        prints, ids = zip(*some, strict=True)
        return _Sentences(np.concatenate(prints), pa.concat_arrays(ids))

    @property
    def lengths(self) -> Array:
        return to_bytes(self.ids).lengths // ID.itemsize

    def take(self, rows: Array) -> "_Sentences":
        return _Sentences(self.prints[rows], self.ids.take(rows))


class Encoded(NamedTuple):
    """What became of one region."""

    parts: list[Part]  # one, or none if it has nothing to train on
    candidates: _Sentences  # to be held out, unless other regions repeat them
    too_repeated: Array  # the fingerprints of candidates that the part has


class Encoder(NamedTuple):
    folder: Location
    words: Words
    seed: int
    holding_out: HoldingOut
    labels: list[str]  # in their order, if the sentences have any

    def write_parts(self, regions: list[Region]) -> list[Encoded]:
        lexicon = read_lexicon(self.folder / self.words.file)
        return [self._write_part(self._read(lexicon, region)) for region in regions]

    def streams(self, regions: list[Encoded]) -> tuple[Stream, Stream]:
        """Write the few candidates. Return the sentences to train on, and those held out."""
        candidates = _Sentences.joined(region.candidates for region in regions)
        too_repeated = [region.too_repeated for region in regions]
        too_repeated.append(self.holding_out.too_repeated(candidates.prints, candidates.lengths))
        is_trained = np.isin(candidates.prints, np.concatenate(too_repeated))

        parts = [part for region in regions for part in region.parts]
        parts += self._write(candidates, self._shuffled(candidates, is_trained))
        held_out = np.flatnonzero(~is_trained)
        by_hash = held_out[np.argsort(candidates.prints[held_out])]
        return Stream(parts, is_interleaved=True), Stream(self._write(candidates, by_hash))

    def _read(self, lexicon: Lexicon, region: Region) -> _Sentences:
        labels = Lexicon.of(pa.array(self.labels, pa.large_string())) if self.labels else None

        def fetch(name: str) -> ArrayFile:
            return ArrayFile(self.folder / name, "words", "sentences", "prints", "names", "labels")

        names, spans = zip(*region, strict=True)
        chunks = in_parallel(fetch, names, 0 if self.folder.is_local else FILES)
        return _Sentences.joined(
            _encoded(lexicon, labels, chunk, span)
            for chunk, span in zip(chunks, spans, strict=True)
        )

    def _write_part(self, sentences: _Sentences) -> Encoded:
        is_candidate = self.holding_out.is_candidate(sentences.prints)
        too_repeated = self.holding_out.too_repeated(
            sentences.prints[is_candidate], sentences.lengths[is_candidate]
        )
        is_candidate &= ~np.isin(sentences.prints, too_repeated)
        parts = self._write(sentences, self._shuffled(sentences, ~is_candidate))
        return Encoded(parts, sentences.take(np.flatnonzero(is_candidate)), too_repeated)

    def _shuffled(self, sentences: _Sentences, is_chosen: Array) -> Array:
        rows = np.flatnonzero(is_chosen)
        rows = rows[np.argsort(sentences.prints[rows])]
        prints = sentences.prints[rows]
        _, copies = np.unique(prints, return_counts=True)
        places = seeded_hashes(self.seed, prints, runs(0, copies))
        shuffled: Array = rows[np.argsort(places)]
        return shuffled

    def _write(self, sentences: _Sentences, rows: Array) -> list[Part]:
        if not len(rows):
            return []
        ids = to_bytes(sentences.ids.take(rows)).values.view(ID)
        part = Part.write(self.folder, ids, len(rows))
        if self.labels:
            labels = int(np.count_nonzero(ids <= FIRST_LABEL))
            part = part._replace(labels=labels, longest=int(sentences.lengths[rows].max()))
        return [part]


def _encoded(lexicon: Lexicon, labels: Lexicon | None, chunk: ArrayFile, span: range) -> _Sentences:
    """Return the sentences that start within `span`. Those with no known word are dropped."""
    starts, local_ids = chunk.ragged("sentences")
    first, stop = np.searchsorted(starts[:-1], [span.start, span.stop])
    ids = lexicon.find(chunk.strings("words")).take(local_ids[starts[first] : starts[stop]])
    known = Ragged(starts[first : stop + 1] - starts[first], ids).filter(ids != UNKNOWN)

    is_kept = known.lengths > 0
    if labels:
        own = chunk.ragged("labels").take(np.arange(first, stop))
        own = own.filter(np.repeat(is_kept, own.lengths))
        label_ids = FIRST_LABEL - labels.find(chunk.strings("names"))[own.values]
        values = np.insert(known.values, np.repeat(known.starts[:-1], own.lengths), label_ids)
        known = Ragged(known.starts + own.starts, values)

    ends = known.starts[1:][is_kept]
    ended = np.insert(known.values, ends, SENTENCE_END).astype(ID, copy=False)
    byte_lengths = (known.lengths[is_kept] + 1) * ID.itemsize
    payload = Ragged.from_lengths(byte_lengths, ended.view(np.uint8))
    prints = chunk.array("prints")[first:stop][is_kept]
    return _Sentences(prints, from_bytes(payload, pa.large_binary()))
