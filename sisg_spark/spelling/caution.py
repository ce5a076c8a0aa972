"""How much evidence an unknown word needs, for its case and its neighbours, to be corrected.

A word in lower case, in the middle of prose, needs none beyond what the speller asks for.
"""

from typing import NamedTuple

import numpy as np

from sisg_spark.ragged import Array
from sisg_spark.spelling.pieces import WINDOW, Pieces, Windows

_ALONE = -7.0  # A query is misspelt far more often than a word of prose is.
_SENTENCE_START = 4.5
_NAME = 9.0  # for any other capital
_LONGER_NAME = 3.0  # more, if the word beside it has a capital too
_ENCLOSED = 3.0  # A term or a foreign word is set in quotes or brackets.
_REPEATED = 3.0  # A text seldom has one misspelling twice.
_NEAR_CODE = 6.0
_UNKNOWN_NEIGHBOUR = 1.0  # for each one in lower case
_FOREIGN_NEIGHBOUR = 1.5  # more, for each one that is no misspelling either
_NOT_PROSE = 0.6  # for each neighbour, if none of them is a common word
_ODD_NEIGHBOUR = 3.0
_UNUSUAL_TO_USUAL = 0.25  # Prose seldom has a higher ratio.

_BEFORE, _OWN, _AFTER = WINDOW - 1, WINDOW, WINDOW + 1


class Occurrences(NamedTuple):
    """Unknown words where they stand. Each array has an item for each."""

    windows: Windows
    is_capitalised: Array
    is_repeated: Array  # whether its text has the same word again


def evidence_needed(
    pieces: Pieces, is_foreign: Array, is_misspelt: Array, words: Occurrences
) -> Array:
    """The arrays say which pieces seem foreign, and which are surely misspelt."""
    windows = words.windows
    neighbours = windows.has(pieces.is_word).sum(axis=1)
    for_lower_case = _ALONE / (1 + neighbours) ** 2
    needed = np.where(words.is_capitalised, _for_capital(pieces, windows), for_lower_case)

    needed += _ENCLOSED * pieces.is_enclosed[windows.pieces[:, _OWN]]
    needed += _REPEATED * words.is_repeated
    needed += _NEAR_CODE * windows.has(pieces.is_code).any(axis=1)
    is_unknown = windows.has(pieces.has_unknown_token) & ~windows.has(pieces.is_capitalised)
    needed += _UNKNOWN_NEIGHBOUR * is_unknown.sum(axis=1)
    needed += _FOREIGN_NEIGHBOUR * windows.has(is_foreign).sum(axis=1)
    is_prose = windows.has(pieces.is_common).any(axis=1)
    needed += _NOT_PROSE * neighbours * ~is_prose
    needed += _ODD_NEIGHBOUR * _odd_neighbours(pieces, is_misspelt, windows)
    return needed


def _odd_neighbours(pieces: Pieces, is_misspelt: Array, windows: Windows) -> Array:
    """Count the rare or unknown words beyond those that prose has.

    A large model knows many words of other languages, but only as rare ones.
    """
    is_lower_case = windows.has(pieces.is_lower_case & ~is_misspelt)
    usual = (is_lower_case & windows.has(pieces.is_usual)).sum(axis=1)
    unusual = is_lower_case.sum(axis=1) - usual
    expected = 1 + _UNUSUAL_TO_USUAL * usual
    return np.asarray(np.maximum(unusual - expected, 0))


def _for_capital(pieces: Pieces, windows: Windows) -> Array:
    is_word = windows.has(pieces.is_word)
    is_capitalised = windows.has(pieces.is_capitalised)
    is_first = ~is_word[:, _BEFORE] | windows.has(pieces.ends_a_sentence)[:, _BEFORE]
    sentence_goes_on = is_word[:, _AFTER] & ~is_capitalised[:, _AFTER]
    needed = np.where(is_first & sentence_goes_on, _SENTENCE_START, _NAME)

    is_name = is_capitalised & ~windows.has(pieces.is_common)
    has_no_stop = pieces.ends_in_a_letter[windows.pieces]
    name_goes_on = is_name[:, _BEFORE] & has_no_stop[:, _BEFORE]
    name_goes_on |= is_name[:, _AFTER] & has_no_stop[:, _OWN]
    needed += _LONGER_NAME * name_goes_on
    return needed
