"""--where on files. Spark evaluates it, but is sent only the columns that it names.

Partitions are pruned first. A task then numbers its rows, Spark hands back the numbers of those
that pass, and the task reads their text.
"""

import contextlib
import re
from collections.abc import Iterator
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from sisg_spark.corpus.chunks import InputStats
from sisg_spark.corpus.files import read_rows
from sisg_spark.errors import UsageError
from sisg_spark.lakehouse.dataset import Dataset
from sisg_spark.lakehouse.schemas import pruned
from sisg_spark.ragged import Array
from sisg_spark.sources.scan import Scan
from sisg_spark.sources.splits import Split
from sisg_spark.spark.cluster import Batches, Cluster
from sisg_spark.spark.failures import explained_failures, first_line
from sisg_spark.storage.location import Location
from sisg_spark.text.strings import is_list

_TASK, _SPLIT, _ROW = _NUMBERS = ["__task", "__split", "__row"]


class Condition:
    """A condition that SQLGlot cannot parse prunes nothing, and is Spark's to judge."""

    def __init__(self, where: str) -> None:
        import sqlglot

        self.where, self._tree = where, None
        with contextlib.suppress(sqlglot.errors.SqlglotError):
            self._tree = sqlglot.parse_one(where, dialect="spark")

    def columns(self, partitions: pa.Schema) -> list[str]:
        """Name the columns and nested fields that it needs from the files themselves."""
        return (
            sorted(_columns(self._tree) - {n.lower() for n in partitions.names})
            if self._tree
            else []
        )

    def prune(self, spark: SparkSession, dataset: Dataset) -> Dataset:
        """Keep the files whose partitions could pass."""
        names = {name.lower() for name in dataset.partitions.names}
        if not (necessary := self._tree and _on_partitions(self._tree, names)):
            return dataset
        values = list({file.partition for file in dataset.files})
        schema = from_arrow_schema(_for_spark(dataset.partitions)).add(_ROW, "long")
        frame = spark.createDataFrame([(*row, n) for n, row in enumerate(values)], schema)
        with explained_failures():
            passed = filtered(frame, necessary, dataset.partitions.names).select(_ROW).collect()
        kept = {values[row[0]] for row in passed}
        return dataset._replace(files=[file for file in dataset.files if file.partition in kept])

    def is_settled_by(self, partitions: pa.Schema) -> bool:
        """Whether pruning has left only rows that pass."""
        names = {name.lower() for name in partitions.names}
        return bool(self._tree and _is_known(self._tree, names))

    def read(
        self,
        cluster: Cluster,
        job: str,
        folder: Location,
        scan: Scan,
        partitions: pa.Schema,
        tasks: list[list[Split]],
    ) -> list[InputStats]:
        named = [
            n
            for n in scan.schema.names
            if re.search(rf"(?<!\w){re.escape(n)}(?!\w)", self.where, re.I)
        ]
        fields = pa.schema(pruned(scan.schema, [[name] for name in named]))
        numbers = [pa.field(name, pa.int64()) for name in _NUMBERS]
        schema = _for_spark(pa.schema([*fields, *partitions, *numbers]))
        task = partial(_numbered, scan, fields, schema)
        rows = cluster.frame(task, list(enumerate(tasks)), from_arrow_schema(schema))
        passed = filtered(rows, self.where, scan.schema.names + partitions.names).select(_NUMBERS)
        return cluster.reduce(job, passed, partial(_read_passed, folder, scan, tasks))


def filtered(frame: DataFrame, where: str, columns: list[str]) -> DataFrame:
    try:
        kept = frame.where(where)
        kept.schema  # noqa: B018 (Connect checks a query only when it is asked something)
    except (AnalysisException, ParseException) as error:
        raise UsageError(
            f"--where cannot be applied: {first_line(error)} The columns are {', '.join(columns)}."
        ) from None
    return kept


def _on_partitions(node: Any, partitions: set[str]) -> str | None:
    """Return a condition on partitions alone that every row must pass which passes `node`."""
    if _is_known(node := node.unnest(), partitions):
        return str(node.sql(dialect="spark"))
    if node.key not in ("and", "or"):
        return None
    sides = [_on_partitions(side, partitions) for side in node.flatten()]
    if not (all if node.key == "or" else any)(sides):
        return None
    return f" {node.key} ".join(f"({side})" for side in sides if side)


def _is_known(node: Any, partitions: set[str]) -> bool:
    is_fixed = not {each.key for each in node.walk()} & {"rand", "randn", "uuid", "anonymous"}
    return is_fixed and set() < _columns(node) <= partitions


def _columns(node: Any) -> set[str]:
    columns = (each for each in node.walk() if each.key == "column")
    return {".".join(part.name.lower() for part in column.parts) for column in columns}


def _numbered(
    scan: Scan, fields: pa.Schema, schema: pa.Schema, task: tuple[int, list[Split]]
) -> Iterator[pa.RecordBatch]:
    any_field = pa.schema(pruned(scan.schema, [scan.columns[0].path]))  # to count the rows by
    for number, split in enumerate(task[1]):
        start = 0
        for rows in scan.reader(split).rows(fields or any_field):
            constants = [pa.repeat(v, len(rows)) for v in (*split.file.partition, task[0], number)]
            numbers = pa.array(np.arange(start, start := start + len(rows)))
            columns = zip([*rows.columns[: len(fields)], *constants, numbers], schema, strict=True)
            yield pa.record_batch([c.cast(f.type, safe=False) for c, f in columns], schema=schema)


def _read_passed(
    folder: Location, scan: Scan, tasks: list[list[Split]], passed: Batches
) -> InputStats:
    def runs() -> Iterator[tuple[tuple[int, int], Array]]:
        for batch in filter(len, passed):
            task, splits, rows = (batch[name].to_numpy() for name in _NUMBERS)
            starts = np.flatnonzero(np.diff(splits, prepend=-1))
            for start, run in zip(starts, np.split(rows, starts[1:]), strict=True):
                yield (task[start], splits[start]), run

    groups = groupby(runs(), key=lambda run: run[0])
    kept = ((tasks[task][split], (run for _, run in group)) for (task, split), group in groups)
    return read_rows(folder, scan, kept)


def _for_spark(schema: pa.Schema) -> pa.Schema:
    return pa.schema((field.name, _spark_type(field.type)) for field in schema)


def _spark_type(kind: pa.DataType) -> pa.DataType:
    """Return the nearest type that every Spark takes from Arrow."""
    if pa.types.is_dictionary(kind):
        return _spark_type(kind.value_type)
    if is_list(kind):
        return pa.list_(_spark_type(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct(_for_spark(kind))
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", "UTC")
    if pa.types.is_unsigned_integer(kind):
        return pa.int64()
    is_text = str(kind).endswith(("string", "string_view", "binary", "null"))
    return pa.string() if is_text else kind
