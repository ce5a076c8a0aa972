"""Labels within a text, as fastText's files have them: `__label__cheese Does brie keep?`"""

import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.text.strings import matches
from sisg_spark.text.tokenizers import Tokens

LABEL_PREFIX = "__label__"
END_OF_SENTENCE = "</s>"  # This is a word of fastText's own, to which it gives no n-grams.


def inline_labels(pieces: Tokens) -> Tokens:
    """Return each text's labels, with no prefix. `pieces` are the texts cut at white space."""
    is_label = matches(pieces.words, rf"\A{LABEL_PREFIX}")
    numbers = is_label.cumsum() - 1
    lists = pieces.ids.filter(is_label[pieces.ids.values])
    names = pc.utf8_slice_codeunits(pieces.words.filter(is_label), len(LABEL_PREFIX))
    return Tokens(names, lists._replace(values=numbers[lists.values]))


def without_labels(pieces: Tokens) -> Tokens:
    """Drop the pieces that are no words to a classifier. They stay listed, unused."""
    reserved = rf"\A(?:{LABEL_PREFIX}|{END_OF_SENTENCE}\z)"
    is_reserved = matches(pieces.words.view(pa.large_binary()), reserved)
    if not is_reserved.any():
        return pieces
    return Tokens(pieces.words, pieces.ids.filter(~is_reserved[pieces.ids.values]))
