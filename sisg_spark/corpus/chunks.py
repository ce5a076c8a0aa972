"""The one pass over the input: text is tokenised and set down in chunks with their own word ids.

Counting and encoding both read the chunks, so they agree even if the input changes meanwhile.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields

import numpy as np
import pyarrow as pa

from sisg_spark import archives
from sisg_spark.corpus.decoding import open_utf8, repair
from sisg_spark.corpus.passages import PASSAGE_BYTES, Split, passages
from sisg_spark.ragged import Ragged, runs
from sisg_spark.settings import Settings
from sisg_spark.storage import Location
from sisg_spark.text.strings import fingerprints, from_bytes, to_bytes, word_fingerprints
from sisg_spark.text.tokenizers import TOKENIZERS, Tokens, too_long


@dataclass
class Reading:
    """What has been read. Readings add up."""

    chunks: list[str] = field(default_factory=list)
    sentences: int = 0
    tokens: int = 0  # with the over-long ones
    overlong_tokens: int = 0
    invalid_bytes: int = 0
    invalid_in: list[str] = field(default_factory=list)
    checksum: int = 0  # the sentences' fingerprints, summed, so that their order is irrelevant

    def add(self, other: "Reading") -> None:
        for name in (item.name for item in fields(self)):
            total = getattr(self, name)
            total += getattr(other, name)
            setattr(self, name, total)
        del self.invalid_in[1:]  # one example is enough
        self.checksum %= 2**64

    @property
    def fingerprint(self) -> str:
        return f"{self.checksum:016x}"


def read_files(folder: Location, settings: Settings, splits: list[Split]) -> Reading:
    """Tokenise some text files, or parts of them."""
    reading = Reading()

    def texts() -> Iterator[pa.Array]:
        for split in splits:
            file = split.file.location
            with open_utf8(file, settings.encoding) as stream:
                for passage in passages(stream, split):
                    text, invalid = repair(passage, file, settings.encoding)
                    if invalid:
                        reading.add(Reading(invalid_bytes=invalid, invalid_in=[str(file)]))
                    yield pa.array([text], pa.large_binary())

    reading.add(read_texts(folder, settings, texts()))
    return reading


def read_texts(folder: Location, settings: Settings, texts: Iterable[pa.Array]) -> Reading:
    """Tokenise arrays of text. A line end inside a text ends a sentence."""
    reading = Reading()
    for batch in gathered(texts):
        tokens = TOKENIZERS[settings.tokenizer].split_all(_lines(batch))
        reading.add(_write_chunk(folder, tokens, settings.max_sentence_length))
    return reading


def gathered(arrays: Iterable[pa.Array]) -> Iterator[pa.Array]:
    """Join small arrays and cut large ones, to about a passage each."""
    waiting, size = [], 0
    for array in arrays:
        step = max(len(array) * PASSAGE_BYTES // max(array.nbytes, 1), 1)
        for piece in (array.slice(start, step) for start in range(0, len(array), step)):
            waiting.append(piece)
            size += piece.nbytes
            if size >= PASSAGE_BYTES * 0.75:
                yield pa.concat_arrays(waiting)
                waiting, size = [], 0
    if waiting:
        yield pa.concat_arrays(waiting)


def _write_chunk(folder: Location, tokens: Tokens, longest: int) -> Reading:
    words, lines = tokens
    overlong = too_long(words)
    unusable = overlong | (to_bytes(words).lengths == 0)
    skipped = 0
    if unusable.any():
        skipped = int(np.count_nonzero(overlong[lines.values]))
        lines = lines.filter(~unusable[lines.values])
        renumbered = (np.cumsum(~unusable) - 1).astype(np.int32)
        words, lines = words.filter(~unusable), Ragged(lines.starts, renumbered[lines.values])
    reading = Reading(tokens=len(lines.values) + skipped, overlong_tokens=skipped)
    if len(lines.values):
        sentences = _sentences(lines, longest)
        prints = fingerprints(Ragged(sentences.starts, word_fingerprints(words)[sentences.values]))
        counts = np.bincount(sentences.values, minlength=len(words))
        contents = {"words": words, "counts": counts, "sentences": sentences, "prints": prints}
        reading.chunks = [archives.save(folder, "chunk", **contents)]
        reading.sentences, reading.checksum = len(prints), int(prints.sum())
    return reading


def _lines(texts: pa.Array) -> pa.Array:
    starts, text = to_bytes(texts.cast(pa.large_binary()).fill_null(b""))
    line_ends = np.flatnonzero((text == ord("\n")) | (text == ord("\r")))
    return from_bytes(Ragged(np.sort(np.append(starts, line_ends)), text), pa.large_binary())


def _sentences(lines: Ragged, longest: int) -> Ragged:
    """Drop empty lines and cut long ones."""
    pieces = -(-lines.lengths // longest)
    starts = np.repeat(lines.starts[:-1], pieces) + runs(0, pieces) * longest
    return Ragged(np.append(starts, len(lines.values)), lines.values)
