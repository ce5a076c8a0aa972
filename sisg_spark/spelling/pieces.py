"""Texts cut at white space, and what can be told from each piece alone."""

from collections.abc import Set
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.ragged import Array, Ragged, runs
from sisg_spark.text.lexicon import UNKNOWN
from sisg_spark.text.strings import matches
from sisg_spark.text.tokenizers import Tokens, spaced_pieces_of
from sisg_spark.vectors.vectors import Vectors

WINDOW = 5  # A piece's neighbours are this many on each side.
_COMMON_WORDS = 100  # Prose is full of the most frequent words, and they are no names.
_MOST_WORDS = 4  # A piece gives a context this many words, even if it is a page with no spaces.

_CODE = "|".join(
    (
        r"[=_{}<>\\|`]",
        r"\w[(\[]",  # a call or a subscript
        r"[a-z]{2}\.[a-z]{2}",  # an attribute
        r"^(?:#|//) ",  # a comment
        r"(?:^|\n)(?:    |\t)",  # indentation
    )
)
_LINK = r"://|@|www\."  # It has the signs of code, but stands in prose.
_ENCLOSED = r"""^[\p{Ps}\p{Pi}"'].*[\p{Pe}\p{Pf}"']\PL*$"""
_CAPITALISED = r"^\PL*\p{Lu}"
_LOWER_CASE = r"^\pP*[\p{Ll}\p{Lo}][\pL\pM\pP]*\s*$"
_ENDS_A_SENTENCE = r"[.!?:]\PL*$|\n"
_ENDS_IN_A_LETTER = r"[\pL\pM] *$"


class Windows(NamedTuple):
    """The pieces around some places. Each row has the place's own piece in its middle."""

    pieces: Array
    is_neighbour: Array  # False for the middle, and beyond the edges of the text

    def has(self, is_such: Array) -> Array:
        """Return which neighbours are of a kind. `is_such` has an item for each distinct piece."""
        found: Array = is_such[self.pieces] & self.is_neighbour
        return found


class Pieces:
    """A place is an index into the pieces of all the texts, in their order."""

    def __init__(
        self, vectors: Vectors, texts: pa.Array, alphabet: Set[str], usual_words: int
    ) -> None:
        self.distinct, self.by_text = spaced_pieces_of(texts)  # A piece keeps the space after it.
        tokens = vectors.split(self.distinct)
        positions = vectors.lexicon.find(tokens.words)[tokens.ids.values]
        is_known = positions != UNKNOWN
        self._known = Tokens(tokens.words, tokens.ids.filter(is_known))

        # These have an item for each distinct piece.
        self.is_word = tokens.ids.lengths > 0
        self.has_unknown_token = tokens.ids.filter(~is_known).lengths > 0
        self.is_common = tokens.ids.filter(is_known & (positions < _COMMON_WORDS)).lengths > 0
        self.is_usual = tokens.ids.filter(is_known & (positions < usual_words)).lengths > 0
        self.is_code = matches(self.distinct, _CODE) & ~matches(self.distinct, _LINK)
        self.is_lower_case = matches(self.distinct, _LOWER_CASE)
        self.is_enclosed = matches(self.distinct, _ENCLOSED)
        self.is_capitalised = matches(self.distinct, _CAPITALISED)
        self.ends_a_sentence = matches(self.distinct, _ENDS_A_SENTENCE)
        self.ends_in_a_letter = matches(self.distinct, _ENDS_IN_A_LETTER)
        letters = "".join(sorted(alphabet))
        other_letter = rf"[^\P{{Ll}}{letters}]|[^\P{{Lo}}{letters}]"
        self.has_foreign_letter = matches(self.distinct, other_letter) & self.has_unknown_token

    def texts_of(self, places: Array) -> Array:
        return np.searchsorted(self.by_text.starts, places, side="right") - 1

    def windows(self, places: Array) -> Windows:
        texts = self.texts_of(places)
        around = places[:, None] + np.arange(-WINDOW, WINDOW + 1)
        is_neighbour = around >= self.by_text.starts[texts, None]
        is_neighbour &= around < self.by_text.starts[texts + 1, None]
        is_neighbour[:, WINDOW] = False
        return Windows(self.by_text.values.take(around, mode="clip"), is_neighbour)

    def known_neighbours(self, windows: Windows) -> Tokens:
        """Return the known words of each window, as a text."""
        starts = self._known.ids.starts[windows.pieces]
        stops = self._known.ids.starts[windows.pieces + 1]
        lengths = np.minimum(stops - starts, _MOST_WORDS) * windows.is_neighbour
        words = self._known.ids.values[runs(starts.ravel(), lengths.ravel())]
        distinct, ids = np.unique(words, return_inverse=True)
        by_window = Ragged.from_lengths(lengths.sum(axis=1), ids)
        return Tokens(self._known.words.take(distinct), by_window)

    def joined(self, replacements: dict[int, str]) -> pa.Array:
        """Write the texts out, with other pieces at some places."""
        others = pa.array(list(replacements.values()), pa.large_string())
        ids = self.by_text.values.astype(np.int64)
        ids[list(replacements)] = len(self.distinct) + np.arange(len(others))
        pieces = pa.concat_arrays([self.distinct, others]).take(ids)
        lists = pa.LargeListArray.from_arrays(self.by_text.starts, pieces)
        return pc.binary_join(lists, pa.scalar("", pa.large_string())).cast(pa.string())
