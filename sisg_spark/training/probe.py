"""A first, tiny task: can an executor reach the work folder, and how much memory has it?"""

import contextlib
import importlib
import os
import resource
import socket
from pathlib import Path
from typing import NamedTuple

from sisg_spark.errors import SisgError, UsageError
from sisg_spark.rounds.run import Executors
from sisg_spark.storage import Location, unique

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


class Answer(NamedTuple):
    host: str
    memory: int  # of the machine, or of the container
    address_space: int | None  # the limit on one process
    failure: tuple[Location, str] | None


def probe(executors: Executors, folders: list[Location]) -> list[Answer]:
    """Have a task in every slot read and write in `folders`, or stop with the remedy."""
    places = [(folder / "probe").make_folder() for folder in folders]
    try:
        for place in places:
            (place / "question").write(b"?")
        answers = executors.map(_answer, [places] * executors.slots)
    finally:
        for place in places:
            with contextlib.suppress(OSError):
                place.delete()
    for answer in answers:
        if answer.failure:
            place, cause = answer.failure
            raise UsageError(
                f"The executor on {answer.host} cannot use {place.parent}: {cause}. "
                "Put --output and --work-dir where the Python of every executor can write: "
                "on a shared mount, or in s3://, gs://, abfs:// or hdfs:// with credentials."
            )
    return answers


def _answer(places: list[Location]) -> Answer:
    # A missing library shows now, and all slots import Numba side by side and not one by one.
    importlib.import_module("sisg_spark.rounds.shards")
    failure = None
    for place in places:
        try:
            (place / "question").read()
            (place / f"answer-{unique()}").write(b"!")
        except (OSError, SisgError) as error:
            failure = failure or (place, str(error))
    limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return Answer(socket.gethostname(), _memory(), limit if limit > 0 else None, failure)


def _memory() -> int:
    limits = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for file in _CONTAINER_LIMITS:
        with contextlib.suppress(OSError, ValueError):  # absent, or "max"
            limits.append(int(Path(file).read_text()))
    return min(limits)
