"""An unknown word's candidates, and the evidence that it is a misspelling of each.

A candidate is a known word a few edits away, or two known words that were run together. Its score
is that of a noisy channel: the log of its count, less the cost of the edits. The evidence sets that
against the chance that the unknown word is right, and merely rare. The weights are those of a
logistic regression of real misspellings against the unknown words of clean text, rounded.
"""

import math
import re
import string
from collections import Counter
from collections.abc import Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from sisg_spark.ragged import Array, steps
from sisg_spark.spelling.edit_distance import LONGEST_WORD, index_words, likeliest
from sisg_spark.spelling.formation import Formation, cuts
from sisg_spark.spelling.letters import LetterModel, code_points
from sisg_spark.spelling.written import Orthography
from sisg_spark.text.casing import DOTLESS
from sisg_spark.text.lexicon import UNKNOWN
from sisg_spark.text.scripts import UNSPACED
from sisg_spark.text.strings import matches
from sisg_spark.vectors.vectors import Vectors, pair_cosines, unit

_DICTIONARY_WORDS = 500_000  # Rarer words are mostly misspellings themselves.
_LETTER_MODEL_WORDS = 200_000
_ALPHABET_WORDS = 20_000
_SHORTEST_TYPO = 3
_USUAL_SHARE = 0.9  # The usual words are the most frequent ones, which make up this much text.
_PLAIN_WORD = rf"^\pL[\pL\pM']{{1,{LONGEST_WORD - 1}}}$"
_JOINER = re.compile("[-_]|'s$")
# In these scripts a character is a syllable or a word, or the words' edges are a guess.
_NOT_SPELT = re.compile(f"['\uac00-\ud7a3{''.join(UNSPACED.values())}]")
_LEAST_LETTER_SHARE = 0.001  # A word with a rarer letter is foreign, and no slip of the hand.

_USUAL_MIN_COUNT = 5
_LEAST_TIES = 10  # So many words of the lowest count show that a minimum count cut the rest off.
_LEAST_UNKNOWN_SHARE = 0.01
_ZIPF_UNKNOWN_WORDS = 1700  # In English, a vocabulary of n words misses about 1,700 / n of a text.
_MOST_GUESSED_SHARE = 0.06

_EDITED = 6  # candidates by edits for each word. One more is by a split.
_BLOCK = 1 << 13  # words whose candidates are found at once
_MISSING_SPACE = 6.0  # what a split costs, beside the edits of edit_distance.py
_SPLIT_COSINE = 2.0  # Related words stand together more often than their counts predict.
_LEAST_FORMATION = 1e-4


class _Weights(NamedTuple):
    """What each fact adds to the evidence, in the units of an edit's cost."""

    log_count: float  # of the candidate
    length: float  # for each letter, since a long word is seldom near another by chance
    most_letters: int
    letters: float  # for the log probability of the word's letters
    formation: float  # for the log of its chance to be formed from known words
    unknown_share: float  # for the log of the share of a text that the model does not know
    bias: float


_OF_EDITS = _Weights(
    log_count=1.75,
    length=1.55,
    most_letters=10,
    letters=-0.28,
    formation=-0.55,
    unknown_share=-0.8,
    bias=-11.0,
)
_OF_SPLITS = _Weights(
    log_count=1.3,
    length=1.0,
    most_letters=20,
    letters=-0.3,
    formation=-0.9,
    unknown_share=1.2,  # With a large corpus, the parts of a real compound are frequent too.
    bias=-12.8,
)


class Candidates(NamedTuple):
    """Each array has a row for each unknown word, and a column for each of its candidates."""

    firsts: Array  # positions in the vocabulary
    seconds: Array  # the second word of a split, or UNKNOWN
    scores: Array  # These rank a word's candidates. A missing one has -inf.
    evidence: Array  # Above 0, an ordinary word is more likely misspelt than right.

    @staticmethod
    def empty(words: int) -> "Candidates":
        shape = (words, _EDITED + 1)
        return Candidates(
            firsts=np.zeros(shape, np.int32),
            seconds=np.full(shape, UNKNOWN, np.int32),
            scores=np.full(shape, -np.inf, np.float32),
            evidence=np.full(shape, -np.inf, np.float32),
        )

    @property
    def exist(self) -> Array:
        """Which words have a candidate."""
        return np.asarray(np.isfinite(self.scores).any(axis=1))

    def take(self, index: Array | slice | tuple[Array, Array]) -> "Candidates":
        return Candidates(*(array[index] for array in self))


class Speller:
    """What a model's vocabulary says about spelling."""

    def __init__(self, vectors: Vectors) -> None:
        self._vectors = vectors
        casing = vectors.rewriting.casing
        self.orthography = Orthography(is_turkish=casing is not None and casing.usual == DOTLESS)
        words = vectors.lexicon.words[:_DICTIONARY_WORDS]
        spellings = list(map(self.orthography.spelling, words.to_pylist()))
        # A word may be known only as a possessive, or as a part of a phrase.
        self._known = {part for spelling in spellings for part in _JOINER.split(spelling)}

        self._positions: dict[str, int] = {}  # of the words that may be corrections
        for position in np.flatnonzero(matches(words, _PLAIN_WORD)).tolist():
            spelling = spellings[position]
            if len(spelling) <= LONGEST_WORD and not spelling.endswith("'s"):
                self._positions.setdefault(spelling, position)
        # The last item stands for a missing candidate, whose entry is -1.
        self._position_by_entry = np.array([*self._positions.values(), 0], np.int32)

        # Counts are in units of the rarest word's, so that the corpus's size does not matter.
        self._rarest, unknown_share = _tail_of(vectors)
        counts = vectors.counts[self._position_by_entry[:-1]] / self._rarest
        self._counts = dict(zip(self._positions, counts.tolist(), strict=True))
        self._corpus_size = vectors.counts.sum() / self._rarest
        self._log_unknown_share = math.log(max(unknown_share / _LEAST_UNKNOWN_SHARE, 1))

        shares = np.cumsum(vectors.counts) / vectors.counts.sum()
        self.usual_words = int(np.searchsorted(shares, _USUAL_SHARE)) + 1

        entries = list(self._positions)
        self.alphabet = _alphabet(self._counts)
        self._dictionary = index_words(code_points(entries), np.log(counts).astype(np.float32))
        self._letters = LetterModel(entries[:_LETTER_MODEL_WORDS])
        self._formation = Formation(self._counts)

    def may_be_misspelt(self, word: str) -> bool:
        spelling = self.orthography.spelling(word)
        if spelling in self._known or not _SHORTEST_TYPO <= len(spelling) <= LONGEST_WORD:
            return False
        find = self._vectors.word_index.find
        return find(spelling.encode()) == UNKNOWN and find(word.encode()) == UNKNOWN

    def candidates(self, spellings: Sequence[str]) -> Candidates:
        found = Candidates.empty(len(spellings))
        for span in steps(range(len(spellings)), _BLOCK):
            rows = slice(span.start, span.stop)
            block = found.take(rows)  # a view
            self._add_edits(spellings[rows], block)
            self._add_splits(spellings[rows], block)
            self._add_evidence(spellings[rows], block)
        return found

    def spellings_of(self, chosen: Candidates) -> list[str]:
        """Write out one candidate for each word."""
        words = self._vectors.lexicon.words
        spellings = words.take(chosen.firsts).to_pylist()
        for row in np.flatnonzero(chosen.seconds != UNKNOWN).tolist():
            spellings[row] += f" {words[chosen.seconds[row]].as_py()}"
        return list(map(self.orthography.spelling, spellings))

    def _add_edits(self, spellings: Sequence[str], found: Candidates) -> None:
        best = likeliest(code_points(spellings), self._dictionary, _EDITED)
        log_counts = np.log(self._vectors.counts[self._position_by_entry[best.rows]] / self._rarest)
        costs = log_counts - best.scores
        found.firsts[:, :_EDITED] = self._position_by_entry[best.rows]
        found.scores[:, :_EDITED] = best.scores
        found.evidence[:, :_EDITED] = _OF_EDITS.log_count * log_counts - costs

    def _add_splits(self, spellings: Sequence[str], found: Candidates) -> None:
        """A pair's count is the one that two independent words would have."""
        counts = self._counts
        for row, spelling in enumerate(spellings):
            splits = [
                (counts[head] * counts[tail] / self._corpus_size, head, tail)
                for head, tail in cuts(spelling)
                if head in counts and tail in counts
            ]
            if splits:
                count, head, tail = max(splits)
                found.firsts[row, _EDITED] = self._positions[head]
                found.seconds[row, _EDITED] = self._positions[tail]
                found.scores[row, _EDITED] = math.log(count)

        heads = unit(self._vectors.word_rows.take(found.firsts[:, _EDITED]))
        tails = unit(self._vectors.word_rows.take(found.seconds[:, _EDITED]))
        log_counts = found.scores[:, _EDITED] + _SPLIT_COSINE * pair_cosines(heads, tails)
        found.scores[:, _EDITED] = log_counts - _MISSING_SPACE
        found.evidence[:, _EDITED] = _OF_SPLITS.log_count * log_counts

    def _add_evidence(self, spellings: Sequence[str], found: Candidates) -> None:
        rows = np.flatnonzero(found.exist)
        words = [spellings[row] for row in rows.tolist()]
        lengths = np.array([len(word) for word in words])
        log_probabilities = self._letters.log_probabilities(words)
        chances = np.array([self._formation.chance(word) for word in words])
        formation = np.log1p(chances / _LEAST_FORMATION)

        for columns, weights in ((slice(_EDITED), _OF_EDITS), (slice(_EDITED, None), _OF_SPLITS)):
            of_word = weights.length * np.minimum(lengths, weights.most_letters)
            of_word += weights.letters * log_probabilities
            of_word += weights.formation * formation
            of_word += weights.unknown_share * self._log_unknown_share + weights.bias
            found.evidence[rows, columns] += of_word[:, None]


def _tail_of(vectors: Vectors) -> tuple[float, float]:
    """Return the count below which words are unknown, and what share of a text such words are."""
    counts = vectors.counts
    lowest = float(counts.min())
    if not vectors.arrays.counts[0]:  # The counts are estimated from the words' order.
        return lowest, min(_ZIPF_UNKNOWN_WORDS / len(counts), _MOST_GUESSED_SHARE)
    if np.count_nonzero(counts == lowest) < _LEAST_TIES:  # The corpus had no rarer words.
        return min(lowest, _USUAL_MIN_COUNT), 0
    # By Zipf's law, the words below the cut have about this many tokens.
    return lowest, lowest * len(counts) / float(counts.sum())


def _alphabet(counts: dict[str, float]) -> frozenset[str]:
    """Return the letters that a word may have, if it is to be corrected."""
    uses: Counter[str] = Counter()
    for word, count in islice(counts.items(), _ALPHABET_WORDS):
        for letter in word:
            uses[letter] += math.ceil(count)
    least = _LEAST_LETTER_SHARE * uses.total()
    letters = {letter for letter in uses if uses[letter] >= least and not _NOT_SPELT.match(letter)}
    return frozenset(letters) | frozenset(string.ascii_lowercase)
