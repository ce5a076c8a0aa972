"""Logging how far training has come. Each record's `progress` holds it for a display to draw."""

import logging
import time
from typing import NamedTuple

from sisg_spark.display.units import show_seconds

log = logging.getLogger(__name__)
_LINE_SECONDS = 10.0


class Status(NamedTuple):
    done: float  # from 0 to 1
    text: str
    is_final: bool


class ProgressLog:
    """Follows training from `done` tokens to `total`."""

    def __init__(self, done: int, total: int) -> None:
        self._total, self._committed, self._resumed_at = max(total, 1), done, done
        self._started = self._last_line = time.monotonic()
        self._loss: float | None = None

    def within_round(self, tokens: int, loss: float | None) -> None:
        is_due = time.monotonic() - self._last_line > _LINE_SECONDS
        self._log(logging.INFO if is_due else logging.DEBUG, self._committed + tokens, loss)

    def round_done(
        self, number: int, rounds: int, tokens: int, loss: float | None, held_out: float | None
    ) -> None:
        self._committed += tokens
        measured = "" if held_out is None else f", held-out loss {held_out:.3f}"
        note = f"  (round {number} of {rounds} done{measured})"
        self._log(logging.INFO, self._committed, loss, note, is_final=number == rounds)

    def _log(
        self, level: int, done: int, loss: float | None, note: str = "", *, is_final: bool = False
    ) -> None:
        done, self._loss = min(done, self._total), loss or self._loss
        rate = (done - self._resumed_at) / max(time.monotonic() - self._started, 1e-9)
        left = show_seconds((self._total - done) / rate) if rate else "-"
        shown_loss = f"{self._loss:.3f}" if self._loss else "-"
        text = f"{rate:,.0f} words/s  loss {shown_loss}  {left} left"
        status = Status(done / self._total, text, is_final)
        log.log(level, f"{status.done:4.0%}  {text}{note}", extra={"progress": status})
        if level == logging.INFO:
            self._last_line = time.monotonic()
