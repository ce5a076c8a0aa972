"""The words within a few edits of a misspelling, and the cost of those edits.

The search is by symmetric deletion: two words within two edits become equal when each loses at
most two letters. So the index lists, for a hash of each such deletion, the words that give it.
Only a word's first letters are hashed, so a long word may have a third edit after those. Words are
arrays of code points.
"""

from typing import NamedTuple

import numpy as np

from sisg_spark.ragged import Array, Ragged
from sisg_spark.simd.jit import kernel, step
from sisg_spark.vectors.top_k import TopK, offer

LONGEST_WORD = 40  # The speller lets no longer word through.
_PREFIX = 8  # letters that are hashed
_MAX_DELETIONS = 1 + _PREFIX + _PREFIX * (_PREFIX - 1) // 2  # of no letter, of one, and of two
_HASH_BITS = 23
_HASHES = 1 << _HASH_BITS
_GOLDEN_RATIO = 0x9E3779B97F4A7C15  # the multiplier of Fibonacci hashing

_VOWELS = "aeiouy"
_SOUNDS = ("ckq", "csz", "sx", "gj", "dt", "mn", "bp", "fv")  # Each group's letters sound alike.
_KEYBOARD_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_KEYBOARD_COLUMNS = ("qaz", "wsx", "edc", "rfv", "tgb", "yhn", "ujm", "ik", "ol")

# What each kind of edit costs, in the units of a word's log count.
_DOUBLING = 4.0  # A letter is doubled, or a double letter is single. This is the cheapest edit.
_SWAP = 4.5
_OMISSION = 5.0
_WRONG_VOWEL = 6.5
_EXTRA_LETTER = 7.0
_SIMILAR_LETTER = 7.0  # It sounds like the right one, or is on the next key.
_WRONG_LETTER = 9.5
_AT_FIRST_LETTER = 2.5  # This is added, since people seldom get the first letter wrong.
_TOO_FAR = 99.0  # This stands for infinity, as a number of edits and as a cost.


def _replacement_costs() -> Array:
    """Return what it costs to write one ASCII letter for another."""
    costs = np.full((128, 128), _WRONG_LETTER, np.float32)
    lines = (*_KEYBOARD_ROWS, *_KEYBOARD_COLUMNS)
    next_keys = [line[key : key + 2] for line in lines for key in range(len(line) - 1)]
    groups = dict.fromkeys([*next_keys, *_SOUNDS], _SIMILAR_LETTER) | {_VOWELS: _WRONG_VOWEL}
    for letters, cost in groups.items():
        codes = list(letters.encode())
        costs[np.ix_(codes, codes)] = cost
    return costs


_REPLACEMENT_COSTS = _replacement_costs()


class Dictionary(NamedTuple):
    """The words that a misspelling may be corrected to."""

    words: Ragged
    log_counts: Array
    words_by_hash: Ragged


class _Scratch(NamedTuple):
    last_typo: Array  # for each word, the last typo that it was compared with
    hashes: Array  # of the current typo's deletions
    edits: Array  # [i, j] is the fewest edits between typo[:i] and word[:j]
    costs: Array  # [i, j] is the least cost of the edits between the same two


def index_words(words: Ragged, log_counts: Array) -> Dictionary:
    # A short word has fewer deletions. Its other places keep a value past every hash, which sorts
    # last and is cut off.
    word_count = len(words.starts) - 1
    hashes = np.full((word_count, _MAX_DELETIONS), _HASHES, np.int32)
    _hash_all_words(words, hashes)

    word_numbers = np.argsort(hashes.ravel(), kind="stable") // _MAX_DELETIONS
    lengths = np.bincount(hashes.ravel(), minlength=_HASHES)[:_HASHES]
    word_numbers = word_numbers[: lengths.sum()].astype(np.int32)
    return Dictionary(words, log_counts, Ragged.from_lengths(lengths, word_numbers))


def likeliest(typos: Ragged, dictionary: Dictionary, k: int) -> TopK:
    """Return the `k` best words for each typo. A score is a log count less the edits' cost."""
    table_shape = (LONGEST_WORD + 4, LONGEST_WORD + 4)
    scratch = _Scratch(
        last_typo=np.full(len(dictionary.log_counts), -1, np.int32),
        hashes=np.zeros(_MAX_DELETIONS, np.int32),
        edits=np.zeros(table_shape, np.float32),
        costs=np.zeros(table_shape, np.float32),
    )
    best = TopK.empty(len(typos.starts) - 1, k)
    _rank_words(typos, dictionary, scratch, best)
    return best


@kernel
def _hash_all_words(words: Ragged, hashes: Array) -> None:
    for word in range(len(hashes)):
        letters = words.values[words.starts[word] : words.starts[word + 1]]
        _hash_deletions(letters, hashes[word])


@kernel
def _rank_words(typos: Ragged, dictionary: Dictionary, scratch: _Scratch, best: TopK) -> None:
    words, log_counts, index = dictionary
    for typo_number in range(len(typos.starts) - 1):
        typo = typos.values[typos.starts[typo_number] : typos.starts[typo_number + 1]]
        max_edits = _max_edits(len(typo))
        hash_count = _hash_deletions(typo, scratch.hashes)

        for deletion_hash in scratch.hashes[:hash_count]:
            candidates = index.values[index.starts[deletion_hash] : index.starts[deletion_hash + 1]]
            for word_number in candidates:
                if scratch.last_typo[word_number] == typo_number:
                    continue
                log_count = log_counts[word_number]
                if log_count - _DOUBLING < best.scores[typo_number, -1]:
                    continue  # The word is too rare to rank, even with the cheapest edit.
                scratch.last_typo[word_number] = typo_number

                word = words.values[words.starts[word_number] : words.starts[word_number + 1]]
                if abs(len(word) - len(typo)) > max_edits:
                    continue
                cost = _edit_cost(typo, word, max_edits, scratch.edits, scratch.costs)
                if cost < _TOO_FAR:
                    offer(best, typo_number, word_number, log_count - cost)


@step
def _max_edits(letters: int) -> int:
    if letters <= 3:
        return 1
    return 2 if letters < _PREFIX else 3


@step
def _hash_deletions(word: Array, hashes: Array) -> int:
    """Hash the word's prefix without each choice of up to two letters. Return how many that is."""
    length = min(len(word), _PREFIX)
    count = 0
    # These two are the places of the deleted letters, and -1 deletes none.
    for later in range(-1, length):
        for earlier in range(-1, max(later, 0)):
            state = np.uint64(0)
            for place in range(length):
                if place != later and place != earlier:
                    state = (state + np.uint64(word[place])) * np.uint64(_GOLDEN_RATIO)
            hashes[count] = state >> np.uint64(64 - _HASH_BITS)
            count += 1
    return count


@step
def _edit_cost(typo: Array, word: Array, max_edits: int, edits: Array, costs: Array) -> float:
    """Return the cost of turning `word` into `typo`, or _TOO_FAR if that takes too many edits.

    This is the table of the Damerau-Levenshtein distance, in which a swap is one edit. Only the
    cells within `max_edits` of the diagonal are filled.
    """
    for i in range(len(typo) + 1):
        first = max(i - max_edits, 0)
        last = min(i + max_edits, len(word))
        edits[i, last + 1] = _TOO_FAR  # The next row reads one cell past this row's end.
        costs[i, last + 1] = _TOO_FAR
        fewest_in_row = _TOO_FAR

        for j in range(first, last + 1):
            count = 0.0 if i == 0 and j == 0 else _TOO_FAR
            cost = count
            is_first_letter = i == 0 or j == 0 or (i == 1 and j == 1)
            surcharge = _AT_FIRST_LETTER if is_first_letter else 0.0

            if i > 0 and j > 0:  # The two letters are equal, or one replaces the other.
                count = edits[i - 1, j - 1]
                cost = costs[i - 1, j - 1]
                if typo[i - 1] != word[j - 1]:
                    count += 1
                    cost += _replacement_cost(typo[i - 1], word[j - 1]) + surcharge

            if i > 0:  # The typo has a letter too many.
                price = _DOUBLING if _ends_in_double(typo, i) else _EXTRA_LETTER + surcharge
                count = min(count, edits[i - 1, j] + 1)
                cost = min(cost, costs[i - 1, j] + price)

            if j > first:  # The typo lacks a letter.
                price = _DOUBLING if _ends_in_double(word, j) else _OMISSION + surcharge
                count = min(count, edits[i, j - 1] + 1)
                cost = min(cost, costs[i, j - 1] + price)

            if i > 1 and j > 1 and typo[i - 1] == word[j - 2] and typo[i - 2] == word[j - 1]:
                count = min(count, edits[i - 2, j - 2] + 1)
                cost = min(cost, costs[i - 2, j - 2] + _SWAP)

            edits[i, j] = count
            costs[i, j] = cost
            fewest_in_row = min(fewest_in_row, count)

        if fewest_in_row > max_edits:
            return _TOO_FAR

    if edits[len(typo), len(word)] > max_edits:
        return _TOO_FAR
    return float(costs[len(typo), len(word)])


@step
def _ends_in_double(letters: Array, length: int) -> bool:
    """Whether `letters[:length]` ends in two equal letters."""
    return length > 1 and bool(letters[length - 1] == letters[length - 2])


@step
def _replacement_cost(letter: int, other: int) -> float:
    if max(letter, other) >= len(_REPLACEMENT_COSTS):
        return _WRONG_LETTER
    return float(_REPLACEMENT_COSTS[letter, other])
