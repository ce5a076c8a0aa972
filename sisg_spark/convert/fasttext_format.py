"""The layout of fastText's .bin files. Everything is little-endian.

magic, version            not in files from before 2017
the training arguments
the dictionary            its sizes, then for each word: its bytes, NUL, its count and type
the input matrix          a row for each word, then one for each bucket
the output matrix         a row for each word
"""

import struct
from typing import NamedTuple

MAGIC, VERSION = 793712314, 12
END_OF_SENTENCE = "</s>"  # a word of fastText's own, to which it gives no n-grams
CBOW, SKIPGRAM, SUPERVISED = 1, 2, 3
ALGORITHMS = {CBOW: "cbow", SKIPGRAM: "skipgram"}
HIERARCHICAL_SOFTMAX, NEGATIVE_SAMPLING = 1, 2
NOT_PRUNED = -1

SIGNATURE = struct.Struct("<ii")
ARGUMENTS = struct.Struct("<12id")
DICTIONARY = struct.Struct("<iiiq")  # entries, words, labels, tokens
PRUNING = struct.Struct("<q")  # only in files with a signature
ENTRY = struct.Struct("<qb")
QUANTISED = struct.Struct("<?")  # before each matrix, only in files with a signature
SHAPE = struct.Struct("<qq")


class Arguments(NamedTuple):
    """Those that are settings of ours have our names."""

    dim: int
    window: int
    epochs: int
    min_count: int
    negatives: int
    word_ngrams: int
    loss: int
    model: int
    buckets: int
    minn: int
    maxn: int
    rate_updates: int
    frequent_threshold: float
