"""What training a classifier takes, in memory, traffic and time. The planner asks."""

from dataclasses import dataclass, replace

from sisg_spark.classifiers.learning.recipe import Recipe
from sisg_spark.classifiers.learning.worker import BUFFER_IDS
from sisg_spark.simd.rows import padded
from sisg_spark.training.costs import BYTES_A_SECOND, PROCESS_BYTES, ROUND_SECONDS

_SHARD_BYTES = 16 << 20
_LETTERS_A_WORD = 6
_ROWS_A_SECOND, _FLOATS_A_SECOND = 50e6, 2e9  # of one thread


@dataclass(frozen=True, kw_only=True)
class Costs:
    """A `share` is the part of an epoch that one worker trains in one round."""

    recipe: Recipe
    tokens: int
    words: int
    sentences: int
    labels: int

    @property
    def shard_rows(self) -> int:
        return _SHARD_BYTES // self._row_bytes

    @property
    def model_bytes(self) -> int:
        """Only the rows that training meets are stored."""
        ngrams = self.words * self._ngrams_a_word + self.tokens * (self.recipe.word_ngrams - 1)
        return (self.words + min(ngrams, self.recipe.bucket_rows) + self.labels) * self._row_bytes

    def described(self) -> str:
        recipe = self.recipe
        return f"{self.words:,} words and {recipe.bucket_rows:,} buckets at {recipe.dim} dimensions"

    def with_words(self, words: int) -> "Costs":
        return replace(self, words=words)

    def worker_bytes(self, share: float, threads: int) -> int:
        rows = self.words + self.recipe.bucket_rows + self.labels
        index = self.words * (16 + 8 * self._ngrams_a_word)
        ids = 12 * min(share * self.tokens, BUFFER_IDS)
        return int(PROCESS_BYTES + rows * (self._row_bytes + 8) + index + ids)

    def merge_bytes(self) -> int:
        return PROCESS_BYTES + 16 * _SHARD_BYTES

    def traffic_bytes(self, share: float, workers: int) -> int:
        if workers == 1:
            return 3 * self.model_bytes
        changed = min(share * self.tokens * self._rows_a_token * self._row_bytes, self.model_bytes)
        return int(workers * (self.model_bytes + 2 * changed) + 3 * self.model_bytes)

    def epoch_seconds(self) -> float:
        rows = self.tokens * self._rows_a_token
        floats = (rows + self.sentences * self.labels / 4) * padded(self.recipe.dim)
        return rows / _ROWS_A_SECOND + floats / _FLOATS_A_SECOND

    def exchange_seconds(self, share: float, workers: int, executors: int) -> float:
        at_once = min(workers, executors)
        return ROUND_SECONDS + self.traffic_bytes(share, workers) / at_once / BYTES_A_SECOND

    @property
    def _row_bytes(self) -> int:
        return 4 * padded(self.recipe.dim)

    @property
    def _ngrams_a_word(self) -> int:
        recipe = self.recipe
        return _LETTERS_A_WORD * (recipe.maxn - recipe.minn + 1) if recipe.maxn else 0

    @property
    def _rows_a_token(self) -> float:
        return (self._ngrams_a_word + self.recipe.word_ngrams) * (1 - self.recipe.dropout)
