"""Several transfers at once: one stream to an object store is far slower than the network."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

STREAMS = 16
FILES = 4  # at once, where each is held whole in memory


def in_parallel(
    transfer: Callable[[Item], Result], items: Iterable[Item], streams: int = STREAMS
) -> Iterator[Result]:
    """Yield the results in order, with up to `streams` under way beyond the one that is in use."""
    if not streams or not threading.main_thread().is_alive():  # at exit, no thread can start
        yield from map(transfer, items)
        return
    with ThreadPoolExecutor(streams) as pool:
        started: deque[Future[Result]] = deque()
        for item in items:
            started.append(pool.submit(transfer, item))
            if len(started) > streams:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
