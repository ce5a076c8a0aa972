"""The one pass over the input: text is tokenised and written as chunks with their own word ids.

Counting and encoding both read the chunks, so they agree even if the input changes meanwhile.
"""

import contextlib
import io
import zlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.corpus.input_stats import InputStats
from sisg_spark.corpus.labels import pieces_and_labels
from sisg_spark.corpus.partitioning import seeded_hashes
from sisg_spark.corpus.reading import Reading
from sisg_spark.corpus.signs import Signs
from sisg_spark.ragged import Array, Ragged, runs
from sisg_spark.storage.arrays import ArrayFile, save_arrays
from sisg_spark.storage.blocks import BLOCK_BYTES, blocks
from sisg_spark.storage.decoding import canonical, check_invalid, to_utf8
from sisg_spark.storage.location import Location
from sisg_spark.text.rewriting import Rewriting
from sisg_spark.text.strings import (
    beyond_ascii,
    fingerprints,
    from_bytes,
    is_list,
    matches,
    to_bytes,
    word_fingerprints,
)
from sisg_spark.text.tokenizers import Tokenizer, Tokens, intern, pieces_of, too_long

_REMEMBERED_PIECES, _SHORT_PIECE = 1 << 17, 24  # some 40 MB
_CHUNK_BLOCKS = 2  # The larger a chunk, the fewer of its tokens are distinct words.
_ESCAPE = 0x1B
_COLOUR_CODE = r"\x1b\[[0-9;]*m"  # of a terminal, which would stick to the next word
_UNSEGMENTED = r"[\p{Han}\p{Hiragana}\p{Katakana}]{7}|[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{20}"


def read_columns(folder: Location, reading: Reading, columns: Iterable[pa.Array]) -> InputStats:
    """Tokenise texts, and take lists of tokens as they are. Both come as bytes of valid UTF-8.

    For a classifier, the columns are those of `labelled_rows`.
    """
    stats = InputStats()
    tokenizer = _remembering(reading.tokenizer.tokenizer)
    if reading.sample < 1:
        columns = (_sampled(column.drop_null(), reading) for column in columns)
    for batch in _gathered(columns):
        labels = None
        if reading.is_labelled:
            pieces, labels = _with_labels(batch, stats)
            tokens = tokenizer.split_pieces(pieces)
            stats.signs += Signs.of(pieces, tokens)
        elif is_list(batch.type):
            words = batch.values.view(pa.large_string())
            tokens = intern(pa.LargeListArray.from_arrays(batch.offsets, words))
        else:
            lines = _lines(batch).view(pa.large_string())
            if _ESCAPE in to_bytes(lines).values:
                lines = pc.replace_substring_regex(lines, _COLOUR_CODE, "")
            pieces = pieces_of(lines)
            tokens = tokenizer.split_pieces(pieces)
            stats.signs += Signs.of(pieces, tokens)
        chunk = _write_chunk(folder, tokens, labels, reading.max_sentence_length)
        chunk.ready_made_tokens = chunk.tokens if is_list(batch.type) else 0
        stats.add(chunk)
    return stats


def _with_labels(rows: pa.Array, stats: InputStats) -> tuple[Tokens, Tokens]:
    """Return the pieces and the labels of the rows that have labels, and count the other rows."""
    pieces, labels = pieces_and_labels(rows)
    is_labelled = labels.ids.lengths > 0
    is_blank = ~matches(rows.field("text"), r"\S")
    stats.unlabelled_rows += int((~is_labelled & ~is_blank).sum())
    if is_labelled.all():
        return pieces, labels
    kept = np.flatnonzero(is_labelled)
    return pieces._replace(ids=pieces.ids.take(kept)), labels._replace(ids=labels.ids.take(kept))


def rewrite_chunks(
    folder: Location, load_rewriting: Callable[[], Rewriting], names: list[str], *, has_labels: bool
) -> InputStats:
    """Write the chunks anew. A sentence keeps the fingerprint that it was read with."""
    stats = InputStats()
    rewriting = load_rewriting()
    for name in names:
        chunk = ArrayFile(folder / name, "words", "sentences", "prints")
        before = Tokens(chunk.strings("words"), chunk.ragged("sentences"))
        tokens = rewriting.applied(before)
        counts = np.bincount(tokens.ids.values, minlength=len(tokens.words))
        words, sentences = _only(tokens, counts > 0)
        contents = {"words": words, "counts": counts[counts > 0], "sentences": sentences}
        if has_labels:
            contents |= {"names": chunk.strings("names"), "labels": chunk.ragged("labels")}
        prints = chunk.array("prints")
        stats.chunks.append(save_arrays(folder, "chunk", durable=False, prints=prints, **contents))
        stats.chunk_tokens.append(len(sentences.values))
        stats.joined_tokens += len(before.ids.values) - len(sentences.values)
    return stats


def _remembering(tokenizer: Tokenizer) -> Tokenizer:
    """Pieces such as "The" and "too," recur in every chunk."""
    remembered = lru_cache(_REMEMBERED_PIECES)(tokenizer.split)

    def split(piece: str) -> list[str]:
        return remembered(piece) if len(piece) <= _SHORT_PIECE else tokenizer.split(piece)

    return replace(tokenizer, split=split)


def _sampled(texts: pa.Array, reading: Reading) -> pa.Array:
    """Draw each text by its content and the seed. So a small sample lies within a larger one."""
    whole = texts.field("text") if reading.is_labelled else texts
    if is_list(texts.type):
        whole = pc.binary_join(texts, pa.scalar(b" ", pa.large_binary()))
    checksums = np.array([zlib.crc32(text or b"") for text in whole.to_pylist()], np.uint64)
    draws = seeded_hashes(reading.seed, checksums)
    return texts.filter(draws < reading.sample * 2.0**64)


def _gathered(columns: Iterable[pa.Array]) -> Iterator[pa.Array]:
    """Join small arrays of one kind and cut large ones, to a few blocks each."""
    waiting: dict[pa.DataType, list[pa.Array]] = {}
    sizes: Counter[pa.DataType] = Counter()
    for column in columns:
        for piece in _cut(column.drop_null()):
            waiting.setdefault(piece.type, []).append(piece)
            sizes[piece.type] += piece.nbytes + 256  # about what an array itself costs
            if sizes[piece.type] >= BLOCK_BYTES * (_CHUNK_BLOCKS - 0.25):
                yield pa.concat_arrays(waiting.pop(piece.type))
                del sizes[piece.type]
    yield from map(pa.concat_arrays, waiting.values())


def _cut(column: pa.Array) -> Iterator[pa.Array]:
    if column.nbytes <= 2 * BLOCK_BYTES:
        yield column
    elif len(column) > 1:
        middle = len(column) // 2
        yield from _cut(column[:middle])
        yield from _cut(column[middle:])
    elif pa.types.is_nested(column.type):
        yield column
    else:
        for text in blocks(io.BytesIO(column[0].as_py())):
            yield pa.array([text], column.type)


def decoded(column: pa.Array, encoding: str, source: str) -> tuple[pa.Array, int]:
    """Return texts or lists of tokens as bytes of valid UTF-8, and how many bytes were replaced."""
    if is_list(column.type):
        values, invalid = decoded(column.values, encoding, source)
        return pa.LargeListArray.from_arrays(column.offsets, values), invalid
    encoding = canonical(encoding)
    if encoding == "utf-8":
        with contextlib.suppress(pa.ArrowInvalid):
            column.cast(pa.large_string())
            return column, 0
    cells = [to_utf8(text or b"", encoding) for text in column.to_pylist()]
    texts = [text for text, _ in cells]
    invalid = sum(count for _, count in cells)
    check_invalid(b"".join(texts), invalid, encoding, source)
    return pa.array(texts, pa.large_binary()), invalid


def _write_chunk(
    folder: Location, tokens: Tokens, labels: Tokens | None, longest: int
) -> InputStats:
    words, lines = tokens
    counts = np.bincount(lines.values, minlength=len(words))
    overlong = too_long(words)
    is_empty = to_bytes(words).lengths == 0
    stats = InputStats(
        tokens=int(counts[~is_empty].sum()),
        overlong_tokens=int(counts[overlong].sum()),
        unsegmented_tokens=int(counts[beyond_ascii(words, _UNSEGMENTED)].sum()),
    )
    usable = ~(overlong | is_empty) & (counts > 0)
    words, lines = _only(tokens, usable)
    counts = counts[usable]
    if labels:
        stats.add(_label_stats(labels, has_words=lines.lengths > 0))
    if not len(lines.values):
        return stats

    sentences = _sentences(lines, longest)
    prints = checksums = _prints(Tokens(words, sentences))
    contents = {"words": words, "counts": counts, "sentences": sentences, "prints": prints}
    if labels:  # Every piece of a long text has the text's labels.
        owners = np.searchsorted(lines.starts, sentences.starts[:-1], side="right") - 1
        labels = labels._replace(ids=labels.ids.take(owners))
        contents |= {"names": labels.words, "labels": labels.ids}
        checksums = seeded_hashes(0, prints, _prints(labels))
    stats.chunks = [save_arrays(folder, "chunk", durable=False, **contents)]
    stats.chunk_tokens = [len(sentences.values)]
    first = words.take(sentences.values[: min(sentences.starts[1], 12)])
    stats.first_sentence = [" ".join(first.to_pylist())[:80]]
    stats.sentences = len(prints)
    stats.checksum = int(checksums.sum())
    return stats


def _prints(sentences: Tokens) -> Array:
    token_prints = word_fingerprints(sentences.words).take(sentences.ids.values)
    return fingerprints(sentences.ids._replace(values=token_prints))


def _label_stats(labels: Tokens, has_words: Array) -> InputStats:
    used = labels.ids.take(np.flatnonzero(has_words))
    ids, counts = np.unique(used.values, return_counts=True)
    return InputStats(
        labels=dict(zip(labels.words.take(ids).to_pylist(), counts.tolist(), strict=True)),
        labelled_rows=len(used.lengths),
        rows_with_several_labels=int((used.lengths > 1).sum()),
        wordless_rows=int((~has_words).sum()),
    )


def _only(tokens: Tokens, is_kept: Array) -> Tokens:
    """Drop the other words, and their occurrences."""
    if is_kept.all():
        return tokens
    new_ids = (np.cumsum(is_kept) - 1).astype(np.int32)
    lines = tokens.ids.filter(is_kept[tokens.ids.values])
    return Tokens(tokens.words.filter(is_kept), Ragged(lines.starts, new_ids[lines.values]))


def _lines(texts: pa.Array) -> pa.Array:
    """Cut texts at their line ends, which context never crosses."""
    starts, text = to_bytes(texts)
    line_ends = np.flatnonzero((text == ord("\n")) | (text == ord("\r")))
    return from_bytes(Ragged(np.sort(np.append(starts, line_ends)), text), pa.large_binary())


def _sentences(lines: Ragged, longest: int) -> Ragged:
    """Drop empty lines and cut long ones."""
    pieces = -(-lines.lengths // longest)
    starts = np.repeat(lines.starts[:-1], pieces) + runs(0, pieces) * longest
    return Ragged(np.append(starts, len(lines.values)), lines.values)
