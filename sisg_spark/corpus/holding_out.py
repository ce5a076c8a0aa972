"""Which sentences are kept out of training, to measure the loss on.

A sentence is a candidate by a hash of its words alone, so all its copies go or stay together.
"""

from typing import NamedTuple

import numpy as np

from sisg_spark.corpus.input_stats import InputStats
from sisg_spark.ragged import Array

_HASH_RANGE = 2**63  # a sentence's hash is its fingerprint without the last bit
_HELD_OUT_TOKENS = 30_000
_HELD_OUT_SHARE = 0.005
_TINY_CORPUS = 200_000  # tokens; a smaller corpus holds nothing out
# A classifier is judged by rows. A small set needs all of its own, and is cross-validated instead.
_LABELLED_SHARE, _HELD_OUT_ROWS, _HELD_OUT_LABELLED_TOKENS = 0.04, 10_000, 4_000_000
_FEW_ROWS, _FEW_LABELLED_TOKENS = 20_000, 2_000_000


class HoldingOut(NamedTuple):
    hash_limit: int  # a sentence whose hash is lower is a candidate
    most_repeated: float  # one with more ids than this in its further copies would rule the loss

    @staticmethod
    def of(stats: InputStats) -> "HoldingOut":
        share = held_out_share(stats)
        return HoldingOut(int(share * _HASH_RANGE), share * stats.tokens / 10)

    def is_candidate(self, prints: Array) -> Array:
        is_low: Array = prints >> np.uint64(1) < self.hash_limit
        return is_low

    def too_repeated(self, prints: Array, lengths: Array) -> Array:
        """Return the fingerprints of those among some sentences that must be trained on."""
        distinct, first, copies = np.unique(prints, return_index=True, return_counts=True)
        repeated: Array = distinct[(copies - 1) * lengths[first] > self.most_repeated]
        return repeated


def held_out_share(stats: InputStats) -> float:
    """As a corpus grows, the choice narrows."""
    tokens, rows = stats.tokens, stats.sentences
    if not stats.labels:
        return 0.0 if tokens < _TINY_CORPUS else min(_HELD_OUT_SHARE, _HELD_OUT_TOKENS / tokens)
    if rows < _FEW_ROWS and tokens < _FEW_LABELLED_TOKENS:
        return 0.0
    return min(_LABELLED_SHARE, _HELD_OUT_ROWS / rows, _HELD_OUT_LABELLED_TOKENS / tokens)
