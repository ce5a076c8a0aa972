"""Writing a model as fastText's .bin or .vec, or as word2vec's binary, a few rows at a time."""

import logging
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.convert.classifier_bin import classifier_bin
from sisg_spark.errors import UsageError
from sisg_spark.model import fasttext_format as layout
from sisg_spark.model.format import Manifest
from sisg_spark.model.guards import check_output_file
from sisg_spark.model.stored import StoredModel
from sisg_spark.ragged import steps
from sisg_spark.settings import Settings, recorded
from sisg_spark.storage.location import Location
from sisg_spark.text.inline_labels import END_OF_SENTENCE
from sisg_spark.text.ngrams import Subwords
from sisg_spark.text.scripts import SEGMENTED
from sisg_spark.vectors.vectors import Vectors

log = logging.getLogger(__name__)
_BATCH_FLOATS = 1 << 20
_MAX_INT32 = 2**31 - 1
# The characters at which each format's readers end a word. fastText's own ends one at NUL too.
_WORD_ENDS = {".bin": r"\x00", ".vec": r"[\x00 \t\n\v\f\r]", ".w2v": r"[\x00 \n]"}


def export(source: Location, output: Location, *, overwrite: bool) -> None:
    """Write the model in the format that the output's suffix names."""
    suffix = output.name[-4:].lower()
    if suffix not in _WORD_ENDS:
        raise UsageError(
            f"The output must end in .bin, .vec or .w2v, which {output.name} does not."
        )
    model = StoredModel.checked(source)
    output = check_output_file(output, [source, model.location], overwrite=overwrite)
    if model.manifest.classifier:
        _export_classifier(model, output, suffix)
        return
    if suffix == ".bin":
        _check_ngrams(model.manifest.subwords)
    vectors = Vectors.of(model)
    _check_words(vectors.lexicon.words, suffix)

    if suffix == ".bin":
        pieces = _bin(model, vectors)
    elif suffix == ".vec":
        pieces = _vec(vectors)
    else:
        pieces = _w2v(vectors)
    with output.replacing() as file:
        for piece in pieces:
            file.write(piece)
    if model.manifest.rows("phrases") or SEGMENTED in model.manifest.tokenizer.scripts.values():
        log.warning(
            f"A {suffix} file has the vectors, but cannot segment a text or join its phrases. "
            "Give its reader the tokens of `sisg tokenize --model` or of `sisg_tokens`."
        )


def _export_classifier(model: StoredModel, output: Location, suffix: str) -> None:
    if suffix != ".bin":
        raise UsageError(f"{model.location} is a classifier, which only a .bin can hold.")
    with output.replacing() as file:
        for piece in classifier_bin(model):
            file.write(piece)
    if not model.manifest.is_imported:
        log.info(
            "For the same predictions, give fastText each text's tokens with spaces between them: "
            "' '.join(model.tokens(text)) in Python, or array_join(sisg_tokens(text), ' ') in SQL."
        )


def _check_ngrams(subwords: Subwords) -> None:
    if subwords.jamo:
        difference = "takes its n-grams over jamo"
        remedy = "without --jamo"
    elif subwords.script_ngrams:
        difference = "has shorter n-grams for Chinese, Japanese and Thai"
        remedy = "with --no-script-ngrams"
    else:
        return
    raise UsageError(
        f"This model {difference}, which fastText cannot reproduce: it would give wrong vectors "
        f"for unseen words. A .vec holds the known words correctly. For a .bin, train {remedy}."
    )


def _check_words(words: pa.Array, suffix: str) -> None:
    refused = words.filter(pc.match_substring_regex(words, _WORD_ENDS[suffix]))
    if not len(refused):
        return
    message = (
        f"A {suffix} file cannot hold the word {refused[0].as_py()!r} ({len(refused):,} in all): "
        "its readers would split it."
    )
    if suffix != ".bin":
        message += " Export .bin instead."
    raise UsageError(message)


def _w2v(vectors: Vectors) -> Iterator[bytes]:
    words = vectors.lexicon.words
    yield f"{len(words)} {vectors.dim}\n".encode()
    for batch in _batches(len(words), vectors.dim):
        rows = zip(words[batch].to_pylist(), vectors.word_rows.take(batch), strict=True)
        yield b"".join(b"%s %s\n" % (word.encode(), row.tobytes()) for word, row in rows)


def _vec(vectors: Vectors) -> Iterator[bytes]:
    words = vectors.lexicon.words
    yield f"{len(words)} {vectors.dim}\n".encode()
    line_format = "%s" + " %.8g" * vectors.dim + "\n"
    for batch in _batches(len(words), vectors.dim):
        rows = zip(words[batch].to_pylist(), vectors.word_rows.take(batch).tolist(), strict=True)
        yield "".join(line_format % (word, *row) for word, row in rows).encode()


def _bin(model: StoredModel, vectors: Vectors) -> Iterator[bytes]:
    arguments = _arguments(model.manifest)
    yield layout.SIGNATURE.pack(layout.MAGIC, layout.VERSION)
    yield layout.ARGUMENTS.pack(*arguments)
    yield from _dictionary(vectors)
    yield from _input_matrix(vectors, arguments.buckets)
    yield from _output_matrix(model, vectors)


def _arguments(manifest: Manifest) -> layout.Arguments:
    # An imported model records only some settings, and gets our defaults for the rest.
    settings = recorded(Settings()) | manifest.settings
    subwords = manifest.subwords
    has_ngrams = subwords.maxn > 0
    return layout.Arguments(
        dim=settings["dim"],
        window=settings["window"],
        epochs=settings["epochs"],
        min_count=min(settings["min_count"], _MAX_INT32),
        negatives=settings["negatives"],
        word_ngrams=1,
        loss=layout.NEGATIVE_SAMPLING,
        model=layout.CBOW if settings["algorithm"] == "cbow" else layout.SKIPGRAM,
        buckets=subwords.buckets if has_ngrams else 0,
        minn=subwords.minn if has_ngrams else 0,
        maxn=settings["maxn"],
        rate_updates=100,
        frequent_threshold=settings["frequent_threshold"],
    )


def _dictionary(vectors: Vectors) -> Iterator[bytes]:
    words = vectors.lexicon.words
    counts = vectors.arrays.counts.clip(1)  # A model from a .vec has counts of 0.
    labels = 0
    yield layout.DICTIONARY.pack(len(words), len(words), labels, int(counts.sum()))
    yield layout.PRUNING.pack(layout.NOT_PRUNED)
    for batch in _batches(len(words), vectors.dim):
        yield layout.entries(words[batch].to_pylist(), counts[batch].tolist(), layout.WORD_ENTRY)


def _input_matrix(vectors: Vectors, bucket_count: int) -> Iterator[bytes]:
    word_count = len(vectors.lexicon.words)
    yield layout.dense_header(word_count + bucket_count, vectors.dim)
    for batch in _batches(word_count, vectors.dim):
        yield _own_rows(vectors, batch)

    # A model stores only the buckets that its words reach. A .bin has them all, the rest as zeros.
    stored_buckets = vectors.arrays.buckets
    for batch in _batches(bucket_count, vectors.dim):
        start, stop = np.searchsorted(stored_buckets, [batch.start, batch.stop])
        stored = slice(start, stop)
        rows = np.zeros((batch.stop - batch.start, vectors.dim), "<f4")
        rows[stored_buckets[stored] - batch.start] = vectors.ngram_rows.take(stored)
        yield rows.tobytes()


def _own_rows(vectors: Vectors, batch: slice) -> bytes:
    """Return the words' own rows, such that fastText's mean comes out as our finished vectors.

    With n n-grams, vector = (own + n * ngram_mean) / (n + 1). Solving that for the own row gives
    the right one for a compressed or an imported model too, which stores none.
    """
    words = vectors.lexicon.words[batch]
    finished = vectors.word_rows.take(batch).astype(np.float64)
    ngram_means, ngram_counts = vectors.of_ngrams(words)
    is_end_of_sentence = pc.equal(words, END_OF_SENTENCE).to_numpy(zero_copy_only=False)
    ngram_counts[is_end_of_sentence] = 0
    own_rows = finished + ngram_counts[:, None] * (finished - ngram_means)
    return bytes(own_rows.astype("<f4").tobytes())


def _output_matrix(model: StoredModel, vectors: Vectors) -> Iterator[bytes]:
    """Only further training needs this matrix, so a model that has lost it gets zeros."""
    word_count = len(vectors.lexicon.words)
    yield layout.dense_header(word_count, vectors.dim)
    if model.has("training"):
        for rows in model.read("training"):
            yield rows["context"].tobytes()
    else:
        for batch in _batches(word_count, vectors.dim):
            yield np.zeros((batch.stop - batch.start, vectors.dim), "<f4").tobytes()


def _batches(rows: int, dim: int) -> Iterator[slice]:
    for span in steps(range(rows), max(_BATCH_FLOATS // dim, 1)):
        yield slice(span.start, span.stop)
