"""The scripts that are written with no spaces between words.

Each is the inside of a character class, in a form that `re` and Arrow both read. The ranges are
part of the stored rules, so they must never change.
"""

import re

_HAN = "\u3005-\u3007\u303b\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
_KANA = "\u3041-\u309a\u309d-\u309f\u30a1-\u30fa\u30fc-\u30ff\u31f0-\u31ff\uff66-\uff9f"

UNSPACED = {
    "han": _HAN + _KANA,  # Chinese and Japanese, which share one dictionary
    "thai": "\u0e01-\u0e3a\u0e40-\u0e4e",
    "lao": "\u0e81-\u0ece\u0edc-\u0edf",
    "khmer": "\u1780-\u17d3\u17d7\u17dc\u17dd",
    "myanmar": "\u1000-\u103f\u1050-\u108f\u109a-\u109d\ua9e0-\ua9ef\ua9fa-\ua9fe\uaa60-\uaa7f",
}
# The shortest and longest n-gram of a word that has one of some letters. The first entry wins.
NGRAM_LENGTHS = {
    _HAN: (1, 3),  # A word has one to three characters, and each has a meaning.
    UNSPACED["thai"]: (2, 4),  # Most syllables are this long, and most are words too.
}
HAS_OWN_LENGTHS = f"[{''.join(NGRAM_LENGTHS)}]"
# A script or a language with a smaller share of the tokens is only quoted, as in an encyclopaedia.
LEAST_SHARE = 0.001

# What was decided for a script. One that the corpus lacks has no decision, and is segmented.
SEGMENTED = "segmented"
KEPT = "kept"  # The user had segmented the corpus.

_UNSPACED_LETTER = re.compile(f"[{''.join(UNSPACED.values())}]")
_CLAUSE = re.compile(r"[^\s\u3001\u3002\uff01\uff0c\uff1f]+")  # up to a space or a wide stop
_LETTERS_FOR_A_WORD = 6  # It is high, so that a compound name is not taken for a sentence.


def rough_word_count(text: str) -> int:
    """Count words well enough to tell a name from a sentence, in any script."""
    return len(_CLAUSE.findall(text)) + len(_UNSPACED_LETTER.findall(text)) // _LETTERS_FOR_A_WORD
