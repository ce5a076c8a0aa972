"""Apache Iceberg, through PyIceberg. The driver lists the files, and tasks read them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.expressions import AlwaysTrue
from pyiceberg.io import FileIO, InputFile
from pyiceberg.io.pyarrow import ArrowScan
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import StaticTable

from sisg_spark.ragged import deal
from sisg_spark.storage.location import Location


@dataclass
class IcebergSnapshot:
    metadata_file: Location
    version: int | None
    schema: pa.Schema
    partitions: list[str]

    def parts(self, count: int) -> list[Any]:
        files = list(_open_table(self.metadata_file).scan().plan_files())
        return deal(files, count)

    def rows(self, part: Any, columns: list[str]) -> Iterator[pa.RecordBatch]:
        table = _open_table(self.metadata_file)
        schema = table.schema().select(*columns)
        scan = ArrowScan(table.metadata, table.io, schema, AlwaysTrue())
        for file in part:  # one at a time, because the scan holds all of a file's rows in memory
            yield from scan.to_record_batches([file])


def open_snapshot(metadata_file: Location) -> IcebergSnapshot:
    table = _open_table(metadata_file)
    schema = table.schema()
    version = table.metadata.current_snapshot_id
    by_value = [field for field in table.spec().fields if str(field.transform) == "identity"]
    partitions = [str(schema.find_column_name(field.source_id)) for field in by_value]
    return IcebergSnapshot(metadata_file, version, schema.as_arrow(), partitions)


def _open_table(metadata_file: Location) -> StaticTable:
    io = _Files(metadata_file)
    name = str(metadata_file)
    metadata = FromInputFile.table_metadata(io.new_input(name))
    return StaticTable(("table",), metadata, name, io, NoopCatalog("none"))


class _Files(FileIO):
    """Gives PyIceberg our stores, with the credentials that the table's own path has."""

    def __init__(self, table: Location) -> None:
        super().__init__()
        self._table = table

    def new_input(self, location: str) -> InputFile:
        # Iceberg does not percent-encode its file: URIs, so they are taken as plain paths.
        file = Location.of(re.sub("^file:/+", "/", location))
        if file.store == self._table.store:
            file = replace(file, options=self._table.options)
        return _File(location, file)

    def new_output(self, location: Any) -> Any:
        raise PermissionError("tables are only read")

    delete = new_output


class _File(InputFile):
    def __init__(self, uri: str, file: Location) -> None:
        super().__init__(uri)
        self._file = file

    def __len__(self) -> int:
        entry = self._file.stat()
        if entry is None or entry.size is None:
            return 0
        return entry.size

    def exists(self) -> bool:
        return self._file.exists()

    def open(self, seekable: bool = True) -> Any:
        return self._file.open()
