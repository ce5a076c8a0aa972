"""Vectors for one word or one text, in microseconds. Words and tokens are UTF-8 bytes here.

Arrow columns take hundreds of microseconds to set up, so this route keeps its words in Python's
lists. The rules and the arithmetic are those of `Vectors`.
"""

import re
from collections.abc import Sequence
from itertools import chain

import numpy as np
import pyarrow as pa

from sisg_spark.ragged import Array
from sisg_spark.text.lexicon import UNKNOWN
from sisg_spark.vectors.arguments import check_pooling
from sisg_spark.vectors.row_sums import row_mean
from sisg_spark.vectors.vectors import FEW_TO_BUILD, THAI_LETTER, Vectors, unit

_THAI_LETTER = re.compile(THAI_LETTER)


class SingleVectors:
    def __init__(self, batch: Vectors) -> None:
        self._batch = batch
        self._position = batch.word_index.find
        self._is_plain = batch.is_plain
        self._split = batch.split_one

    # Tokens

    def is_known(self, word: bytes) -> bool:
        """Whether the word is one token, and is in the vocabulary."""
        if self._position(word) != UNKNOWN:
            return True
        tokens = self._split(word)
        return len(tokens) == 1 and self._position(tokens[0]) != UNKNOWN

    def tokens(self, text: bytes) -> list[bytes]:
        """Tokenise a text, as `Vectors.tokens` does."""
        if self._position(text) == UNKNOWN:
            return self._split(text)
        # Asking for spaced words reads the whole vocabulary once, which a plain word can avoid.
        if self._is_plain(text) or self._batch.has_spaced_words:
            return [text]
        return self._split(text)

    # The vectors of words

    def of_words(self, words: Sequence[bytes]) -> Array:
        """Return each word's vector, or the mean of its tokens'."""
        positions = list(map(self._position, words))
        vectors = self._batch.word_rows.take(positions)
        if UNKNOWN not in positions:
            return vectors

        unknown = _unknown_rows(positions)
        if len(unknown) > FEW_TO_BUILD:
            vectors[unknown] = self._batch.of_words(_column(words, unknown, pa.large_binary()))
            return vectors
        for row in unknown:
            vectors[row] = self._of_unknown_word(words[row])
        return vectors

    def _of_unknown_word(self, word: bytes) -> Array:
        if self._is_plain(word):
            return self._batch.of_unseen(word.decode())
        tokens = self._split(word)
        positions = list(map(self._position, tokens))
        vectors = self._of_tokens(tokens, positions)
        if not (tokens and self._batch.weighs_thai_parts):
            return row_mean(vectors, len(tokens))

        is_thai = np.array([bool(_THAI_LETTER.search(token.decode())) for token in tokens])
        weights = self._batch.part_weights(np.array(positions), is_thai)
        mean = row_mean(weights * vectors, len(tokens))
        mean /= row_mean(weights, len(tokens))
        return mean

    def _of_tokens(self, tokens: list[bytes], positions: list[int]) -> Array:
        vectors = self._batch.word_rows.take(positions)
        if UNKNOWN not in positions:
            return vectors

        unseen = _unknown_rows(positions)
        if len(unseen) > FEW_TO_BUILD:
            vectors[unseen] = self._batch.of_tokens(_column(tokens, unseen, pa.large_string()))
            return vectors
        for row in unseen:
            vectors[row] = self._batch.of_unseen(tokens[row].decode())
        return vectors

    # The vectors of texts

    def of_texts(self, texts: Sequence[bytes], pooling: str) -> Array:
        """Return each text's vector, as `Vectors.pooled` does."""
        check_pooling(pooling)
        tokens_by_text = list(map(self.tokens, texts))
        tokens = list(chain.from_iterable(tokens_by_text))
        positions = list(map(self._position, tokens))
        vectors = self._of_tokens(tokens, positions)
        if pooling == "weighted":
            has_vector = self._batch.weigh(vectors, np.array(positions, np.intp))
        else:
            vectors = unit(vectors)
            has_vector = np.asarray(vectors.any(axis=1))

        # A token with no vector adds zeros to its text's sum, and is left out of the divisor.
        counted = has_vector.tolist()
        means = np.empty((len(texts), self._batch.dim), np.float32)
        start = 0
        for row, text_tokens in enumerate(tokens_by_text):
            stop = start + len(text_tokens)
            means[row] = row_mean(vectors[start:stop], sum(counted[start:stop]))
            start = stop
        return self._batch.whitened(means) if pooling == "weighted" else means


def _unknown_rows(positions: list[int]) -> list[int]:
    return [row for row, position in enumerate(positions) if position == UNKNOWN]


def _column(words: Sequence[bytes], rows: list[int], kind: pa.DataType) -> pa.Array:
    return pa.array([words[row] for row in rows], kind)
