"""A dataset's schema and text columns, settled once by the driver and followed by every task."""

from dataclasses import dataclass, replace
from itertools import islice

import pyarrow as pa

from sisg_spark.errors import UsageError
from sisg_spark.lakehouse.dataset import Dataset
from sisg_spark.lakehouse.schemas import unified
from sisg_spark.settings import Settings
from sisg_spark.sources.columnar import OrcReader, ParquetReader
from sisg_spark.sources.columns import Column, choose_columns, leaves
from sisg_spark.sources.delimited import DelimitedReader
from sisg_spark.sources.json_lines import JsonLinesReader
from sisg_spark.sources.reader import Reader
from sisg_spark.sources.splits import Split
from sisg_spark.sources.wikipedia import WikipediaReader

_READERS = {"text": Reader, "csv": DelimitedReader, "jsonl": JsonLinesReader, "orc": OrcReader}
_READERS |= {"wikipedia": WikipediaReader}  # all else is Parquet
_SAMPLE_FILES = 8


@dataclass(frozen=True)
class Scan:
    format: str
    settings: Settings
    schema: pa.Schema
    columns: list[Column]
    is_guessed: bool  # whether the column is just the only one of text in a sample of the files

    @staticmethod
    def of(dataset: Dataset, settings: Settings, also: list[str]) -> "Scan | None":
        """`also` names the columns that a filter needs. None means that there are no rows."""
        kind, files = dataset.format, [] if dataset.schema else dataset.files
        asked = {"text": (), "wikipedia": settings.column or ("text",)}.get(kind, settings.column)
        named = replace(settings, column=(*asked, *(also if kind == "jsonl" else [])))
        step = len(files) // _SAMPLE_FILES + 1
        spread = (Split(file, 0, 1 << 40) for start in range(step) for file in files[start::step])
        readers = (_READERS.get(kind, ParquetReader)(split, named) for split in spread)
        sample = dict(islice(((r, own) for r in readers if (own := r.schema())), _SAMPLE_FILES))
        if not (first := next(iter(sample), None)) and not dataset.schema:
            return None
        fields = unified(sample.values() or [dataset.schema])
        texts = {name.lower() for name in asked if kind == "csv"}  # any cell can be read as text
        fields = (f.with_type(pa.string()) if f.name.lower() in texts else f for f in fields)
        schema = pa.schema(field for field in fields if field.name not in dataset.inner_partitions)
        columns = choose_columns(schema, asked, first.file if first else dataset.path)
        if isinstance(first, DelimitedReader):  # asking for _c0 says that there is no header
            header, names = first.layout.has_header or settings.header, tuple(map(str, columns))
            settings = replace(settings, header=header, column=names)
        return Scan(kind, settings, schema, columns, not asked and len(files) > len(sample))

    def reader(self, split: Split) -> Reader:
        reader = _READERS.get(self.format, ParquetReader)(split, self.settings)
        own = leaves(reader.schema() if self.is_guessed and not split.first else [])
        if others := {str(each) for each in own if each.holds("string")} - {str(*self.columns[:1])}:
            raise UsageError(
                f"{reader.file} has text in {min(others)!r}, but other files have it in "
                f"{self.columns[0]}. Name one or more with --column."
            )
        return reader
