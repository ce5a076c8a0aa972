"""How many workers, threads and rounds a run takes, and whether it fits the executors."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sisg_spark.display.units import show_bytes
from sisg_spark.errors import UsageError
from sisg_spark.executors import Resources
from sisg_spark.ragged import Array
from sisg_spark.training.costs import Costs
from sisg_spark.training.plan import Plan, Round

CHECKPOINT_SECONDS = 600  # the most work that one worker risks
_EXCHANGE_SHARE = 0.05  # of the time: merges beyond those that quality needs may take this much
_COSTLY_ROUND_BYTES = 1e9
_ENOUGH_MERGES = 6.5  # in one epoch, if rounds are costly: more of them gain very little
_LEAST_PACE = 0.25  # keeps the last round within three times an even one
_OPENING_TOKENS = 4_000_000  # a thread trains these in about the time of one merge
_MOST_OPENING = 0.15  # of an epoch
_SHORT_ROUND = 0.04  # of an epoch
_MOST_WORKERS, _MOST_ROUNDS = 64, 64  # that `auto` goes to, if only to make slices fit in memory


class Request(NamedTuple):
    """The settings that the planner reads. It chooses those that are None."""

    epochs: int
    workers: int | None = None
    threads: int | None = None
    rounds_per_epoch: int | None = None


def make_plan(request: Request, costs: Costs, resources: Resources) -> Plan:
    return _Planner(request, costs, resources).best_plan()


def merge_slots(costs: Costs, resources: Resources) -> int:
    """Return how many tasks that merge, start or write the weights may run at once."""
    fitting = max(resources.memory // costs.merge_bytes(), 1)
    return min(fitting, resources.slots) * resources.executors


def threads_for(workers: int, given: int | None, resources: Resources) -> int:
    """Share an executor's cores among the workers that it runs at once."""
    return given or max(resources.cores // _at_once(workers, resources), 1)


def check_memory(
    costs: Costs, plan: Plan, threads: int, resources: Resources, *, is_plan_automatic: bool
) -> None:
    """Refuse a run that the executors cannot hold, and say what would fit."""

    def needed(words: int) -> int:
        return _executor_bytes(costs.with_words(words), plan, threads, resources)

    if needed(costs.words) <= resources.memory:
        return
    remedies = [resources.remedy]
    if fitting := bisect_right(range(1, costs.words), resources.memory, key=needed):
        remedies.append(f"use --max-vocab {fitting}")
    if not is_plan_automatic and costs.merge_bytes() < resources.memory:
        remedies.append("leave --workers and --rounds-per-epoch to auto")
    raise UsageError(
        f"The model does not fit: {costs.described()} need {show_bytes(needed(costs.words))} of "
        f"memory on each executor, and Python has {show_bytes(resources.memory)} there. "
        f"Lower --dim, {', or '.join(remedies)}."
    )


@dataclass(frozen=True)
class _Planner:
    request: Request
    costs: Costs
    resources: Resources

    def best_plan(self) -> Plan:
        workers = self.request.workers or self._workers_worth_having()
        plan = self._plan(workers, self._rounds_per_epoch(workers))
        if self._fits(plan):
            return plan
        # A shorter slice needs fewer rows, so take the quickest of the plans whose slices fit.
        most_workers = self.request.workers or _MOST_WORKERS
        most_rounds = self.request.rounds_per_epoch or _MOST_ROUNDS
        smaller = [
            self._plan(more_workers, per_epoch)
            for more_workers in _doublings(workers, most_workers)
            for per_epoch in _doublings(self._rounds_per_epoch(more_workers), most_rounds)
        ]
        return min(filter(self._fits, smaller), key=self._seconds, default=plan)

    def _plan(self, workers: int, per_epoch: int) -> Plan:
        opening = self._opening(workers) if workers > 1 else 0
        rounds = _rounds(self.request.epochs, per_epoch, opening)
        return Plan(workers, per_epoch, rounds, self.costs.shard_rows)

    def _opening(self, workers: int) -> float:
        """Return the share of an epoch that one worker trains alone, before the others join in.

        Words and contexts grow their directions by amplifying each other. One worker does that at
        every step, while many would each grow other directions, which a merge averages away.
        """
        longest = min(_OPENING_TOKENS / self.costs.tokens, _MOST_OPENING)
        shares = [longest / (1 << halvings) for halvings in range(10)]
        for share in shares:
            if self.costs.worker_bytes(share, self._threads(workers)) <= self.resources.memory:
                return share
        return shares[-1]

    def _threads(self, workers: int) -> int:
        return threads_for(workers, self.request.threads, self.resources)

    def _fits(self, plan: Plan) -> bool:
        needed = _executor_bytes(self.costs, plan, self._threads(plan.workers), self.resources)
        return needed <= self.resources.memory

    def _seconds(self, plan: Plan) -> float:
        epochs, executors = self.request.epochs, self.resources.executors
        threads = plan.workers * self._threads(plan.workers)
        cores = min(threads, executors * self.resources.cores)
        alone = sum(part.stop - part.start for part in plan.rounds if part.is_opening)
        epochs_a_core = alone / self._threads(plan.workers) + (epochs - alone) / cores
        training = epochs_a_core * self.costs.epoch_seconds()
        share = epochs / len(plan.rounds) / plan.workers
        exchange = self.costs.exchange_seconds(share, plan.workers, executors)
        return training + len(plan.rounds) * exchange

    def _workers_worth_having(self) -> int:
        """Take at most a worker an executor, and the fewest within 10% of the best time."""
        seconds = {
            workers: self._seconds(self._plan(workers, self._rounds_per_epoch(workers)))
            for workers in range(1, self.resources.executors + 1)
        }
        good_enough = 1.1 * min(seconds.values())
        return min(workers for workers in seconds if seconds[workers] <= good_enough)

    def _rounds_per_epoch(self, workers: int) -> int:
        """Merge as often as quality needs, and more often while that is cheap.

        Workers learn from each other only at a merge, so what counts is the number of merges in
        the whole run, however much text lies between them.
        """
        if self.request.rounds_per_epoch:
            return self.request.rounds_per_epoch
        epoch_seconds = self.costs.epoch_seconds() / (workers * self._threads(workers))
        exchange = self.costs.exchange_seconds(1 / workers, workers, self.resources.executors)
        affordable = int(_EXCHANGE_SHARE * epoch_seconds / exchange)
        if workers == 1:  # a round is only a checkpoint
            wanted = math.ceil(epoch_seconds / CHECKPOINT_SECONDS)
            return max(min(wanted, affordable), 1)
        in_one_epoch = 4 + math.log2(workers)
        if self.costs.traffic_bytes(1 / workers, workers) > _COSTLY_ROUND_BYTES:
            in_one_epoch = min(in_one_epoch, _ENOUGH_MERGES)
        needed = math.ceil(in_one_epoch / math.sqrt(self.request.epochs))
        return min(max(affordable, needed), _MOST_ROUNDS)


def _executor_bytes(costs: Costs, plan: Plan, threads: int, resources: Resources) -> int:
    """Return the memory of the tasks that one executor runs at once."""
    needs = [costs.merge_bytes()]
    for workers, share in plan.largest_shares.items():
        replicas = _at_once(workers, resources)
        if resources.can_reserve:
            replicas = min(replicas, max(resources.cores // threads, 1))
        needs.append(replicas * costs.worker_bytes(share, threads))
    return max(needs)


def _at_once(tasks: int, resources: Resources) -> int:
    return min(math.ceil(tasks / resources.executors), resources.slots)


def _doublings(least: int, most: int) -> list[int]:
    """Return `least`, twice that and so on, up to `most`."""
    count = max((most // least).bit_length(), 1)
    return [least << times for times in range(count)]


def _rounds(epochs: int, per_epoch: int, opening: float) -> list[Round]:
    """Cut the epochs into rounds. Only a run of several workers has an `opening`."""
    rounds = [Round(0, 0.0, opening, is_opening=True)] if opening else []
    for epoch in range(epochs):
        edges = np.linspace(0, 1, per_epoch + 1)
        if opening:
            edges = _paced(edges, epoch, epochs)
        if opening and not epoch:
            edges[:-1] = opening + (1 - opening) * edges[:-1]
            # The weights change fastest at first, so the next round is cut into doubling pieces.
            while edges[1] - opening > max(2 * opening, _SHORT_ROUND):
                edges = np.insert(edges, 1, (opening + edges[1]) / 2)
        rounds += [Round(epoch, start, stop) for start, stop in pairwise(edges.tolist())]
    return rounds


def _paced(edges: Array, epoch: int, epochs: int) -> Array:
    """Give each of an epoch's rounds about as much learning: they lengthen as the rate falls.

    This takes the fall to be linear, as `Slice.run_left` makes it.
    """
    pace = 1 - epoch / epochs + _LEAST_PACE  # at the epoch's start; it falls by 1 / epochs
    learnt = edges[1:-1] * (pace - 0.5 / epochs)
    inner = epochs * (pace - np.sqrt(pace**2 - 2 * learnt / epochs))
    return np.concatenate([[0], inner, [1]])
