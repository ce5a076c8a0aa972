"""The layout of fastText's .bin and .ftz files. Everything is little-endian.

magic, version            not in files from before 2017
the training arguments
the dictionary            its sizes, then for each word and label: its bytes, NUL, count and type
the pruning table         for each bucket that a .ftz has kept: its number, and its row
the input matrix          a row for each word, then one for each bucket
the output matrix         a row for each word, or in a classifier for each label

A quantised matrix is cut into bands of columns. Each row has a byte for each band, which chooses
one of that band's 256 centroids. The rows' lengths may be quantised apart, in the same way.
"""

import struct
from collections.abc import Iterable
from typing import NamedTuple

MAGIC = 793712314
VERSION = 12
NOT_PRUNED = -1
WORD_ENTRY, LABEL_ENTRY = 0, 1  # the types of a dictionary's entries
WORD_NGRAM_FACTOR = 116049371  # A run of words is hashed from the left, as hash * this + next.
CENTROIDS = 256
MAX_INT32 = 2**31 - 1  # the most that a whole number of `Arguments` can be
RATE_UPDATES = 100  # fastText's default for -lrUpdateRate, which only its training reads

# The values of `Arguments.model`.
CBOW = 1
SKIPGRAM = 2
SUPERVISED = 3
ALGORITHMS = {CBOW: "cbow", SKIPGRAM: "skipgram"}

# The values of `Arguments.loss`.
HIERARCHICAL_SOFTMAX = 1
NEGATIVE_SAMPLING = 2
SOFTMAX = 3
ONE_VS_ALL = 4
LOSSES = {
    HIERARCHICAL_SOFTMAX: "hs",
    NEGATIVE_SAMPLING: "ns",
    SOFTMAX: "softmax",
    ONE_VS_ALL: "ova",
}

SIGNATURE = struct.Struct("<ii")  # magic, version
ARGUMENTS = struct.Struct("<12id")
DICTIONARY = struct.Struct("<iiiq")  # entries, words, labels, tokens
PRUNING = struct.Struct("<q")  # only in files with a signature
ENTRY = struct.Struct("<qb")  # count, type
QUANTISED = struct.Struct("<?")  # before each matrix, only in files with a signature
SHAPE = struct.Struct("<qq")  # rows, columns
QUANTISED_SHAPE = struct.Struct("<?qqi")  # whether the lengths are apart, rows, columns, codes
QUANTISER = struct.Struct("<iiii")  # columns, bands, a band's width, the last band's width


class Arguments(NamedTuple):
    """The training arguments, in the file's order. Those that are our settings have our names."""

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


def header(arguments: Arguments) -> bytes:
    return SIGNATURE.pack(MAGIC, VERSION) + ARGUMENTS.pack(*arguments)


def entries(names: Iterable[str], counts: Iterable[int], kind: int) -> bytes:
    pairs = zip(names, counts, strict=True)
    return b"".join(name.encode() + b"\0" + ENTRY.pack(count, kind) for name, count in pairs)


def dense_header(rows: int, dim: int) -> bytes:
    return QUANTISED.pack(False) + SHAPE.pack(rows, dim)
