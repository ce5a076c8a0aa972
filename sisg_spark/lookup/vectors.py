"""Vectors for any word or text, from a mapped model. Strings arrive as Arrow arrays."""

import json
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pyarrow as pa

from sisg_spark.lookup.mapped import MappedModel, Rows, map_model
from sisg_spark.model.stored import StoredModel
from sisg_spark.ragged import Array, Ragged, find_sorted
from sisg_spark.text.lexicon import UNKNOWN
from sisg_spark.text.ngrams import Subwords
from sisg_spark.text.strings import to_bytes
from sisg_spark.text.tokenizers import TokenizerRules, Tokens, too_long, whole_or_split

_BLOCK_FLOATS = 1 << 16  # sums are built in blocks that stay in cache
_UNSEEN_BYTES = 1 << 17  # of words whose n-grams are cut at once


class Vectors:
    def __init__(self, arrays: MappedModel) -> None:
        tokens, ngrams = json.loads(arrays.rules[0])
        self.tokenizer, self.subwords = TokenizerRules(**tokens).tokenizer, Subwords(**ngrams)
        self.arrays, self.lexicon = arrays, arrays.lexicon
        self.word_rows = Rows(arrays.vectors, arrays.word_levels)
        self.ngram_rows = Rows(arrays.subwords, arrays.subword_levels)
        self.dim: int = arrays.vectors.shape[1]

    @staticmethod
    def of(model: StoredModel) -> "Vectors":
        return Vectors(map_model(*model))

    def of_words(self, words: pa.Array) -> Array:
        """Return `mean(tokens_of_words(words))` by a shorter way: this is the hot path."""
        distinct = distinct_texts(words)
        positions = self.lexicon.find(distinct.dictionary)
        vectors, unknown = self.word_rows.take(positions), np.flatnonzero(positions == UNKNOWN)
        is_token = self.tokenizer.is_plain(distinct.dictionary.take(unknown))
        self._fill_unseen(vectors, distinct.dictionary.view(pa.large_string()), unknown[is_token])
        if len(others := unknown[~is_token]):
            vectors[others] = self.mean(self.tokenizer.split_all(distinct.dictionary.take(others)))
        # Arrow's allocator keeps this memory for the next batch, where malloc would fault it in.
        memory = pa.allocate_buffer(len(words) * self.dim * 4)
        by_row = np.frombuffer(memory, np.float32).reshape(len(words), self.dim)
        vectors.take(distinct.indices.to_numpy(), axis=0, out=by_row, mode="clip")
        return by_row

    def mean(self, tokens: Tokens) -> Array:
        """Return the mean of each text's token vectors."""
        vectors = self.of_tokens(tokens.words)
        if (tokens.ids.lengths == 1).all():
            single: Array = vectors.take(tokens.ids.values, axis=0)
            return single
        return row_means(vectors, tokens.ids, tokens.ids.lengths)

    def of_texts(self, tokens: Tokens) -> Array:
        """Return the mean of each text's unit vectors, with zero vectors left out."""
        vectors = unit(self.of_tokens(tokens.words))
        ids = tokens.ids.filter(np.take(vectors.any(axis=1), tokens.ids.values))
        return row_means(vectors, ids, ids.lengths)

    def of_tokens(self, tokens: pa.Array) -> Array:
        """Return the stored vector of each known token, and for any other its n-grams' mean."""
        positions = self.lexicon.find(tokens)
        vectors = self.word_rows.take(positions)
        self._fill_unseen(vectors, tokens, np.flatnonzero(positions == UNKNOWN))
        return vectors

    def _fill_unseen(self, vectors: Array, tokens: pa.Array, unseen: Array) -> None:
        is_too_long = too_long(tokens.take(unseen))
        vectors[unseen[is_too_long]], unseen = 0, unseen[~is_too_long]
        for batch in _batches(unseen, to_bytes(tokens).lengths[unseen] + 2, _UNSEEN_BYTES):
            vectors[batch], _ = self.of_ngrams(tokens.take(batch))

    def of_ngrams(self, tokens: pa.Array) -> tuple[Array, Array]:
        """Return the mean of each token's n-gram rows, and how many n-grams it has."""
        buckets = self.subwords.of(tokens).buckets
        rows = Ragged(buckets.starts, self.bucket_rows(buckets.values))
        trained = rows.filter(rows.values != UNKNOWN)  # a bucket with no row counts as zeros
        return row_means(self.ngram_rows, trained, buckets.lengths), buckets.lengths

    def tokens_of_words(self, words: pa.Array) -> Tokens:
        """Tokenise, but leave known words whole: a ready-made token may hold spaces."""
        distinct = distinct_texts(words)
        is_known = self.lexicon.find(distinct.dictionary) != UNKNOWN
        others = self.tokenizer.split_all(distinct.dictionary.filter(~is_known))
        known = distinct.dictionary.filter(is_known).view(pa.large_string())
        parts = others.words.take(others.ids.values)
        tokens, by_word = whole_or_split(is_known, known, parts, others.ids.lengths)
        return Tokens(tokens, by_word.take(distinct.indices.to_numpy()))

    def find(self, words: pa.Array) -> Array:
        """Return the vocabulary position of each text that is one known token, or UNKNOWN."""
        distinct = distinct_texts(words)
        found = self.lexicon.find(distinct.dictionary)
        others = np.flatnonzero(found == UNKNOWN)
        tokens, ids = self.tokenizer.split_all(distinct.dictionary.take(others))
        single = np.flatnonzero(ids.lengths == 1)
        found[others[single]] = self.lexicon.find(tokens)[ids.values[ids.starts[single]]]
        by_row: Array = found.take(distinct.indices.to_numpy())
        return by_row

    def bucket_rows(self, buckets: Array) -> Array:
        """Return each bucket's row of the subword table, or UNKNOWN."""
        if len(self.arrays.bucket_rows):
            return self.arrays.bucket_rows.take(buckets)
        return find_sorted(self.arrays.buckets, buckets)


def unit(vectors: Array) -> Array:
    """Scale rows to length 1. Zeros stay zeros."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))[:, None]
    scaled: Array = vectors / np.where(lengths > 0, lengths, np.float32(1))
    return scaled


def row_means(table: Array | Rows, rows: Ragged, divisors: Array) -> Array:
    """Sum each list's rows of `table`, in the list's order, and divide."""
    lengths = rows.lengths
    means = np.zeros((len(lengths), table.shape[1]), np.float32)
    longest_first = np.argsort(-lengths, kind="stable")
    step = max(_BLOCK_FLOATS // table.shape[1], 1)
    for block in (longest_first[at : at + step] for at in range(0, len(lengths), step)):
        first, sizes = rows.starts[block], lengths[block]
        sums = np.zeros((len(block), table.shape[1]), np.float32)
        # Add every list's first row, then every second one, and so on: few, large operations.
        unfinished = np.searchsorted(-sizes, -np.arange(sizes[0]), side="left")
        for rank, lists in enumerate(unfinished.tolist()):
            sums[:lists] += table.take(rows.values[first[:lists] + rank], axis=0)
        means[block] = sums / np.maximum(divisors[block], 1, dtype=np.float32)[:, None]
    return means


def distinct_texts(texts: pa.Array) -> pa.DictionaryArray:
    return texts.cast(pa.large_binary()).fill_null(b"").dictionary_encode()


def _batches(items: Array, sizes: Array, limit: int) -> Iterator[Array]:
    edges = np.flatnonzero(np.diff(np.cumsum(sizes) // limit, prepend=-1))
    for start, stop in pairwise([*edges.tolist(), len(items)]):
        yield items[start:stop]
