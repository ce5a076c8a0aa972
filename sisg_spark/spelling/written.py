"""The words within a piece of text, and writing a correction in a word's place.

A piece is what lies between two spaces. Only prose has words: a URL, a path or code has none.
"""

import re
from collections.abc import Iterator, Set
from dataclasses import dataclass
from typing import NamedTuple

from sisg_spark.text.casing import DOTLESS

_OPENING = "([\"'\xab\xbb\xbf\xa1\u2018\u201a\u201c\u201e"
_CLOSING = ".,;:!?)]\"'\xab\xbb\u2018\u2019\u201c\u201d\u2026\u060c\u061f\u0964"
_APOSTROPHES = ("'", "\u2019")
_POSSESSIVE = re.compile("['\u2019][sS]$")
_BETWEEN_DASHES = re.compile("[^\\s\u2013\u2014]+")
_SIGMA, _FINAL_SIGMA = "\u03c3", "\u03c2"
_DOTTED_CAPITAL_I = "\u0130"
_SHORTEST_IN_CAPITALS = 6  # A shorter word in capitals is an acronym.


class Span(NamedTuple):
    """Where a word is in its piece."""

    start: int
    stop: int


@dataclass(frozen=True)
class Orthography:
    is_turkish: bool  # whether the dotted and the dotless i each have a capital

    def spelling(self, word: str) -> str:
        """Return the form in which words are compared."""
        if self.is_turkish:
            word = word.replace("I", DOTLESS).replace(_DOTTED_CAPITAL_I, "i")
        return word.lower().replace(_FINAL_SIGMA, _SIGMA)

    def words_in(self, piece: str, alphabet: Set[str]) -> Iterator[Span]:
        """Find the words that are written with only these letters, in an ordinary case."""
        for run in _BETWEEN_DASHES.finditer(piece):
            opened = run[0].lstrip(_OPENING)
            body = opened.rstrip(_CLOSING)
            is_elided = opened[len(body) :].startswith(_APOSTROPHES) and opened == run[0]
            if is_elided:
                continue  # as in goin'

            parts = _POSSESSIVE.sub("", body).split("-")
            if not all(part and alphabet >= set(self.spelling(part)) for part in parts):
                continue
            start = run.end() - len(opened)
            for part in parts:
                if _has_ordinary_case(part):
                    yield Span(start, start + len(part))
                start += len(part) + len("-")

    def rewritten(self, piece: str, corrections: list[tuple[Span, str]]) -> str:
        """Replace some words of a piece, which are given in their order."""
        parts = []
        copied = 0
        for (start, stop), correction in corrections:
            parts += [piece[copied:start], self._written_like(correction, piece[start:stop])]
            copied = stop
        return "".join(parts) + piece[copied:]

    def _written_like(self, correction: str, word: str) -> str:
        """Give a correction the case of the word that it replaces."""
        correction = re.sub(rf"{_SIGMA}\b", _FINAL_SIGMA, correction)
        if word.isupper():
            return self._in_capitals(correction)
        if word[0].isupper():
            return self._in_capitals(correction[0]) + correction[1:]
        return correction

    def _in_capitals(self, letters: str) -> str:
        if self.is_turkish:
            letters = letters.replace("i", _DOTTED_CAPITAL_I)
        return letters.upper()


def _has_ordinary_case(word: str) -> bool:
    if word.isupper():
        return len(word) >= _SHORTEST_IN_CAPITALS
    return word[1:] == word[1:].lower()
