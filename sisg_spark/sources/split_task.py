"""The task that reads splits of files straight into chunks, when Spark has no filter to apply."""

from collections.abc import Iterable, Iterator

import pyarrow as pa

from sisg_spark.corpus.chunks import read_columns
from sisg_spark.corpus.input_stats import InputStats
from sisg_spark.corpus.labels import labelled_rows
from sisg_spark.corpus.reading import Reading
from sisg_spark.sources.scan import Scan
from sisg_spark.sources.splits import Split
from sisg_spark.storage.location import Location
from sisg_spark.text.strings import as_bytes


def read_splits(folder: Location, scan: Scan, splits: Iterable[Split]) -> InputStats:
    stats = InputStats()

    def texts() -> Iterator[pa.Array]:
        for split in splits:
            reader = scan.reader(split)
            for rows in reader.rows(scan.reading.named_columns):
                stats.rows += len(rows)
                if scan.reading.is_labelled:
                    yield labelled_batch(rows, scan.reading)
                else:
                    yield from map(as_bytes, rows.columns)
            stats.note_invalid(reader.invalid_bytes, reader.file)

    stats.add(read_columns(folder, scan.reading, texts()))
    return stats


def labelled_batch(rows: pa.RecordBatch, reading: Reading) -> pa.Array:
    """Return what a reader gave for `named_columns` in the form of `labelled_rows`."""
    labels = None if reading.label is None else rows[reading.label]
    return labelled_rows([rows[name] for name in reading.column], labels)
