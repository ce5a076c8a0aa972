"""Returning texts as they were written, with only their misspellings replaced.

A suspect is an unknown word within a piece of text, and gets its candidates once. Each of its
occurrences then chooses among them by its context, and is replaced if the evidence is enough.

The speller is imported only when it is called, so that `load` needs no Numba.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from sisg_spark.ragged import Array, Ragged, batches, steps
from sisg_spark.spelling.caution import Occurrences, evidence_needed
from sisg_spark.spelling.pieces import Pieces, Windows
from sisg_spark.spelling.written import Span
from sisg_spark.text.lexicon import UNKNOWN
from sisg_spark.text.strings import to_bytes
from sisg_spark.vectors.arguments import checked_bytes
from sisg_spark.vectors.vectors import Vectors, pair_cosines, unit

if TYPE_CHECKING:
    from sisg_spark.spelling.speller import Candidates, Speller

_BATCH_BYTES = 1 << 20  # About this much text is corrected at once.
_BLOCK = 2048  # occurrences whose contexts are built at once

# What a cosine of 1 with the context adds to a candidate's score, and to its evidence.
_CONTEXT_SCORE = 6.0
_CONTEXT_EVIDENCE = 4.5
_SURE_EVIDENCE = 8.0  # Few words of another language look this much like a misspelling.


def correct(vectors: Vectors, texts: pa.Array) -> pa.Array:
    """Correct strings or UTF-8 bytes. NULL is empty, and invalid bytes read as U+FFFD."""
    texts = checked_bytes(texts)
    corrected = [pa.array([], pa.string())]
    for rows in batches(np.arange(len(texts)), to_bytes(texts).lengths, _BATCH_BYTES):
        corrected.append(_Batch(vectors, _as_strings(texts.take(rows))).corrected())
    return pa.concat_arrays(corrected)


class _Suspects(NamedTuple):
    """The unknown words within a batch's distinct pieces."""

    by_piece: Ragged
    spans: list[Span]
    is_capitalised: Array
    spellings: Array  # Each is a position in the distinct spellings, and a row of the candidates.
    distinct_spellings: pa.Array
    candidates: "Candidates"

    @staticmethod
    def of(speller: "Speller", pieces: Pieces) -> "_Suspects":
        lengths = np.zeros(len(pieces.distinct), np.int64)
        spans, spellings, is_capitalised = [], [], []
        for number in np.flatnonzero(pieces.has_unknown_token).tolist():
            piece = pieces.distinct[number].as_py()
            for span in speller.orthography.words_in(piece, speller.alphabet):
                word = piece[span.start : span.stop]
                if speller.may_be_misspelt(word):
                    lengths[number] += 1
                    spans.append(span)
                    spellings.append(speller.orthography.spelling(word))
                    is_capitalised.append(word[0].isupper())

        encoded = pa.array(spellings, pa.large_string()).dictionary_encode()
        return _Suspects(
            by_piece=Ragged.from_lengths(lengths, np.arange(len(spans))),
            spans=spans,
            is_capitalised=np.array(is_capitalised, bool),
            spellings=encoded.indices.to_numpy(),
            distinct_spellings=encoded.dictionary,
            candidates=speller.candidates(encoded.dictionary.to_pylist()),
        )

    def pieces_with_a_foreign_word(self) -> Array:
        """Return which pieces have an unknown word that is neither a name nor a misspelling."""
        seems_right = self.candidates.evidence.max(axis=1)[self.spellings] < 0
        return self.by_piece.filter(seems_right & ~self.is_capitalised).lengths > 0

    def pieces_with_a_sure_misspelling(self) -> Array:
        is_sure = self.candidates.evidence.max(axis=1)[self.spellings] > _SURE_EVIDENCE
        return self.by_piece.filter(is_sure).lengths > 0


class _Batch:
    def __init__(self, vectors: Vectors, texts: pa.Array) -> None:
        self._vectors = vectors
        self._speller = _speller(vectors)
        self._pieces = Pieces(vectors, texts, self._speller.alphabet, self._speller.usual_words)
        self._suspects = _Suspects.of(self._speller, self._pieces)

    def corrected(self) -> pa.Array:
        by_place = defaultdict(list)
        for place, suspect, correction in self._misspellings():
            by_place[place].append((self._suspects.spans[suspect], correction))

        pieces = self._pieces
        replacements = {}
        for place, corrections in by_place.items():
            piece = pieces.distinct[pieces.by_text.values[place]].as_py()
            replacements[place] = self._speller.orthography.rewritten(piece, corrections)
        return pieces.joined(replacements)

    def _misspellings(self) -> Iterator[tuple[int, int, str]]:
        """Yield the place, the suspect and the correction of each occurrence that is misspelt."""
        pieces, suspects = self._pieces, self._suspects
        is_foreign = pieces.has_foreign_letter | suspects.pieces_with_a_foreign_word()
        is_sure = suspects.pieces_with_a_sure_misspelling()
        has_candidate = suspects.candidates.exist[suspects.spellings]
        by_place = suspects.by_piece.filter(has_candidate).take(pieces.by_text.values)
        all_places = np.repeat(np.arange(len(by_place.lengths)), by_place.lengths)
        is_repeated = _is_repeated(pieces.texts_of(all_places), suspects.spellings[by_place.values])

        for span in steps(range(len(all_places)), _BLOCK):
            block = slice(span.start, span.stop)
            places = all_places[block]
            numbers = by_place.values[block]
            windows = pieces.windows(places)
            best = self._best_in_context(suspects.spellings[numbers], windows)
            occurrences = Occurrences(windows, suspects.is_capitalised[numbers], is_repeated[block])
            is_misspelt = best.evidence > evidence_needed(pieces, is_foreign, is_sure, occurrences)
            corrections = self._speller.spellings_of(best.take(is_misspelt))
            yield from zip(places[is_misspelt], numbers[is_misspelt], corrections, strict=True)

    def _best_in_context(self, spellings: Array, windows: Windows) -> "Candidates":
        """Return one candidate for each occurrence, whose evidence includes the context's."""
        vectors = self._vectors
        candidates = self._suspects.candidates.take(spellings)
        contexts = unit(vectors.weighted(self._pieces.known_neighbours(windows)))
        cosines = np.einsum("ijk,ik->ij", _directions(vectors, candidates), contexts)
        winners = (candidates.scores + _CONTEXT_SCORE * cosines).argmax(axis=1)
        cells = (np.arange(len(spellings)), winners)
        best = candidates.take(cells)

        # The n-grams of a rare word fit its context, but those of a misspelling fit it less well
        # than the right word does. A model with no n-grams cannot tell.
        as_written = unit(vectors.of_tokens(self._suspects.distinct_spellings.take(spellings)))
        gains = (cosines[cells] - pair_cosines(as_written, contexts)) * as_written.any(axis=1)
        return best._replace(evidence=best.evidence + _CONTEXT_EVIDENCE * gains)


def _directions(vectors: Vectors, candidates: "Candidates") -> Array:
    """Return unit vectors, with the shape (occurrences, candidates, dim)."""
    seconds = candidates.seconds.ravel()
    is_split = seconds != UNKNOWN
    directions = unit(vectors.word_rows.take(candidates.firsts.ravel()))
    second_directions = unit(vectors.word_rows.take(seconds[is_split]))
    directions[is_split] = unit(directions[is_split] + second_directions)
    return directions.reshape(*candidates.firsts.shape, vectors.dim)


def _is_repeated(texts: Array, spellings: Array) -> Array:
    """Return which pairs of a text and a spelling occur more than once."""
    pairs = (texts.astype(np.int64) << 32) | spellings
    _, pair_by_item, counts = np.unique(pairs, return_inverse=True, return_counts=True)
    return counts[pair_by_item] > 1


def _as_strings(texts: pa.Array) -> pa.Array:
    try:
        return texts.cast(pa.large_string())
    except pa.ArrowInvalid:
        repaired = [text.decode(errors="replace") for text in texts.to_pylist()]
        return pa.array(repaired, pa.large_string())


@lru_cache(maxsize=2)
def _speller(vectors: Vectors) -> "Speller":
    from sisg_spark.spelling.speller import Speller

    return Speller(vectors)
