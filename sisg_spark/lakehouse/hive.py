"""Hive's layout, in which a table's partitions are just the names of its folders."""

import contextlib
import re
from urllib.parse import unquote

import pyarrow as pa

from sisg_spark.lakehouse.dataset import DataFile, Dataset


def partitioned(kind: str, files: list[DataFile]) -> Dataset:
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
    return Dataset.of(kind, files, pa.table(columns))
