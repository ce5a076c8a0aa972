"""What a run tells its user on standard error: a live bar on a terminal, plain lines elsewhere."""

import contextlib
import os
import sys
import time
from collections.abc import Iterator
from typing import Any

from sisg_spark.units import show_seconds

_LINE_SECONDS = 10.0


class Progress:
    def __init__(self) -> None:
        self._bar: Any = None
        self._total = self._committed = self._resumed_at = 0
        self._started = self._last_line = 0.0
        self._loss: float | None = None

    def say(self, text: str) -> None:
        if self._bar:
            self._bar.console.print(text, markup=False, highlight=False, soft_wrap=True)
        else:
            print(text, file=sys.stderr, flush=True)
        self._last_line = time.monotonic()

    def hint(self, text: str) -> None:
        """Tell someone who is watching what the wait is for. A log does not need it."""
        if _has_terminal():
            self.say(text)

    def warn(self, text: str) -> None:
        self.say(f"Warning: {text}")

    @contextlib.contextmanager
    def training(self, done: int, total: int) -> Iterator[None]:
        """Follow training from `done` tokens to `total`."""
        self._total, self._committed, self._resumed_at = max(total, 1), done, done
        self._started = self._last_line = time.monotonic()
        self._bar = _make_bar(done, total) if _has_terminal() else None
        try:
            with self._bar or contextlib.nullcontext():
                yield
        finally:
            self._bar = None

    def within_round(self, tokens: int, loss: float | None) -> None:
        self._loss = loss or self._loss
        done = min(self._committed + tokens, self._total)
        if self._bar:
            self._bar.update(self._bar.task_ids[0], completed=done, description=self._status(done))
        elif time.monotonic() - self._last_line > _LINE_SECONDS:
            self.say(f"{done / self._total:4.0%}  {self._status(done)}")

    def round_done(
        self, number: int, rounds: int, tokens: int, loss: float | None, held_out: float | None
    ) -> None:
        self._committed += tokens
        self._loss = loss or self._loss
        if self._bar:
            self.within_round(0, loss)
            return
        status = f"{self._committed / self._total:4.0%}  {self._status(self._committed)}"
        measured = "" if held_out is None else f", held-out loss {held_out:.3f}"
        self.say(f"{status}  (round {number} of {rounds} done{measured})")

    def _status(self, done: int) -> str:
        rate = (done - self._resumed_at) / max(time.monotonic() - self._started, 1e-9)
        loss = "-" if self._loss is None else f"{self._loss:.3f}"
        left = show_seconds((self._total - done) / rate) if rate else "-"
        return f"{rate:,.0f} words/s  loss {loss}  {left} left"


def _has_terminal() -> bool:
    if sys.stderr.isatty():
        return True
    # spark-submit pipes this process's output through its JVM, which may have the terminal.
    with contextlib.suppress(OSError):
        if "PYSPARK_GATEWAY_PORT" in os.environ and sys.stderr is sys.__stderr__:
            return os.readlink(f"/proc/{os.getppid()}/fd/1").startswith(("/dev/pts/", "/dev/tty"))
    return False


def _make_bar(done: int, total: int) -> Any:
    try:
        from rich.console import Console
        from rich.progress import BarColumn, TaskProgressColumn, TextColumn
        from rich.progress import Progress as Bar
    except ImportError:  # a driver may have only the executors' libraries
        return None
    columns = BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
    bar = Bar(*columns, console=Console(stderr=True, force_terminal=True), refresh_per_second=4)
    bar.add_task("starting", total=total, completed=done)
    return bar
