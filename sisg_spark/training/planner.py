"""How many workers, threads and rounds a run takes, and whether it fits the executors."""

import math
from bisect import bisect_right
from itertools import pairwise

from sisg_spark.display.units import show_bytes
from sisg_spark.errors import UsageError
from sisg_spark.executors import Resources
from sisg_spark.rounds.plan import ModelSize, Plan, Round
from sisg_spark.settings import Settings

# A rough model of time, from docs/performance.md. It only has to rank the choices.
_FLOATS_A_SECOND = 2.5e9  # a thread's rate: rows updated for each token, times their width
_ROUND_SECONDS = 0.6  # scheduling a round's stages
_BYTES_A_SECOND = 500e6  # between one executor and the work folder
_CHECKPOINT_SECONDS = 600  # the most work that one worker risks
_CACHE_BYTES = 1 << 20
_OPENING_HALVINGS = 4


def make_plan(settings: Settings, size: ModelSize, tokens: int, resources: Resources) -> Plan:
    workers = settings.workers or _auto_workers(settings, size, tokens, resources)
    threads = threads_for(workers, settings, resources)
    per_epoch = _rounds_per_epoch(settings, size, tokens, workers, threads)
    reuse = settings.negative_reuse or _negative_reuse(settings, size, workers)
    rounds = _rounds(settings.epochs, per_epoch, workers)
    return Plan(workers, per_epoch, reuse, rounds, size.shards)


def threads_for(workers: int, settings: Settings, resources: Resources) -> int:
    """Share an executor's cores among the workers that it runs at once."""
    return settings.threads or max(resources.cores // _workers_per_executor(workers, resources), 1)


def check_memory(size: ModelSize, workers: int, threads: int, resources: Resources) -> None:
    """Refuse a model that the executors cannot hold, and say what would fit."""
    replicas = _workers_per_executor(workers, resources)
    if resources.can_reserve:
        replicas = min(replicas, max(resources.cores // threads, 1))

    def needed(words: int) -> int:
        return replicas * size.with_words(words).worker_bytes(threads)

    if needed(size.words) <= resources.memory:
        return
    remedies = [resources.remedy]
    if fitting := bisect_right(range(1, size.words), resources.memory, key=needed):
        remedies.append(f"use --max-vocab {fitting}")
    if replicas > 1:
        remedies.append(f"use --workers {resources.executors}")
    raise UsageError(
        f"The model does not fit: {size.words:,} words and {size.buckets:,} n-gram rows at "
        f"{size.dim} dimensions need {show_bytes(needed(size.words))} of memory on each executor, "
        f"and Python has {show_bytes(resources.memory)} there. "
        f"Lower --dim, {', or '.join(remedies)}."
    )


def _workers_per_executor(workers: int, resources: Resources) -> int:
    return min(math.ceil(workers / resources.executors), resources.slots)


def _auto_workers(settings: Settings, size: ModelSize, tokens: int, resources: Resources) -> int:
    """Take at most a worker an executor, and the fewest that come within 10% of the best time."""

    def seconds(workers: int) -> float:
        threads = threads_for(workers, settings, resources)
        per_epoch = _rounds_per_epoch(settings, size, tokens, workers, threads)
        rounds = len(_rounds(settings.epochs, per_epoch, workers))
        training = settings.epochs * _epoch_seconds(settings, size, tokens) / (workers * threads)
        return training + rounds * _exchange_seconds(size)

    times = {workers: seconds(workers) for workers in range(1, resources.executors + 1)}
    return min(workers for workers, time in times.items() if time <= 1.1 * min(times.values()))


def _rounds_per_epoch(
    settings: Settings, size: ModelSize, tokens: int, workers: int, threads: int
) -> int:
    """Merge as often as quality needs, and more often while that costs under 5% of the time."""
    if settings.rounds_per_epoch:
        return settings.rounds_per_epoch
    epoch = _epoch_seconds(settings, size, tokens) / (workers * threads)
    affordable = int(0.05 * epoch / _exchange_seconds(size))
    if workers == 1:  # a round is only a checkpoint
        return max(min(math.ceil(epoch / _CHECKPOINT_SECONDS), affordable), 1)
    return min(max(affordable, 4 if workers <= 4 else 8), 64)


def _rounds(epochs: int, per_epoch: int, workers: int) -> list[Round]:
    edges = [step / per_epoch for step in range(per_epoch + 1)]
    # The weights change fastest at the start, so the first round is cut into doubling pieces.
    halvings = _OPENING_HALVINGS if workers > 1 else 0
    opening = [0.0, *(edges[1] / 2**power for power in range(halvings, 0, -1)), *edges[1:]]
    return [
        Round(epoch, start, stop)
        for epoch in range(epochs)
        for start, stop in pairwise(edges if epoch else opening)
    ]


def _negative_reuse(settings: Settings, size: ModelSize, workers: int) -> int:
    """Reuse saves fetching rows from memory, but its noise adds up when workers are merged."""
    if size.words * size.width * 4 <= _CACHE_BYTES:
        return 1
    if settings.algorithm == "cbow":  # it draws few negatives, so reuse only costs a point
        return 1
    return 8 if workers <= 2 else 4 if workers <= 8 else 1


def _epoch_seconds(settings: Settings, size: ModelSize, tokens: int) -> float:
    rows_a_token = 0.6 * (settings.window + 1) * (settings.negatives + 1)
    return tokens * rows_a_token * size.width / _FLOATS_A_SECOND


def _exchange_seconds(size: ModelSize) -> float:
    return _ROUND_SECONDS + 2 * size.bytes / _BYTES_A_SECOND
