"""Joining the words of each phrase into one token, in training and in look-up alike.

Where phrases overlap, the one in the earlier row of the table wins. Of two overlapping occurrences
of one phrase, the first wins.
"""

from collections.abc import Iterable
from functools import cached_property
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.ragged import Array, Ragged
from sisg_spark.text.lexicon import UNKNOWN, Lexicon
from sisg_spark.text.pairs import NO_WORD, PairIndex, next_words
from sisg_spark.text.tokenizers import Tokens
from sisg_spark.text.word_index import WordIndex

WORD_COLUMNS = ("first", "second", "third")  # A phrase of two words has an empty third.
_BETWEEN = b"\xff"  # No UTF-8 text has this byte, so it can set any words apart.


class Phrases:
    def __init__(self, words: pa.Array, separator: str) -> None:
        """`words` has the first word of every phrase, then every second, and then every third."""
        self._words = words
        self._separator = separator.encode()
        encoded = words.dictionary_encode()
        self._lexicon = Lexicon.of(encoded.dictionary)
        is_missing = pc.equal(words, "").to_numpy(zero_copy_only=False)
        numbers = np.where(is_missing, NO_WORD, encoded.indices.to_numpy())
        first, second, third = numbers.reshape(3, -1)
        self._lengths = np.where(third == NO_WORD, 2, 3)
        self._tokens = self._written(self._separator).view(pa.large_string())

        # A phrase is found in two steps: its beginning of two words, and then what follows that.
        self._beginnings = PairIndex.of_distinct(first, second)
        _, beginnings = self._beginnings.find(first, second)
        self._rows = PairIndex(beginnings, third)

    def joined(self, tokens: Tokens) -> Tokens:
        places, rows = self._occurrences(tokens)
        wins = _winners(places, self._lengths[rows], rows)
        places, rows = places[wins], rows[wins]
        if not len(places):
            return tokens
        distinct_rows, which = np.unique(rows, return_inverse=True)
        # The text may have had a phrase as one token already.
        words = pa.concat_arrays([tokens.words, self._tokens.take(distinct_rows)])
        encoded = words.dictionary_encode()
        ids = tokens.ids.values.copy()
        ids[places] = encoded.indices.to_numpy()[len(tokens.words) + which]

        stays = np.ones(len(ids), np.bool_)
        stays[places + 1] = False
        stays[places + self._lengths[rows] - 1] = False
        return Tokens(encoded.dictionary, Ragged(tokens.ids.starts, ids).filter(stays))

    def joined_in_one(self, tokens: list[bytes]) -> list[bytes]:
        """Do what `joined` does, to the UTF-8 tokens of one text."""
        occurrences = []
        for length in (2, 3):
            for first in range(len(tokens) - length + 1):
                row = self._index.find(_BETWEEN.join(tokens[first : first + length]))
                if row != UNKNOWN:
                    occurrences.append((row, first, first + length - 1))
        if not occurrences:
            return tokens

        spans = [(first, last) for _, first, last in sorted(occurrences)]
        winners = compress(spans, _are_free(spans, len(tokens)))
        joined = tokens.copy()
        for first, last in sorted(winners, reverse=True):
            joined[first : last + 1] = [self._separator.join(tokens[first : last + 1])]
        return joined

    @cached_property
    def _index(self) -> WordIndex:
        return WordIndex.of(self._written(_BETWEEN))

    def _written(self, separator: bytes) -> pa.Array:
        count = len(self._lengths)
        words = self._words.cast(pa.large_binary())
        first, second, third = (words.slice(place * count, count) for place in range(3))
        between = pa.scalar(separator, pa.large_binary())
        two = pc.binary_join_element_wise(first, second, between)
        three = pc.binary_join_element_wise(two, third, between)
        return pc.if_else(self._lengths == 2, two, three)

    def _occurrences(self, tokens: Tokens) -> tuple[Array, Array]:
        """Return the place and the row of every phrase in the texts, overlapping or not."""
        numbers = self._lexicon.find(tokens.words)
        numbers[numbers == UNKNOWN] = NO_WORD
        first = numbers.take(tokens.ids.values)
        second = next_words(Ragged(tokens.ids.starts, first))
        places, beginnings = self._beginnings.find(first, second)

        third = second[places + 1]
        pairs, pair_rows = self._rows.find(beginnings, np.full_like(third, NO_WORD))
        goes_on = third != NO_WORD
        triples, triple_rows = self._rows.find(beginnings[goes_on], third[goes_on])
        found = np.concatenate([places[pairs], places[goes_on][triples]])
        return found, np.concatenate([pair_rows, triple_rows])


def _winners(starts: Array, lengths: Array, ranks: Array) -> Array:
    """Take spans in the order of their ranks, and skip each that overlaps one already taken."""
    # Most spans overlap no other, and only the rest need to be walked through.
    lasts = starts + lengths - 1
    covers = np.bincount(np.concatenate([starts, starts + 1, lasts[lengths == 3]]))
    is_alone = np.maximum(np.maximum(covers[starts], covers[starts + 1]), covers[lasts]) == 1
    contested = np.flatnonzero(~is_alone)
    contested = contested[np.lexsort((starts[contested], ranks[contested]))]

    spans = zip(starts[contested].tolist(), lasts[contested].tolist(), strict=True)
    is_taken: Array = is_alone.copy()
    is_taken[contested] = _are_free(spans, len(covers))
    return is_taken


def _are_free(spans: Iterable[tuple[int, int]], places: int) -> list[bool]:
    """Take each span, given by its first and last place, unless it overlaps one already taken."""
    wins = []
    is_used = bytearray(places)
    for first, last in spans:
        is_free = not (is_used[first] or is_used[last])  # No span fits between these two.
        if is_free:
            is_used[first] = is_used[first + 1] = is_used[last] = True
        wins.append(is_free)
    return wins
