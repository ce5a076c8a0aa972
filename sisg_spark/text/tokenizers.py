"""The two tokenizers. `split` states the rules; `split_all` applies them to a whole column."""

import itertools
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.ragged import Array, Ragged
from sisg_spark.text.strings import to_bytes

RULES_VERSION = 1  # a model is served by the rules that it was trained with
LONGEST_TOKEN = 256  # characters; longer ones are skipped in training, and get no n-grams

_NOT_SPACE = re.compile(r"[^\0\t-\r \x85\xa0\u1680\u2000-\u200a\u2028\u2029\u202f\u205f\u3000]+")
_PLAINER = {
    **dict.fromkeys("\u2018\u2019\u201b\xb4", "'"),
    **dict.fromkeys("\u2010\u2011", "-"),
    **dict.fromkeys("\xad\u2060\ufeff", ""),  # invisible, and no end of a word
    "\u2122": " ",  # the trade mark sign, which NFKC would join to its word as letters
}
_FANCY = re.compile(f"[{''.join(_PLAINER)}]")
_DIGIT = re.compile(r"\d")
_DIGIT_NAMES = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
_PICTOGRAPH = (
    r"[\u203c\u2049\u2194-\u2199\u21a9\u21aa\u231a\u231b\u2328\u23cf\u23e9-\u23f3\u23f8-\u23fa"
    r"\u25aa\u25ab\u25b6\u25c0\u25fb-\u25fe\u2600-\u2767\u2794-\u27bf\u2934\u2935\u2b05-\u2b07"
    r"\u2b1b\u2b1c\u2b50\u2b55\u3030\u303d\U0001f000-\U0001faff]"
)
_MODIFIED = rf"{_PICTOGRAPH}[\ufe0e\ufe0f\U0001f3fb-\U0001f3ff\U000e0020-\U000e007f]*"
_EMOJI = "|".join(
    (
        r"[\U0001f1e6-\U0001f1ff]{2}",  # a flag
        r"[#*\xa9\xae]\ufe0f\u20e3?",  # punctuation, unless it asks to be drawn as an emoji
        rf"{_MODIFIED}(?:\u200d{_MODIFIED})*",  # with its skin tone, and others joined to it
    )
)


class Tokens(NamedTuple):
    """Tokenised texts: text `i` is the list `ids[i]` of positions in `words`."""

    words: pa.Array  # distinct
    ids: Ragged


@dataclass(frozen=True)
class Tokenizer:
    split: Callable[[str], list[str]]
    plain: str  # a pattern for pieces that are one token as they stand

    def is_plain(self, texts: pa.Array) -> Array:
        """Return which texts are one token as they stand. It may miss some."""
        matches = pc.match_substring_regex(texts, rf"\A(?:{self.plain})\z")
        found: Array = matches.to_numpy(zero_copy_only=False)
        return found

    def split_all(self, texts: pa.Array) -> Tokens:
        """Tokenise strings or UTF-8 bytes. NULL has no tokens; invalid bytes read as U+FFFD.

        No rule looks across a space, so Arrow cuts the texts at ASCII white space, and Python
        sees each distinct piece only once, and only if it is not plainly a token already.
        """
        strings = texts.cast(pa.large_binary()).fill_null(b"").view(pa.large_string())
        pieces = intern(pc.ascii_split_whitespace(strings))
        raw = pieces.words.view(pa.large_binary())
        is_plain = self.is_plain(raw)
        others = raw.filter(~is_plain).to_pylist()
        split = [self.split(piece.decode(errors="replace")) for piece in others]

        flat = pa.array(list(itertools.chain.from_iterable(split)), pa.large_string())
        lengths = np.array([len(tokens) for tokens in split], np.int64)
        words, by_piece = whole_or_split(is_plain, pieces.words.filter(is_plain), flat, lengths)
        ids = by_piece.take(pieces.ids.values)
        return Tokens(words, Ragged(ids.starts[pieces.ids.starts], ids.values))


@dataclass(frozen=True)
class TokenizerRules:
    """What a model records of its tokenizer."""

    name: str
    version: int = RULES_VERSION
    spell_digits: bool = False

    @property
    def tokenizer(self) -> Tokenizer:
        plain = TOKENIZERS[self.name]
        if not self.spell_digits:
            return plain
        return Tokenizer(lambda text: plain.split(_DIGIT.sub(_digit_name, text)), "[a-z]+")


def _digit_name(digit: re.Match[str]) -> str:
    return f" {_DIGIT_NAMES[int(digit[0])]} "


def whole_or_split(is_whole: Array, whole: pa.Array, parts: pa.Array, lengths: Array) -> Tokens:
    """Return the tokens of some pieces: each is the next of `whole`, or the next few of `parts`."""
    encoded = pa.concat_arrays([whole, parts]).dictionary_encode()
    all_lengths = np.append(np.ones(len(whole), np.int64), lengths)
    whole_first = Ragged.from_lengths(all_lengths, encoded.indices.to_numpy())
    place = np.where(is_whole, np.cumsum(is_whole), len(whole) + np.cumsum(~is_whole)) - 1
    return Tokens(encoded.dictionary, whole_first.take(place))


def intern(lists: pa.Array) -> Tokens:
    """Number the strings of an Arrow array of lists. NULL is an empty list or an empty string."""
    encoded = lists.flatten().cast(pa.large_string()).fill_null("").dictionary_encode()
    lengths = pc.list_value_length(lists).fill_null(0).to_numpy()
    return Tokens(encoded.dictionary, Ragged.from_lengths(lengths, encoded.indices.to_numpy()))


def too_long(words: pa.Array) -> Array:
    """Return which words are past the limit."""
    long: Array = to_bytes(words).lengths > LONGEST_TOKEN
    if long.any():
        long = pc.utf8_length(words).to_numpy() > LONGEST_TOKEN
    return long


def _words(text: str) -> list[str]:
    if text.isascii():
        return _word_pattern(unicode=False).findall(text.lower())
    text = _plainer(text)
    if len(text) > LONGEST_TOKEN:  # normalising takes quadratic time in a run of marks
        text = _endless_marks().sub(r"\1", text)
    # Lower case can undo the normal form, and a token must tokenise to itself.
    text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).lower())
    return _word_pattern(unicode=True).findall(_plainer(text))


def _plainer(text: str) -> str:
    return _FANCY.sub(lambda fancy: _PLAINER[fancy[0]], text)


@cache
def _endless_marks() -> re.Pattern[str]:
    """Match a run of marks, and capture enough of it that its token stays over the limit."""
    mark = rf"(?:{_marks()}|[\uff9e\uff9f])"
    return re.compile(f"(?<!{mark})({mark}{{{LONGEST_TOKEN + 8}}}){mark}+")


@cache
def _word_pattern(*, unicode: bool) -> re.Pattern[str]:
    """No repeat is possessive: before 3.11.5, as in Debian 12, Python's drop a character."""
    run = rf"(?:[^\W_]+|{_marks()})+" if unicode else "[a-z0-9]+"
    joiner = r"(?:[-'_\u200c\u200d]|(?<=\d)[.,](?=\d))"
    word = f"{run}(?:{joiner}{run})*"
    return re.compile(f"{_EMOJI}|{word}" if unicode else word)


@cache
def _marks() -> str:
    """Return a pattern for one combining mark, for which `re` has no name."""

    def among(*ranges: range) -> str:
        characters = map(chr, itertools.chain(*ranges))
        return "[" + "".join(c for c in characters if unicodedata.category(c)[0] == "M") + "]"

    # `re` tries characters beyond U+FFFF one by one, so a cheap test guards them.
    beyond = among(range(0x10000, 0x20000), range(0xE0100, 0xE01F0))
    return rf"{among(range(0x300, 0x10000))}|(?=[\U00010000-\U000e01ef]){beyond}"


TOKENIZERS = {
    "words": Tokenizer(_words, plain="[a-z0-9]+"),
    "whitespace": Tokenizer(_NOT_SPACE.findall, plain="[!-~]+"),
}
