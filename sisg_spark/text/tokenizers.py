"""The tokenizers. `split` states the rules; `split_all` applies them to a whole column."""

import itertools
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.ragged import Array, Ragged, steps
from sisg_spark.text.segmenting import Segmenter, installed_icu
from sisg_spark.text.strings import from_bytes, matches, to_bytes
from sisg_spark.text.words import (
    LONGEST_TOKEN,
    ORDINARY,
    WordSplitter,
    split_as_before,
    with_digits_spelt,
)

RULES_VERSION = 3  # A model is always served by the version that it was trained with.
TOKENIZERS = ("words", "whitespace", "fasttext")
_PIECES_IN_PYTHON = (
    1 << 14
)  # Python's strings are large, so only this many pieces are split at once.

_NOT_SPACE = re.compile(r"[^\0\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]+")
_NOT_ASCII_SPACE = re.compile(r"[^\0\t-\r ]+")  # fastText keeps a no-break space in a word.
# These letters are in their folded form already: small ones of Latin, Greek and Cyrillic, and
# those of Hebrew, Arabic and Korean. A word of them alone is its own token.
_PLAIN_LETTERS = "\uac00-\ud7a3" + "".join(
    letter
    for letter in map(chr, range(0x700))
    if letter.isalpha() and letter == letter.casefold() and ORDINARY.fullmatch(letter)
)


class Tokens(NamedTuple):
    """Tokenised texts: text `i` is the list `ids[i]` of positions in `words`."""

    words: pa.Array  # distinct
    ids: Ragged


@dataclass(frozen=True)
class Tokenizer:
    split: Callable[[str], list[str]]
    plain: str  # A pattern for texts that `split` would return unchanged, as one token.
    plain_beyond_ascii: str | None = None  # A wider one, which must be matched by characters.

    def is_plain(self, texts: pa.Array) -> Array:
        """Return which texts are one token as they stand. It may miss some."""
        return matches(texts, rf"\A(?:{self.plain})\z")

    def split_all(self, texts: pa.Array) -> Tokens:
        """Tokenise strings or UTF-8 bytes. NULL has no tokens; invalid bytes read as U+FFFD."""
        return self.split_pieces(pieces_of(texts))

    def split_pieces(self, pieces: Tokens) -> Tokens:
        """Python sees each distinct piece only once, and only if it is not plainly a token."""
        piece_bytes = pieces.words.view(pa.large_binary())  # They may be invalid as UTF-8.
        is_plain = matches(pieces.words, rf"\A(?:{self.plain_beyond_ascii or self.plain})\z")
        parts, lengths = self._split_each(piece_bytes.filter(~is_plain))
        distinct = whole_or_split(is_plain, pieces.words.filter(is_plain), parts, lengths)
        return Tokens(distinct.words, _replaced(pieces.ids, distinct.ids))

    def _split_each(self, pieces: pa.Array) -> tuple[pa.Array, Array]:
        """Return the tokens of one piece after another, and how many each piece has."""
        parts = [pa.array([], pa.large_string())]
        lengths = np.zeros(len(pieces), np.int64)
        for span in steps(range(len(pieces)), _PIECES_IN_PYTHON):
            block = pieces[span.start : span.stop].to_pylist()
            token_lists = [self.split(piece.decode(errors="replace")) for piece in block]
            tokens = list(itertools.chain.from_iterable(token_lists))
            parts.append(pa.array(tokens, pa.large_string()))
            lengths[span.start : span.stop] = list(map(len, token_lists))
        return pa.concat_arrays(parts), lengths


@dataclass(frozen=True)
class TokenizerRules:
    """What a model records of its tokenizer."""

    name: str
    version: int = RULES_VERSION
    spell_digits: bool = False
    # Version 3 takes the rest from the corpus: see corpus/languages.py.
    scripts: dict[str, str] = field(default_factory=dict)  # SEGMENTED or KEPT, for those it has
    icu: str | None = None  # the version that segments
    capital_i: str | None = None  # with Turkish, its usual lower case: see casing.py

    @staticmethod
    def new(
        name: str, version: int = RULES_VERSION, spell_digits: bool = False
    ) -> "TokenizerRules":
        """Return the rules before any text is read. Only `words` has more than one version."""
        if name != "words":
            return TokenizerRules(name, 1, spell_digits)
        icu = installed_icu() if version > 2 else None
        return TokenizerRules(name, version, spell_digits, icu=icu)

    @property
    def follow_the_corpus(self) -> bool:
        return self.name == "words" and self.version > 2

    @property
    def tokenizer(self) -> Tokenizer:
        """With `capital_i`, its tokens still have that letter, for `Rewriting` to replace."""
        plain = "[a-z0-9]+" if self.name == "words" else "[!-~]+"
        if self.spell_digits:
            plain = "[a-z]+"
        if self.follow_the_corpus:
            splitter = WordSplitter(
                Segmenter(self.scripts, self.icu),
                keeps_capital_i=bool(self.capital_i),
                spells_digits=self.spell_digits,
            )
            digits = "" if self.spell_digits else "0-9"
            return Tokenizer(splitter.split, plain, f"[{digits}{_PLAIN_LETTERS}]+")

        splits: dict[str, Callable[[str], list[str]]] = {
            "words": partial(split_as_before, version=self.version),
            "whitespace": _NOT_SPACE.findall,
            "fasttext": _NOT_ASCII_SPACE.findall,
        }
        split = splits[self.name]
        if self.spell_digits:
            return Tokenizer(lambda text: split(with_digits_spelt(text)), plain)
        return Tokenizer(split, plain)


def pieces_of(texts: pa.Array) -> Tokens:
    """Cut texts at ASCII white space, which no rule looks across. A piece may be listed twice."""
    pieces = spaced_pieces_of(texts)
    return Tokens(pc.ascii_rtrim_whitespace(pieces.words), pieces.ids)


def spaced_pieces_of(texts: pa.Array) -> Tokens:
    """Number the pieces where they lie, with the space after them, so that no text is copied."""
    starts, text = to_bytes(texts.cast(pa.large_binary()).fill_null(b""))
    is_space = (text == ord(" ")) | (text - np.uint8(ord("\t")) <= ord("\r") - ord("\t"))
    is_cut = np.zeros(len(text) + 1, np.bool_)
    np.greater(is_space[:-1], is_space[1:], out=is_cut[1:-1])  # where a space ends
    is_cut[starts] = True
    cuts = np.flatnonzero(is_cut)
    encoded = from_bytes(Ragged(cuts, text)).dictionary_encode()
    ids = Ragged(np.searchsorted(cuts, starts), encoded.indices.to_numpy())
    return Tokens(encoded.dictionary, ids)


def _replaced(texts: Ragged, tokens: Ragged) -> Ragged:
    """Replace each piece of the texts by its tokens. Most have one, so only the rest are moved."""
    first_tokens = np.append(tokens.values, tokens.values.dtype.type(0))[tokens.starts[:-1]]
    ids = first_tokens.take(texts.values)
    places = np.flatnonzero((tokens.lengths != 1).take(texts.values))
    if not len(places):
        return Ragged(texts.starts, ids)

    others = tokens.take(texts.values[places])
    gaps = places - np.arange(len(places))  # where they were, once they are deleted
    ids = np.insert(np.delete(ids, places), np.repeat(gaps, others.lengths), others.values)
    before = np.searchsorted(places, texts.starts)
    return Ragged(texts.starts - before + others.starts[before], ids)


def whole_or_split(is_whole: Array, whole: pa.Array, parts: pa.Array, lengths: Array) -> Tokens:
    """Return the tokens of some pieces of text, of which some are one token and some were split.

    `whole` has the pieces for which `is_whole` is true. `parts` has the tokens of the others, one
    piece after another, and `lengths` says how many tokens each of those pieces has.
    """
    encoded = pa.concat_arrays([whole, parts]).dictionary_encode()
    all_lengths = np.append(np.ones(len(whole), np.int64), lengths)
    whole_first = Ragged.from_lengths(all_lengths, encoded.indices.to_numpy())
    position_if_whole = np.cumsum(is_whole) - 1
    position_if_split = len(whole) + np.cumsum(~is_whole) - 1
    positions = np.where(is_whole, position_if_whole, position_if_split)
    return Tokens(encoded.dictionary, whole_first.take(positions))


def intern(lists: pa.Array) -> Tokens:
    """Number the strings of an Arrow array of lists. NULL is an empty list or an empty string."""
    encoded = lists.flatten().cast(pa.large_string()).fill_null("").dictionary_encode()
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    return Tokens(encoded.dictionary, Ragged.from_lengths(lengths, encoded.indices.to_numpy()))


def too_long(words: pa.Array) -> Array:
    """Return which words have more than LONGEST_TOKEN characters."""
    is_long: Array = to_bytes(words).lengths > LONGEST_TOKEN
    if is_long.any():  # Counting bytes is free, so characters are counted only if it may matter.
        is_long = pc.utf8_length(words).to_numpy() > LONGEST_TOKEN
    return is_long
