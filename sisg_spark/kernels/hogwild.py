"""Threads that train one replica at the same time, with no locks on its weights."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import NamedTuple

import numpy as np

from sisg_spark.kernels.sampling import Examples, Sampler
from sisg_spark.kernels.sgd import Counters, Weights, learn_from_tokens
from sisg_spark.ragged import Array

REPORT_SECONDS = 0.5


class Block(NamedTuple):
    """Some tokens, and the learning rate at their start and their end."""

    tokens: Array
    rates: tuple[float, float]


class Progress(NamedTuple):
    """How far training has come."""

    tokens: int = 0
    loss: float = 0.0  # summed over `pairs`
    pairs: int = 0

    @staticmethod
    def sum(parts: Iterable[Iterable[float]]) -> "Progress":
        return Progress(*map(sum, zip(*parts, strict=True)))

    @property
    def mean_loss(self) -> float | None:
        return self.loss / self.pairs if self.pairs else None


def train(
    weights: Weights,
    blocks: Iterable[Block],
    samplers: list[Sampler],
    report: Callable[[Progress], None] = lambda _: None,
) -> tuple[Progress, Counters]:
    """Train on `blocks`, a thread for each sampler. Return the progress and summed counters."""
    queue = _Queue(iter(blocks))
    words, negatives = len(weights.contexts.values), samplers[0].options.negatives
    all_counters = [Counters.zeros(words, negatives) for _ in samplers]

    def work(sampler: Sampler, counters: Counters) -> None:
        buffer = Examples.buffer(sampler.options)
        while block := queue.take():
            learn_from_tokens(weights, block.tokens, block.rates, sampler, buffer, counters)

    def progress() -> Progress:
        loss, pairs = np.sum([counters.totals for counters in all_counters], axis=0)
        return Progress(queue.tokens, float(loss), int(pairs))

    with ThreadPoolExecutor(len(samplers)) as pool:
        running = {pool.submit(work, *own) for own in zip(samplers, all_counters, strict=True)}
        try:
            while running:
                ended, running = wait(running, REPORT_SECONDS, FIRST_EXCEPTION)
                for thread in ended:
                    thread.result()
                if running:
                    report(progress())
        finally:
            queue.close()
    total = progress()
    for counters in all_counters[1:]:
        for summed, own in zip(all_counters[0][:2], counters[:2], strict=True):
            summed[:] += own
    return total, all_counters[0]


class _Queue:
    """Hands each block to one thread."""

    def __init__(self, blocks: Iterator[Block]) -> None:
        self._blocks = blocks
        self._lock = threading.Lock()
        self.tokens = 0

    def take(self) -> Block | None:
        with self._lock:
            if block := next(self._blocks, None):
                self.tokens += len(block.tokens)
            return block

    def close(self) -> None:
        with self._lock:
            self._blocks = iter(())
