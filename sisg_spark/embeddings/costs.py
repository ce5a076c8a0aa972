"""What a run will take in memory, traffic and time, from the counts alone.

Memory and traffic are bounds. Time is rough, and only has to rank the planner's choices.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from sisg_spark.corpus.vocabulary import Vocabulary
from sisg_spark.embeddings.index_file import CACHE_BYTES
from sisg_spark.embeddings.kernels.rows import LEAST_SHARED
from sisg_spark.embeddings.kernels.sampling import LEAST_DRAWS
from sisg_spark.embeddings.kernels.summed import MOST_SUMMED
from sisg_spark.embeddings.precision import RARE_COUNT, Precision
from sisg_spark.embeddings.replica import COMMON_NGRAMS
from sisg_spark.embeddings.size import ModelSize
from sisg_spark.storage.parallel import STREAMS
from sisg_spark.training.costs import BYTES_A_SECOND, PROCESS_BYTES, ROUND_SECONDS

KEPT_IDS = 1 << 23  # A slice of no more is read once, and kept.
NEARLY_ALL = 0.8  # of the words: if a slice should have so many, its worker holds every one
_FLOATS_A_SECOND = 4e9  # a thread's rate: rows updated for each token, times their width
_KEPT_TOKENS = 0.6  # the share that survives subsampling


class _HeldRows(NamedTuple):
    words: float
    ngrams: float
    contexts: float


@dataclass(frozen=True, kw_only=True)
class Costs:
    """A `share` is the part of an epoch that one worker trains in one round."""

    size: ModelSize
    tokens: int
    histogram: list[int]  # as `Words` has it
    window: int
    negatives: int
    one_thread: bool  # which writes no residuals

    @staticmethod
    def of(settings: Mapping[str, Any], vocabulary: Vocabulary, *, one_thread: bool) -> "Costs":
        words = vocabulary.words
        # A checkpoint of format 1 has no histogram. Equal counts are the worst case.
        equal_counts = [0] * (words.tokens // words.size).bit_length() + [words.size]
        return Costs(
            size=ModelSize.of(vocabulary, settings["dim"]),
            tokens=words.tokens,
            histogram=words.histogram or equal_counts,
            window=settings["window"],
            negatives=settings["negatives"],
            one_thread=one_thread,
        )

    @property
    def words(self) -> int:
        return self.size.words

    @property
    def shard_rows(self) -> int:
        return self.size.shard_rows

    @property
    def model_bytes(self) -> int:
        return self.size.bytes

    def described(self) -> str:
        size = self.size
        return f"{size.words:,} words and {size.buckets:,} n-gram rows at {size.dim} dimensions"

    def with_words(self, words: int) -> "Costs":
        from_the_top = np.minimum(np.cumsum(self.histogram[::-1]), words)
        histogram = np.diff(from_the_top, prepend=0)[::-1].tolist()
        return replace(self, size=self.size.with_words(words), histogram=histogram)

    def worker_bytes(self, share: float, threads: int) -> int:
        size, held = self.size, self._held_rows(share)
        if held.words >= NEARLY_ALL * size.words:
            held = self._held_rows(1)
        summed_rows = 2 * min(held.words, MOST_SUMMED, size.buckets)
        # Beside its float32, a word's or a context's row keeps the 8 bits that it started from.
        weights = size.width * (6 * (held.words + held.contexts) + 4 * (held.ngrams + summed_rows))
        own_index = 16 * held.words * size.ngram_uses / size.words + 24 * size.buckets
        counters = held.contexts * (96 + 8 * threads) + 80 * size.words
        cached_index = min(self._index_bytes, CACHE_BYTES)
        ids = 4 * min(share * self.tokens, KEPT_IDS)
        return int(PROCESS_BYTES + cached_index + ids + weights + own_index + counters)

    def merge_bytes(self) -> int:
        size = self.size
        # A block of columns, twice, and the rows' summaries: a cache line each.
        for_inputs = 3 * 64 * size.input_rows + 8 * size.words + self._index_bytes
        shard_bytes = 4 * size.width * min(size.shard_rows, size.input_rows)
        deltas_under_way = STREAMS * 3 // 4
        for_contexts = (6 + deltas_under_way) * shard_bytes
        return PROCESS_BYTES + max(for_inputs, for_contexts)

    def traffic_bytes(self, share: float, workers: int) -> int:
        return int(workers * self._worker_traffic(share, workers) + self._merge_traffic(workers))

    def epoch_seconds(self) -> float:
        rows_a_token = _KEPT_TOKENS * (self.window + 1) * (self.negatives + 1)
        return self.tokens * rows_a_token * self.size.width / _FLOATS_A_SECOND

    def exchange_seconds(self, share: float, workers: int, executors: int) -> float:
        merging = self._merge_traffic(workers) / min(executors, len(self.size.blocks))
        training = math.ceil(workers / executors) * self._worker_traffic(share, workers)
        return ROUND_SECONDS + (training + merging) / BYTES_A_SECOND

    def _held_rows(self, share: float) -> _HeldRows:
        """Estimate the rows that a worker holds. The arrays follow the histogram's bins."""
        size = self.size
        if share == 1:
            return _HeldRows(size.words, size.buckets, size.words)
        tokens = share * self.tokens
        counts = 2.0 ** np.arange(len(self.histogram))
        chance_to_occur = -np.expm1(-share * counts)
        draws = tokens * (self.window + 1) * self.negatives
        share_of_draws = counts**0.5 / (counts**0.5 @ self.histogram)
        chance_as_negative = np.minimum(draws / LEAST_DRAWS * share_of_draws, 1)
        chance_as_context = 1 - (1 - chance_to_occur) * (1 - chance_as_negative)

        words = min(float(chance_to_occur @ self.histogram), tokens)
        shared_ngrams = min(tokens / LEAST_SHARED, words / 2) * size.ngram_uses / size.words
        contexts = float(chance_as_context @ self.histogram)
        return _HeldRows(words, min(shared_ngrams, size.buckets), contexts)

    def _worker_traffic(self, share: float, workers: int) -> float:
        """It reads the copies, the index and its slice. Its deltas are written and read."""
        bits, held = Precision.of(workers), self._held_rows(share)
        deltas = (
            held.words * self._delta_bytes(bits.word_deltas)
            + held.contexts * self._delta_bytes(bits.context_deltas)
            + self._residual_rows * self._delta_bytes(bits.word_deltas)
        )
        index = self._index_bytes if self._index_bytes > CACHE_BYTES else 0
        tokens = share * self.tokens
        is_read_once = tokens <= KEPT_IDS or held.words >= NEARLY_ALL * self.size.words
        ids = 4.5 * tokens * (1 if is_read_once else 2)
        return self._copy_bytes(bits) + index + ids + 2 * deltas

    def _merge_traffic(self, workers: int) -> float:
        size, blocks, bits = self.size, len(self.size.blocks), Precision.of(workers)
        scales = 4 * (blocks * size.input_rows + size.words) if bits.between_rounds < 32 else 0
        rows = size.bytes * bits.between_rounds / 32 + scales
        totals = size.words * (2 * (2 * size.dim + 4 * blocks) + 72 * (1 + blocks))
        residuals = (1 + blocks) * self._residual_rows * self._delta_bytes(16)
        return 2 * rows + self._copy_bytes(bits) + totals + blocks * self._index_bytes + residuals

    def _delta_bytes(self, bits: int) -> float:
        """Beside its codes, a row has its number, its curvature and its scale."""
        return self.size.dim * bits / 8 + 12

    @property
    def _residual_rows(self) -> int:
        return 0 if self.one_thread else min(self.size.buckets, COMMON_NGRAMS)

    def _copy_bytes(self, bits: Precision) -> float:
        size = self.size
        not_rare = sum(self.histogram[RARE_COUNT.bit_length() :])
        fine = min(math.ceil(not_rare / size.shard_rows) * size.shard_rows, size.words)
        codes = 2 * size.dim * (fine * bits.copies + (size.words - fine) * bits.rare_copies) / 8
        return codes + size.words * (4 + 4 * len(size.blocks))

    @property
    def _index_bytes(self) -> int:
        return 4 * self.size.ngram_uses + 8 * self.size.words
