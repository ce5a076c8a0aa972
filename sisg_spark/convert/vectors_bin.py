"""Writing word vectors as fastText's .bin, a few rows at a time."""

from collections.abc import Iterator

import numpy as np
import pyarrow.compute as pc

from sisg_spark.convert.batches import row_batches
from sisg_spark.model import fasttext_format as layout
from sisg_spark.model.format import Manifest
from sisg_spark.model.stored import StoredModel
from sisg_spark.settings import Settings, recorded
from sisg_spark.text.inline_labels import END_OF_SENTENCE
from sisg_spark.vectors.vectors import Vectors


def vectors_bin(model: StoredModel, vectors: Vectors) -> Iterator[bytes]:
    arguments = _arguments(model.manifest)
    yield layout.header(arguments)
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
        min_count=min(settings["min_count"], layout.MAX_INT32),
        negatives=settings["negatives"],
        word_ngrams=1,
        loss=layout.NEGATIVE_SAMPLING,
        model=layout.CBOW if settings["algorithm"] == "cbow" else layout.SKIPGRAM,
        buckets=subwords.buckets if has_ngrams else 0,
        minn=subwords.minn if has_ngrams else 0,
        maxn=settings["maxn"],
        rate_updates=layout.RATE_UPDATES,
        frequent_threshold=settings["frequent_threshold"],
    )


def _dictionary(vectors: Vectors) -> Iterator[bytes]:
    words = vectors.lexicon.words
    counts = vectors.arrays.counts.clip(1)  # A model from a .vec has counts of 0.
    labels = 0
    yield layout.DICTIONARY.pack(len(words), len(words), labels, int(counts.sum()))
    yield layout.PRUNING.pack(layout.NOT_PRUNED)
    for batch in row_batches(len(words), vectors.dim):
        yield layout.entries(words[batch].to_pylist(), counts[batch].tolist(), layout.WORD_ENTRY)


def _input_matrix(vectors: Vectors, bucket_count: int) -> Iterator[bytes]:
    word_count = len(vectors.lexicon.words)
    yield layout.dense_header(word_count + bucket_count, vectors.dim)
    for batch in row_batches(word_count, vectors.dim):
        yield _own_rows(vectors, batch)

    # A model stores only the buckets that its words reach. A .bin has them all, the rest as zeros.
    stored_buckets = vectors.arrays.buckets
    for batch in row_batches(bucket_count, vectors.dim):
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
        for batch in row_batches(word_count, vectors.dim):
            yield np.zeros((batch.stop - batch.start, vectors.dim), "<f4").tobytes()
