"""The highest few scores, in a heap whose lowest is first.

Sigmoids from a table often tie. This heap sifts as C++'s does, so ties fall as in fastText.
"""

from typing import NamedTuple

import numpy as np

from sisg_spark.ragged import Array
from sisg_spark.simd.jit import step


class Heap(NamedTuple):
    scores: Array
    items: Array

    @staticmethod
    def of(size: int) -> "Heap":
        return Heap(np.zeros(size, np.float32), np.zeros(size, np.int32))


@step
def lowest(heap: Heap, size: int, wanted: int) -> np.float32:
    """Return the score that an item needs to get in."""
    return np.float32(heap.scores[0] if size == wanted else -np.inf)


@step
def offer(heap: Heap, size: int, wanted: int, score: np.float32, item: int) -> int:
    """Add an item if it is among the `wanted` highest, and return the heap's new size."""
    if score < lowest(heap, size, wanted):
        return size
    _rise(heap, size, score, item)
    if size < wanted:
        return size + 1
    _move_lowest_to(heap, size)
    return size


@step
def sort(heap: Heap, size: int) -> None:
    """Put the highest first."""
    for last in range(size - 1, 0, -1):
        _move_lowest_to(heap, last)


@step
def _move_lowest_to(heap: Heap, last: int) -> None:
    """The gap sinks to a leaf, and the item that was last rises from there."""
    score, item = heap.scores[last], heap.items[last]
    _copy(heap, 0, last)
    gap = 0
    while 2 * gap + 1 < last:
        child = 2 * gap + 1
        if child + 1 < last and heap.scores[child + 1] <= heap.scores[child]:
            child += 1
        _copy(heap, child, gap)
        gap = child
    _rise(heap, gap, score, item)


@step
def _rise(heap: Heap, gap: int, score: np.float32, item: int) -> None:
    while gap and heap.scores[(gap - 1) // 2] > score:
        _copy(heap, (gap - 1) // 2, gap)
        gap = (gap - 1) // 2
    heap.scores[gap], heap.items[gap] = score, item


@step
def _copy(heap: Heap, source: int, target: int) -> None:
    heap.scores[target], heap.items[target] = heap.scores[source], heap.items[source]
