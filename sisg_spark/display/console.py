"""Showing the package's log on standard error, with a live bar on a terminal or in a notebook."""

import contextlib
import logging
import os
import sys
from collections.abc import Iterator
from typing import Any

from sisg_spark.display.notebook import NotebookBar, in_notebook

_PACKAGE = logging.getLogger("sisg_spark")


@contextlib.contextmanager
def console_log(*, always: bool = False) -> Iterator[None]:
    """Show the log while the block runs, unless the program has set up logging for it."""
    is_logged = _PACKAGE.isEnabledFor(logging.INFO) and _PACKAGE.hasHandlers()
    if not always and (is_logged or _PACKAGE.level or _PACKAGE.handlers):
        yield
        return
    level, propagate, console = _PACKAGE.level, _PACKAGE.propagate, _Console()
    _PACKAGE.setLevel(logging.DEBUG if console.is_terminal or console.notebook else logging.INFO)
    _PACKAGE.addHandler(console)
    _PACKAGE.propagate = False
    try:
        yield
    finally:
        console.stop_bar()
        _PACKAGE.removeHandler(console)
        _PACKAGE.setLevel(level)
        _PACKAGE.propagate = propagate


class _Console(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.is_terminal = _has_terminal()
        self.notebook = NotebookBar() if in_notebook() else None
        self._bar: Any = None

    def emit(self, record: logging.LogRecord) -> None:
        text = "Warning: " * (record.levelno >= logging.WARNING) + record.getMessage()
        status = getattr(record, "progress", None)
        if status and self.notebook:
            self.notebook.show(status)
            return
        if status and self.is_terminal and not self._bar:
            self._bar = _start_bar()
        if status and self._bar:
            self._bar.update(self._bar.task_ids[0], completed=status.done, description=status.text)
            if status.is_final:
                self.stop_bar()
        elif self._bar:
            self._bar.console.print(text, markup=False, highlight=False, soft_wrap=True)
        elif not status or record.levelno >= logging.INFO:
            print(text, file=sys.stderr, flush=True)

    def stop_bar(self) -> None:
        if self._bar:
            self._bar.stop()
        self._bar = None


def _has_terminal() -> bool:
    if sys.stderr.isatty():
        return True
    # spark-submit pipes this process's output through its JVM, which may have the terminal.
    with contextlib.suppress(OSError):
        if "PYSPARK_GATEWAY_PORT" in os.environ and sys.stderr is sys.__stderr__:
            return os.readlink(f"/proc/{os.getppid()}/fd/1").startswith(("/dev/pts/", "/dev/tty"))
    return False


def _start_bar() -> Any:
    try:
        from rich.console import Console
        from rich.progress import BarColumn, TaskProgressColumn, TextColumn
        from rich.progress import Progress as Bar
    except ImportError:  # a driver may have only the executors' libraries
        return None
    columns = BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
    bar = Bar(*columns, console=Console(stderr=True, force_terminal=True), refresh_per_second=4)
    bar.add_task("starting", total=1)
    bar.start()
    return bar
