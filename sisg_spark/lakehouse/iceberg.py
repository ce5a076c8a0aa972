"""Apache Iceberg, through PyIceberg, which reads the metadata. Our own tasks read the files."""

import logging
import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from pyiceberg.catalog.noop import NoopCatalog
from pyiceberg.io import FileIO, InputFile
from pyiceberg.io.pyarrow import _read_all_delete_files, schema_to_pyarrow
from pyiceberg.serializers import FromInputFile
from pyiceberg.table import StaticTable

from sisg_spark.lakehouse.dataset import DataFile, Dataset
from sisg_spark.lakehouse.schemas import FIELD_ID
from sisg_spark.storage.location import Location

log = logging.getLogger(__name__)


def snapshot(place: Location) -> Dataset:
    io, current = _Files(place), str(_metadata_file(place))
    metadata = FromInputFile.table_metadata(io.new_input(current))
    table = StaticTable(("table",), metadata, current, io, NoopCatalog("none"))
    tasks = list(table.scan().plan_files())
    if others := {task.file.file_format.name for task in tasks} - {"PARQUET"}:
        raise ValueError(f"it has {min(others)} files")
    deletes, files = _read_all_delete_files(io, tasks), []
    for file in (task.file for task in tasks):
        rows = [positions.to_numpy() for positions in deletes.get(file.file_path, [])]
        deleted = np.unique(np.concatenate(rows)) if rows else None
        files.append(DataFile(io.locate(file.file_path), file.file_size_in_bytes, deleted))
    schema = pa.schema(map(_marked, schema_to_pyarrow(table.schema())))
    # Only a column by whose own values every file is partitioned is known without opening one.
    known = [
        {
            table.schema().find_column_name(field.source_id): task.file.partition[at]
            for at, field in enumerate(table.specs()[task.file.spec_id].fields)
            if str(field.transform) == "identity"
        }
        for task in tasks
    ]
    shared = [field for field in schema if tasks and all(field.name in row for row in known)]
    partitions = pa.Table.from_pylist(known, pa.schema(shared))
    return Dataset.of(
        "iceberg", files, partitions, schema, str(place), metadata.current_snapshot_id
    )


def _metadata_file(place: Location) -> Location:
    if place.name.endswith(".metadata.json"):
        return place
    names = [entry.name for entry in (place / "metadata").entries()]
    found = [re.fullmatch(r"(v?)(\d+)(-.*)?(\.gz)?\.metadata\.json", name) for name in names]
    newest = max(filter(None, found), key=lambda match: int(match[2]))
    if not newest[1]:  # a table with no catalog commits by making the next vN
        log.info(f"Reading {place} at its newest metadata, {newest[0]}. --table asks its catalog.")
    return place / "metadata" / newest[0]


def _marked(field: pa.Field) -> pa.Field:
    kind = field.type
    if pa.types.is_struct(kind):
        kind = pa.struct(map(_marked, kind))
    elif pa.types.is_large_list(kind) or pa.types.is_list(kind):
        kind = pa.large_list(_marked(kind.value_field))
    return pa.field(field.name, kind, metadata={FIELD_ID: field.metadata[b"PARQUET:field_id"]})


class _Files(FileIO):
    """Gives PyIceberg our stores, with the credentials that the table's own path has."""

    def __init__(self, table: Location) -> None:
        super().__init__()
        self._table = table

    def locate(self, uri: str) -> Location:
        file = Location.of(re.sub("^file:/+", "/", uri))  # Iceberg escapes nothing
        return (
            replace(file, options=self._table.options) if file.store == self._table.store else file
        )

    def new_input(self, location: str) -> InputFile:
        return _File(location, self.locate(location))

    def new_output(self, location: Any) -> Any:
        raise PermissionError("tables are only read")

    delete = new_output


class _File(InputFile):
    def __init__(self, uri: str, file: Location) -> None:
        super().__init__(uri)
        self._file = file

    def __len__(self) -> int:
        return len(self._file.read())

    def exists(self) -> bool:
        return self._file.exists()

    def open(self, seekable: bool = True) -> Any:
        return pa.BufferReader(self._file.read())
