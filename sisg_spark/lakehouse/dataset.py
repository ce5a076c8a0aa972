"""Files that are read as one table."""

from typing import Any, NamedTuple

import pyarrow as pa

from sisg_spark.ragged import Array
from sisg_spark.storage.location import Location


class DataFile(NamedTuple):
    location: Location
    size: int
    deleted: Array | None = None  # the sorted numbers of the rows that its table has deleted
    partition: tuple[Any, ...] = ()  # its values of the dataset's partition columns


class Dataset(NamedTuple):
    format: str
    files: list[DataFile]
    partitions: pa.Schema
    # Only a table has these.
    schema: pa.Schema | None = None
    path: str | None = None
    version: int | None = None

    @staticmethod
    def of(format: str, files: list[DataFile], partitions: pa.Table, *more: Any) -> "Dataset":
        """`partitions` has a row for each file, or no columns."""
        if partitions.num_columns:
            rows = zip(files, partitions.to_pylist(), strict=True)
            files = [file._replace(partition=tuple(row.values())) for file, row in rows]
        return Dataset(format, files, partitions.schema, *more)
