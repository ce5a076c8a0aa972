"""What the planner asks an objective to estimate, and the figures that all objectives share."""

from typing import Protocol

PROCESS_BYTES = 400 << 20  # a Python worker with its libraries, and segments under way
ROUND_SECONDS = 0.8  # scheduling a round's stages
BYTES_A_SECOND = 500e6  # between one executor and the work folder, over parallel streams


class Costs(Protocol):
    """An objective's estimates. A `share` is the part of an epoch in one worker's slice."""

    @property
    def tokens(self) -> int: ...

    @property
    def words(self) -> int: ...

    @property
    def shard_rows(self) -> int: ...

    @property
    def model_bytes(self) -> int: ...

    def described(self) -> str:
        """Say how large the model is."""

    def with_words(self, words: int) -> "Costs":
        """Return the costs with only the most frequent words."""

    def worker_bytes(self, share: float, threads: int) -> int: ...

    def merge_bytes(self) -> int: ...

    def traffic_bytes(self, share: float, workers: int) -> int:
        """Return what all of a round's tasks read and write."""

    def epoch_seconds(self) -> float:
        """Return an epoch's time on one thread."""

    def exchange_seconds(self, share: float, workers: int, executors: int) -> float:
        """Return what a round takes beside training."""
