"""The words of a text as matching spells them: no case, no accents, and initials run together."""

import re
import unicodedata
from functools import cache

import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.text.scripts import KEPT, UNSPACED
from sisg_spark.text.tokenizers import TokenizerRules, Tokens
from sisg_spark.text.words import LONGEST_TOKEN

# Nothing is segmented, since one wrong character would move the boundaries around it too.
_TOKENIZER = TokenizerRules("words", scripts=dict.fromkeys(UNSPACED, KEPT)).tokenizer
# Shops disagree on these characters, so KX-TS108 and KXTS108 must be one word. The modifier
# letters stand for an apostrophe in names such as Hawai'i.
_IGNORED_CHARACTERS = "[-_'\u02b9-\u02bf]"
# Accents, and the optional vowels of Hebrew and Arabic. The marks of other scripts are letters.
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u064b-\u065f\u0670]")
_MARKED_LETTER = re.compile(r"LATIN SMALL LETTER (?:DOTLESS )?([A-Z])(?: WITH .*)?")
_OTHER_LETTERS = {"æ": "ae", "œ": "oe", "þ": "th", "ð": "d", "ə": "a", "ǝ": "a", "ŋ": "n"}

_LETTER = r"(?=\w)[A-Za-z\u00c0-\u052f]"  # Latin, Greek or Cyrillic
_IN_WORD = r"[\w\u0300-\u036f'\u2019-]"
_INITIALS = re.compile(rf"(?<!{_IN_WORD}){_LETTER}(?:[. ]+{_LETTER}(?!{_IN_WORD}))+")
# Arrow matches this against bytes, so that Python sees few texts.
_LETTER_BYTES = r"(?:[A-Za-z]|[\xc3-\xd4][\x80-\xbf])"
_MAYBE_INITIALS = rf"(?:^|\W){_LETTER_BYTES}[. ]+{_LETTER_BYTES}(?:\W|$)"


def plain_words(texts: pa.Array) -> Tokens:
    tokens = _TOKENIZER.split_all(_with_numbers_whole(_with_initials_joined(texts)))
    words = pc.utf8_slice_codeunits(tokens.words, 0, LONGEST_TOKEN)
    words = pc.replace_substring_regex(words, _IGNORED_CHARACTERS, "")
    return Tokens(_without_accents(words), tokens.ids)


def _with_numbers_whole(texts: pa.Array) -> pa.Array:
    """The order of words does not count, but that within a date or a time must, and so must a sign.

    So 1/2/2026 is made one word, as 1-2-2026 is. A value that is a negative number gets a letter.
    """
    texts = pc.replace_substring_regex(texts, r"(\d+)[/:](\d+)[/:](\d+)", r"\1-\2-\3")
    texts = pc.replace_substring_regex(texts, r"(\d):(\d\d)", r"\1-\2")
    return pc.replace_substring_regex(texts, r"\A\s*-(\d[\d.,]*)\s*\z", r"minus\1")


def _without_accents(words: pa.Array) -> pa.Array:
    is_beyond_ascii = pc.invert(pc.string_is_ascii(words))
    plain = [_plain(word) for word in words.filter(is_beyond_ascii).to_pylist()]
    return pc.replace_with_mask(words, is_beyond_ascii, pa.array(plain, words.type))


def _plain(word: str) -> str:
    letters = _ACCENTS.sub("", unicodedata.normalize("NFD", word))
    return unicodedata.normalize("NFC", letters.translate(_plain_letters()))


@cache
def _plain_letters() -> dict[int, str]:
    """Unicode does not take letters such as ł and ø apart, but their names do."""
    plain = {ord(letter): spelt for letter, spelt in _OTHER_LETTERS.items()}
    for code in range(0x80, 0x2B0):
        marked = _MARKED_LETTER.fullmatch(unicodedata.name(chr(code), ""))
        if marked:
            plain[code] = marked[1].lower()
    return plain


def _with_initials_joined(texts: pa.Array) -> pa.Array:
    """Make one word of each run of single letters, so that I.B.M. is IBM."""
    texts = texts.cast(pa.large_binary())
    may_have_initials = pc.match_substring_regex(texts, _MAYBE_INITIALS)
    joined = [
        _INITIALS.sub(_letters_of, text.decode(errors="replace"))
        for text in texts.filter(may_have_initials).to_pylist()
    ]
    return pc.replace_with_mask(texts, may_have_initials, pa.array(joined, texts.type))


def _letters_of(initials: re.Match[str]) -> str:
    return initials[0].replace(".", "").replace(" ", "")
