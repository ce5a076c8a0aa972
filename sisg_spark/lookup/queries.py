"""How Python and SQL read a column of words, texts, lists of tokens or vectors."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.ragged import Array, Ragged, batches
from sisg_spark.text.lexicon import UNKNOWN
from sisg_spark.text.strings import is_list, to_bytes
from sisg_spark.text.tokenizers import Tokens
from sisg_spark.vectors.arguments import as_text, as_vectors, is_vector, null_rows
from sisg_spark.vectors.vectors import Vectors, pair_cosines, unit

_TEXT = "a string or an array of tokens"
_COMPARABLE = "strings, arrays of tokens, or vectors"
_TOKENIZED_BYTES = 1 << 21


class Queries(NamedTuple):
    """The one vector by which each row is compared, whichever function compares it."""

    vectors: Array
    positions: Array  # in the vocabulary, for a row that is one known token; otherwise UNKNOWN

    @staticmethod
    def of(model: Vectors, column: pa.Array, function: str) -> "Queries":
        """One token has its own vector. Several have the mean of their unit vectors."""
        positions = np.full(len(column), UNKNOWN)
        if is_vector(column):
            return Queries(as_vectors(column, function, model.dim), positions)

        if is_list(column.type):
            tokens = tokenize(model, column, function, _COMPARABLE)
        else:
            # A word that `nearest` returned must stay whole, whatever the tokenizer makes of it.
            tokens = model.tokens_of_words(as_text(column, function, _COMPARABLE))

        vectors = np.empty((len(column), model.dim), np.float32)
        is_single = tokens.ids.lengths == 1
        pooled_rows = np.flatnonzero(~is_single)
        if len(pooled_rows):
            vectors[pooled_rows] = model.pooled(Tokens(tokens.words, tokens.ids.take(pooled_rows)))

        single_ids = tokens.ids.values[tokens.ids.starts[:-1][is_single]]
        distinct_ids, word_by_row = np.unique(single_ids, return_inverse=True)
        words = tokens.words.take(distinct_ids)
        vectors[is_single] = model.of_tokens(words)[word_by_row]
        positions[is_single] = model.lexicon.find(words)[word_by_row]
        return Queries(vectors, positions)


def similarities(model: Vectors, left: pa.Array, right: pa.Array, function: str) -> pa.Array:
    """Return each pair's cosine, or NULL where one of the two has a zero vector."""
    left_directions = unit(Queries.of(model, left, function).vectors)
    right_directions = unit(Queries.of(model, right, function).vectors)
    has_both = left_directions.any(axis=1) & right_directions.any(axis=1)
    cosines = pair_cosines(left_directions, right_directions)
    return pa.array(cosines, pa.float32(), mask=~has_both)


def text_vectors(
    model: Vectors, texts: pa.Array, function: str, pool: Callable[[Tokens], Array]
) -> Array:
    """Pool each text's tokens. Tokens take much more memory than text, so a few rows go at once."""
    if not _is_tokenized(texts):
        texts = as_text(texts, function, _TEXT)
    sizes = _sizes(texts, function)
    if sizes.sum() <= _TOKENIZED_BYTES:
        return pool(tokenize(model, texts, function))
    vectors = np.empty((len(texts), model.dim), np.float32)
    for rows in batches(np.arange(len(texts)), sizes, _TOKENIZED_BYTES):
        vectors[rows] = pool(tokenize(model, texts.take(rows), function))
    return vectors


def as_written(texts: pa.Array, function: str) -> pa.Array:
    """Return a column of strings, or of lists of words, as strings. Spaces join a list's words."""
    if not _is_tokenized(texts):
        return as_text(texts, function, _TEXT)

    words = as_text(texts.flatten(), function, _TEXT).cast(pa.large_binary())
    kept = Ragged(_first_words(texts), np.arange(len(words))).filter(~null_rows(words))
    lists = pa.LargeListArray.from_arrays(kept.starts, words.take(kept.values))
    return pc.binary_join(lists, pa.scalar(b" ", pa.large_binary()))


def tokenize(model: Vectors, texts: pa.Array, function: str, takes: str = _TEXT) -> Tokens:
    """Return the tokens of a column of strings, or of lists of words.

    `function` and `takes` are for the message that refuses any other column.
    """
    if not _is_tokenized(texts):
        return model.tokens(as_text(texts, function, takes))

    # An unknown word of a list may become several tokens, or none.
    by_word = model.tokens_of_words(as_text(texts.flatten(), function, takes))
    text_starts = by_word.ids.starts[_first_words(texts)]
    by_text = Tokens(by_word.words, Ragged(text_starts, by_word.ids.values))
    return model.rewriting.with_phrases(by_text)


def _sizes(texts: pa.Array, function: str) -> Array:
    """Return how many bytes each text has."""
    if not is_list(texts.type):
        return to_bytes(texts).lengths
    words = to_bytes(as_text(texts.flatten(), function, _TEXT))
    return np.diff(words.starts[_first_words(texts)])


def _first_words(lists: pa.Array) -> Array:
    """Return where each list starts among the words of all of them, and where the last ends."""
    words_per_text = pc.list_value_length(lists).fill_null(0).to_numpy()
    return np.append(0, np.cumsum(words_per_text))


def _is_tokenized(texts: pa.Array) -> bool:
    return is_list(texts.type) and not is_vector(texts)
