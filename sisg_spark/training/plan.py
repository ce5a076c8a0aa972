"""A run's workers and rounds, and the slice of the corpus that each worker gets in each round."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from sisg_spark.ragged import divide, steps


class Round(NamedTuple):
    """A part of one epoch, from and to a fraction of the corpus.

    A classifier's round may go on through later epochs. Then `stop` is above 1.
    """

    epoch: int
    start: float
    stop: float
    is_opening: bool = False  # one worker trains it alone

    @property
    def last_epoch(self) -> int:
        """The epoch in which it ends, counted from 1."""
        return self.epoch + math.ceil(self.stop)


@dataclass(frozen=True)
class Plan:
    """The planner's choices. They shape the model, so a resumed run keeps them on any cluster."""

    workers: int
    rounds_per_epoch: int
    rounds: list[Round]
    shard_rows: int  # the rows of weights that one task merges at a time

    @property
    def epochs(self) -> int:
        return self.rounds[-1].last_epoch

    @property
    def largest_shares(self) -> dict[int, float]:
        """For each number of workers in a round, the most of an epoch that one of them trains."""
        shares: dict[int, float] = {}
        for part in self.rounds:
            workers = self.workers_in(part)
            shares[workers] = max(shares.get(workers, 0), (part.stop - part.start) / workers)
        return shares

    def workers_in(self, part: Round) -> int:
        return 1 if part.is_opening else self.workers

    def shards(self, rows: range) -> list[range]:
        return list(steps(rows, self.shard_rows))

    def slices(self, round_number: int, corpus_size: int) -> list["Slice"]:
        """Share a round's part of the encoded corpus equally among the workers."""
        part = self.rounds[round_number]
        ids = range(round(part.start * corpus_size), round(part.stop * corpus_size))
        spans = divide(ids, self.workers_in(part))
        return [Slice(worker, span, part, self.epochs) for worker, span in enumerate(spans)]


class Slice(NamedTuple):
    """What one worker trains on in one round."""

    worker: int
    span: range  # of the ids in the encoded corpus
    part: Round
    epochs: int  # of the whole run

    def run_left(self, ids_done: int) -> float:
        """Return the share of the whole run that is left. The learning rate falls with it."""
        part = self.part
        epochs_done = part.epoch + part.start + (part.stop - part.start) * ids_done / len(self.span)
        return max(1 - epochs_done / self.epochs, 0)

    def rest(self, ids_done: int, workers: int, first_worker: int) -> list["Slice"]:
        """Share what is left among other workers. They go on from the rate that it had reached."""
        part = self.part
        later = part._replace(
            start=part.start + (part.stop - part.start) * ids_done / len(self.span)
        )
        spans = filter(None, divide(self.span[ids_done:], workers))
        return [
            Slice(worker, span, later, self.epochs)
            for worker, span in enumerate(spans, first_worker)
        ]
