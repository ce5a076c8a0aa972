"""The rows of our own readers as a DataFrame, so that Spark can filter them."""

import json
from collections.abc import Iterator
from functools import partial

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import StringType, StructField, StructType

from sisg_spark.corpus.input_stats import InputStats
from sisg_spark.sources.frames import quoted
from sisg_spark.sources.partitions import FILE
from sisg_spark.sources.scan import Scan
from sisg_spark.sources.splits import Split
from sisg_spark.spark.cluster import Cluster
from sisg_spark.storage.location import Location, unique

# The types that Spark's inferSchema tries on a CSV, in its order. A cast accepts more than
# inferSchema does, such as "yes" for a boolean, so a cell must also match the type's pattern.
_CSV_TYPES = {
    "int": r"^[-+]?\d+$",
    "bigint": r"^[-+]?\d+$",
    "decimal(38, 0)": r"^[-+]?\d+$",
    "double": "",
    "date": r"^\d{4}-\d\d?-\d\d?$",
    "timestamp": "",
    "boolean": "(?i)^(true|false)$",
}
_WRITTEN_LABEL = "__label_as_written"


class ScanFrame:
    """`strings` has the files' own columns as strings, and each row's file in the column `FILE`."""

    def __init__(
        self, cluster: Cluster, scan: Scan, tasks: list[list[Split]], folder: Location
    ) -> None:
        self._scan = scan
        self._folder = folder
        self._scan_id = unique()
        schema = StructType([StructField(name, StringType()) for name in (*scan.names, FILE)])
        task = partial(_read_rows, scan, folder, self._scan_id)
        self.strings = cluster.frame(task, list(enumerate(tasks)), schema)

    def with_inferred_types(self) -> DataFrame:
        """Give a CSV's columns the types that Spark would infer. This reads every row."""
        names = [name for name in self._scan.names if name not in self._scan.reading.column]
        columns = {name: F.col(quoted(name)) for name in self.strings.columns}
        if self.written_label:
            columns[_WRITTEN_LABEL] = columns[str(self._scan.reading.label)].alias(_WRITTEN_LABEL)
        if self._scan.reader_type.FIXED_COLUMNS or not names:
            return self.strings.select(*columns.values())
        [fits_by_column] = self.strings.agg(*map(_fits_of_column, names)).collect()
        for name, fits in zip(names, fits_by_column, strict=True):
            if True in fits:
                first_fitting_type = list(_CSV_TYPES)[fits.index(True)]
                columns[name] = columns[name].cast(first_fitting_type).alias(name)
        return self.strings.select(*columns.values())

    @property
    def written_label(self) -> str | None:
        """The copy that `with_inferred_types` makes of the labels, so that 007 stays 007."""
        return _WRITTEN_LABEL if self._scan.reading.label in self._scan.names else None

    def invalid_bytes(self) -> InputStats:
        """Return the count of the bytes that the readers replaced, once the rows have been read.

        The counts travel as files, because the filter could drop any row that carried them.
        """
        stats = InputStats()
        for entry in self._folder.entries():
            if entry.name.startswith("invalid-") and entry.name.endswith(self._scan_id):
                count, file = json.loads((self._folder / entry.name).read())
                stats.note_invalid(count, file)
        return stats


def _fits_of_column(name: str) -> Column:
    """Return, for each of `_CSV_TYPES`, whether all the column's cells are of that type."""
    cell = F.col(quoted(name))
    fits = []
    for type_name, pattern in _CSV_TYPES.items():
        can_be_cast = F.expr(f"try_cast({quoted(name)} AS {type_name})").isNotNull()
        # An empty cell gives NULL, which bool_and ignores.
        cell_fits = F.when(cell.isNotNull(), cell.rlike(pattern) & can_be_cast)
        fits.append(F.bool_and(cell_fits))
    return F.array(*fits)


def _read_rows(
    scan: Scan, folder: Location, scan_id: str, task: tuple[int, list[Split]]
) -> Iterator[pa.RecordBatch]:
    number, splits = task
    stats = InputStats()
    for split in splits:
        reader = scan.reader(split)
        for rows in reader.rows(scan.names):
            yield rows.append_column(FILE, pa.repeat(reader.file.path, len(rows)))
        stats.note_invalid(reader.invalid_bytes, reader.file)
    if stats.invalid_bytes:
        # Every run of this task writes to the same name, so nothing is counted twice.
        note = json.dumps([stats.invalid_bytes, stats.invalid_in[0]])
        (folder / f"invalid-{number}-{scan_id}").write(note.encode())
