"""Finding many words' positions in a vocabulary that is flat arrays, and so can be mapped."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.ragged import Array
from sisg_spark.text.strings import word_fingerprints

UNKNOWN = -1
SENTENCE_END = -1  # follows each sentence in a stream of known words
_BATCH = 1 << 18


class Lexicon(NamedTuple):
    words: pa.Array  # large strings
    fingerprints: Array  # uint64, ascending
    positions: Array  # int32: the word of each fingerprint

    @staticmethod
    def of(words: pa.Array) -> "Lexicon":
        batches = range(0, max(len(words), 1), _BATCH)
        prints = np.concatenate([word_fingerprints(words.slice(at, _BATCH)) for at in batches])
        order = np.argsort(prints, kind="stable").astype(np.int32)
        return Lexicon(words.cast(pa.large_string()), prints[order], order)

    def find(self, words: pa.Array) -> Array:
        """Return the position of each word, or UNKNOWN."""
        found = np.full(len(words), UNKNOWN, np.int32)
        prints = word_fingerprints(words)
        asking = np.argsort(prints)  # in order, the search stays in cache
        at = np.searchsorted(self.fingerprints, prints[asking])
        known, wanted = self.words.view(pa.large_binary()), words.cast(pa.large_binary())
        while len(asking):  # goes round again only where two words share a fingerprint
            asking, at = asking[at < len(known)], at[at < len(known)]
            alike = self.fingerprints[at] == prints[asking]
            asking, at = asking[alike], at[alike]
            candidates = self.positions[at]
            same = pc.equal(known.take(candidates), wanted.take(asking)).to_numpy(False)
            found[asking[same]] = candidates[same]
            asking, at = asking[~same], at[~same] + 1
        return found
