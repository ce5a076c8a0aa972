"""A character language model: how likely a string is as a word of the vocabulary's language.

It is an n-gram model with interpolated absolute discounting (Ney et al. 1994). Each word of the
vocabulary counts once, because unseen words look like the rare words, of which there are many.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from sisg_spark.ragged import Array, Ragged, find_sorted

_ORDER = 5
_DISCOUNT = 0.9
_ALPHABET = 100  # A letter that was never seen is one of about this many.
_EDGE = " "  # This stands before and after a word.
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class _Table(NamedTuple):
    """A number for each of some hashes."""

    hashes: Array  # ascending
    values: Array

    def get(self, hashes: Array, default: float) -> Array:
        rows = find_sorted(self.hashes, hashes)
        return np.append(self.values, np.float32(default))[rows]


class _Order(NamedTuple):
    """P(letter | history) = discounted[n-gram] + backoff[history] * P(letter | shorter history)"""

    discounted: _Table
    backoff: _Table

    @staticmethod
    def of(histories: Array, ngrams: Array) -> "_Order":
        ngrams, firsts, counts = np.unique(ngrams, return_index=True, return_counts=True)
        histories, history_by_ngram = np.unique(histories[firsts], return_inverse=True)
        totals = np.bincount(history_by_ngram, counts)
        followers = np.bincount(history_by_ngram)
        discounted = (counts - _DISCOUNT) / totals[history_by_ngram]
        backoff = _DISCOUNT * followers / totals
        return _Order(
            _Table(ngrams, discounted.astype(np.float32)),
            _Table(histories, backoff.astype(np.float32)),
        )


class LetterModel:
    def __init__(self, words: Sequence[str]) -> None:
        self._orders = [_Order.of(*hashes) for hashes in _hashes_by_order(words)]

    def log_probabilities(self, words: Sequence[str]) -> Array:
        lengths = np.array([len(word) + len(_EDGE) for word in words], np.int64)
        chances = np.full(lengths.sum(), 1 / _ALPHABET)
        for order, (histories, ngrams) in zip(self._orders, _hashes_by_order(words), strict=True):
            chances *= order.backoff.get(histories, default=1)
            chances += order.discounted.get(ngrams, default=0)
        word_by_letter = np.repeat(np.arange(len(words)), lengths)
        return np.bincount(word_by_letter, np.log(chances), len(words))


def code_points(words: Sequence[str]) -> Ragged:
    letters = np.frombuffer("".join(words).encode("utf-32-le"), np.int32)
    return Ragged.from_lengths(np.array([len(word) for word in words], np.int64), letters)


def _hashes_by_order(words: Sequence[str]) -> Iterator[tuple[Array, Array]]:
    """Hash the history of each letter and of each word's end, and the n-gram that it completes."""
    padding = _ORDER - 1
    padded = code_points([_EDGE * padding + word + _EDGE for word in words])
    letters = padded.values.astype(np.uint64)
    offsets = np.arange(len(letters)) - np.repeat(padded.starts[:-1], padded.lengths)
    places = np.flatnonzero(offsets >= padding)

    histories = np.zeros(len(places), np.uint64)
    for distance in range(_ORDER):
        if distance:
            histories = (histories + letters[places - distance]) * _MULTIPLIER
        yield histories, histories * _MULTIPLIER + letters[places]
