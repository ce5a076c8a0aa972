"""Running plain functions as Spark tasks, and finding out what the executors offer."""

import contextlib
import ctypes
import gc
import os
import pickle
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark.errors import PySparkException
from pyspark.resource import ResourceProfileBuilder, TaskResourceRequests
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.types import StructType

from sisg_spark.errors import SisgError, TransientError, UsageError
from sisg_spark.executors import Host, Item, Mapper, Resources, Result
from sisg_spark.settings import Settings
from sisg_spark.spark.session import is_classic, is_local, locate
from sisg_spark.storage.location import Location

_IDLE_PYTHON_BYTES = 200 << 20  # the other stages leave a Python process in every slot

Batches = Iterable[pa.RecordBatch]


class Cluster:
    """The `Executors` of a Spark session."""

    def __init__(self, spark: SparkSession) -> None:
        if not is_classic(spark):
            raise UsageError(
                "Training places its own tasks, which Spark Connect does not allow. Run "
                "jobs/train.py with spark-submit; the SQL functions do work over Connect."
            )
        self.spark = spark
        self._context: Any = spark.sparkContext
        self._conf: dict[str, str] = dict(self._context.getConf().getAll())
        self._is_local = is_local(str(self._context.master))
        self._task_cores = float(self._conf.get("spark.task.cpus", "1"))
        self._is_dynamic = self._conf.get("spark.dynamicAllocation.enabled", "").lower() == "true"
        self._most_slots = 1
        self._executor_cores = 1  # until `resources` has looked
        self._profiles: dict[int, Any] = {}

    @property
    def slots(self) -> int:
        """Count the task slots. Those that dynamic allocation gave up for a while count too."""
        now = max(int(self._context.defaultParallelism // self._task_cores), 1)
        self._most_slots = max(self._most_slots, now)
        return self._most_slots if self._is_dynamic else now

    def map(
        self, task: Callable[[Item], Result], items: Sequence[Item], *, cores: int = 1
    ) -> list[Result]:
        if not items:
            return []
        # An RDD job starts in a fraction of a SQL query's time, which counts three times a round.
        tasks = self._context.parallelize(items, len(items))
        tasks = tasks.map(lambda item: _guarded(task, item))
        if profile := self._profile(cores):
            tasks = tasks.withResources(profile)
        with explained_failures():
            return _unwrapped(tasks.collect())

    def map_reduce(
        self,
        partitions: Sequence[Sequence[Any]],
        mappers: Sequence[Mapper],
        reducer: Callable[[Iterable[Any]], Result],
    ) -> list[Result]:
        blocks = self._context.parallelize(partitions, len(partitions)).flatMap(iter)
        for task, count in mappers:
            blocks = blocks.mapPartitions(task).partitionBy(count, int).values()
        with explained_failures():
            return _unwrapped(blocks.mapPartitions(lambda b: [_guarded(reducer, b)]).collect())

    def locate(self, path: "str | os.PathLike[str]", settings: Settings) -> Location:
        return locate(self.spark, path, settings)

    def frame(
        self, task: Callable[[Item], Batches], items: Sequence[Item], schema: StructType | str
    ) -> DataFrame:
        """Return the rows that `task` yields for each item, a partition each."""

        def rows(batches: Batches) -> Iterator[pa.RecordBatch]:
            for batch in batches:
                for number in batch["id"].to_pylist():
                    yield from task(items[number])
            _clean_up()

        return self.spark.range(len(items), numPartitions=len(items)).mapInArrow(rows, schema)

    def reduce(self, frame: DataFrame, task: Callable[[Batches], Result]) -> list[Result]:
        """Return the small result of `task` for each partition."""

        def result(batches: Batches) -> Iterator[pa.RecordBatch]:
            outcome = _guarded(task, batches)
            for _ in batches:  # Spark wants the input read to its end, even after an error
                pass
            yield pa.record_batch([pa.array([pickle.dumps(outcome)])], ["result"])

        with explained_failures():
            rows = frame.mapInArrow(result, "result binary").collect()
        return _unwrapped([pickle.loads(row.result) for row in rows])

    def resources(self, hosts: list[Host]) -> Resources:
        """Describe the smallest executor, from Spark's records and the probe's findings."""
        context = self._context
        listed = context._jsc.sc().statusStore().executorList(True)
        everyone = [listed.apply(number) for number in range(listed.size())]
        executors = [executor for executor in everyone if executor.id() != "driver"] or everyone
        cores = min(executor.totalCores() for executor in executors) or context.defaultParallelism
        slots = max(int(cores // self._task_cores), 1)

        heap_key = "spark.driver.memory" if self._is_local else "spark.executor.memory"
        heap = self._bytes(heap_key, "1g")
        sharing = Counter(executor.hostPort().rpartition(":")[0] for executor in executors)
        memory = min(host.memory for host in hosts) // max(sharing.values()) - heap
        remedy = "use machines with more memory"
        if context.master.startswith(("yarn", "k8s")):  # these kill a container past its share
            default_factor = "0.4" if context.master.startswith("k8s") else "0.1"
            factor = float(self._conf.get("spark.executor.memoryOverheadFactor", default_factor))
            default = f"{max(int(heap * factor) >> 20, 384)}m"
            share = self._bytes("spark.executor.memoryOverhead", default)
            memory = min(memory, share + self._bytes("spark.executor.pyspark.memory", "0"))
            remedy = "raise spark.executor.memoryOverhead"
        memory -= (slots - 1) * _IDLE_PYTHON_BYTES
        capped = min((host.address_space or memory for host in hosts), default=memory)
        if capped < memory:
            memory = capped
            remedy = "use spark.executor.memoryOverhead instead of spark.executor.pyspark.memory"
        self._executor_cores = cores
        count = max(len(executors), self.slots // slots) if self._is_dynamic else len(executors)
        return Resources(count, cores, slots, max(memory, 0), remedy, self._can_reserve)

    @property
    def _can_reserve(self) -> bool:
        """Whether a task can ask for several cores.

        A local master refuses, as do YARN and Kubernetes before 3.5.1. Dynamic allocation would
        start a second set of executors. Spark still assigns tasks to the executors round-robin.
        """
        is_old = self.spark.version == "3.5.0" and self._context.master.startswith(("yarn", "k8s"))
        return not (self._is_local or self._is_dynamic or is_old)

    def _profile(self, cores: int) -> Any:
        """Reserve a task's cores, so that workers spread out and other stages are not slowed."""
        cores = min(cores, self._executor_cores)
        if cores <= self._task_cores or not self._can_reserve:
            return None
        if cores not in self._profiles:
            request = TaskResourceRequests().cpus(cores)
            self._profiles[cores] = ResourceProfileBuilder().require(request).build
        return self._profiles[cores]

    def _bytes(self, key: str, default: str) -> int:
        """Read a size as Spark does: MiB, unless it has a unit."""
        size = re.fullmatch(r"(\d+)([kmgtp]?)(b?)", self._conf.get(key, default).strip().lower())
        assert size, "Spark has already parsed it"
        return int(size[1]) << 10 * " kmgtp".index(size[2] or (" " if size[3] else "m"))


@contextlib.contextmanager
def explained_failures() -> Iterator[None]:
    """Turn a failed Spark job's pages of stack traces into its one cause."""
    try:
        yield
    except (Py4JError, PySparkException) as error:
        text = str(error)
        if missing := re.search(r"ModuleNotFoundError: No module named '(\w+)", text):
            raise UsageError(
                f"The executors' Python lacks {missing[1]}. Ship it with the job (see sisg pack), "
                "or install sisg-spark on every executor and point PYSPARK_PYTHON at that Python."
            ) from error
        if program := re.search(r'Cannot run program "(.*?)".*error=2,', text):
            raise UsageError(
                f"The executors have no Python at {program[1]}. Check spark.pyspark.python, "
                "PYSPARK_PYTHON and --archives. A local master needs none of them."
            ) from error
        if mistake := re.search(r"sisg_spark\.errors\.UsageError: (.*)", text):
            raise UsageError(mistake[1]) from error
        before_java = text.partition("\tat ")[0]
        python = re.findall(r"^[\w.]*(?:Error|Exception|Invalid): .*", before_java, re.M)
        causes = python or re.findall(r"^(?:: |Caused by: )(.*)", text, re.M) or text.splitlines()
        raise TransientError(
            f"A Spark job failed: {causes[-1].strip()[:500]}\n"
            "The same command resumes from the last finished round."
        ) from error


def _guarded(task: Callable[[Item], Result], item: Item) -> Result | SisgError:
    """Return a usage error as a value: Spark would retry it, and wrap it in stack traces."""
    try:
        return task(item)
    except UsageError as error:
        return error
    finally:
        _clean_up()


def _clean_up() -> None:
    """Leave this Python worker ready for its next task, or to sit idle while others train."""
    # Spark collects garbage after every task, and would walk all of Numba's objects each time.
    if "numba" in sys.modules and not gc.get_freeze_count():
        gc.collect()
        gc.freeze()
    pa.default_memory_pool().release_unused()
    with contextlib.suppress(AttributeError):  # only glibc has this, or needs it
        ctypes.CDLL(None).malloc_trim(0)


def _unwrapped(outcomes: list[Any]) -> list[Any]:
    for outcome in outcomes:
        if isinstance(outcome, SisgError):
            raise outcome
    return outcomes
