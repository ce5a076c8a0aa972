"""Hive's layout, in which a table's partitions are just the names of its folders."""

import contextlib
import json
import re
from collections.abc import Iterable
from urllib.parse import unquote

import pyarrow as pa

from sisg_spark.lakehouse.dataset import DataFile, Dataset
from sisg_spark.storage.location import Location
from sisg_spark.storage.parallel import in_parallel


def partitioned(kind: str, files: list[DataFile], named: Iterable[Location]) -> Dataset:
    """Make columns of folders such as day=2024-05-01, with the types that Spark gives them."""
    folders = (re.findall(r"/([^/=]+)=([^/]*)(?=/)", file.location.path) for file in files)
    rows, columns = [{unquote(name): unquote(text) for name, text in each} for each in folders], {}
    for name in dict.fromkeys(name for row in rows for name in row):
        texts = [row.get(name) for row in rows]
        columns[name] = strings = pa.array(
            [None if t == "__HIVE_DEFAULT_PARTITION__" else t for t in texts], pa.string()
        )
        for narrower in (pa.timestamp("us"), pa.date32(), pa.float64(), pa.int64()):
            with contextlib.suppress(pa.ArrowInvalid):
                columns[name] = strings.cast(narrower)
    outer = {unquote(name) for place in named for name in re.findall(r"/([^/=]+)=", place.path)}
    return Dataset.of(kind, files, pa.table(columns))._replace(outer=frozenset(outer))


def committed(place: Location, files: list[DataFile]) -> list[DataFile]:
    """Where a stream wrote this folder, leave out the files of its attempts that failed."""
    if not (log := place / "_spark_metadata").exists():
        return files
    batches = [
        entry.name for entry in log.entries() if re.fullmatch(r"\d+(\.compact)?", entry.name)
    ]
    texts = in_parallel(Location.read, (log / name for name in batches))
    lines = (line for text in texts for line in text.splitlines()[1:])
    names = {unquote(json.loads(line)["path"]).rpartition("/")[2] for line in lines}
    return [file for file in files if file.location.name in names]
