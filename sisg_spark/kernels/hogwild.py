"""Threads that train one replica at the same time, with no locks on its weights."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import NamedTuple

import numpy as np

from sisg_spark.learning.descent import Tally, Weights, learn_from_tokens
from sisg_spark.learning.sampling import Examples, Sampler
from sisg_spark.ragged import Array

REPORT_SECONDS = 0.5


class Block(NamedTuple):
    """Some tokens, and the learning rate at their start and their end."""

    tokens: Array
    rates: tuple[float, float]


class Headway(NamedTuple):
    """How far training has come."""

    tokens: int = 0
    loss: float = 0.0  # summed over `pairs`
    pairs: int = 0

    @staticmethod
    def sum(parts: Iterable[Iterable[float]]) -> "Headway":
        return Headway(*map(sum, zip(*parts, strict=True)))

    @property
    def mean_loss(self) -> float | None:
        return self.loss / self.pairs if self.pairs else None


def train(
    weights: Weights,
    blocks: Iterable[Block],
    samplers: list[Sampler],
    report: Callable[[Headway], None] = lambda _: None,
) -> tuple[Headway, Tally]:
    """Train on `blocks` with a thread for each sampler; return the headway and the summed tally."""
    queue = _Queue(iter(blocks))
    words, negatives = len(weights.contexts.values), samplers[0].recipe.negatives
    tallies = [Tally.zeros(words, negatives) for _ in samplers]

    def work(sampler: Sampler, tally: Tally) -> None:
        buffer = Examples.buffer(sampler.recipe)
        while block := queue.take():
            learn_from_tokens(weights, block.tokens, block.rates, sampler, buffer, tally)

    def headway() -> Headway:
        loss, pairs = np.sum([tally.totals for tally in tallies], axis=0)
        return Headway(queue.tokens, float(loss), int(pairs))

    with ThreadPoolExecutor(len(samplers)) as pool:
        running = {pool.submit(work, *own) for own in zip(samplers, tallies, strict=True)}
        try:
            while running:
                ended, running = wait(running, REPORT_SECONDS, FIRST_EXCEPTION)
                for thread in ended:
                    thread.result()
                if running:
                    report(headway())
        finally:
            queue.close()
    total = headway()
    for tally in tallies[1:]:
        for summed, own in zip(tallies[0], tally, strict=True):
            summed[:] += own
    return total, tallies[0]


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
