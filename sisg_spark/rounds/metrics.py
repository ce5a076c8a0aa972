"""What a task spent on moving weights, and on computing."""

import contextlib
import time
from collections.abc import Iterator
from dataclasses import dataclass


@dataclass
class Metrics:
    compute_seconds: float = 0.0
    transfer_seconds: float = 0.0
    bytes_read: int = 0
    bytes_written: int = 0

    @contextlib.contextmanager
    def computing(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.compute_seconds += time.perf_counter() - started

    @contextlib.contextmanager
    def transferring(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.transfer_seconds += time.perf_counter() - started
