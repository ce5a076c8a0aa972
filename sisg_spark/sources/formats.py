"""Choosing a file's reader, and the rows and columns that a run asks of it."""

import re
import zlib
from collections.abc import Iterator
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from sisg_spark.settings import Settings
from sisg_spark.sources.columnar import OrcReader, ParquetReader
from sisg_spark.sources.columns import choose_columns, column_at
from sisg_spark.sources.delimited import DelimitedReader
from sisg_spark.sources.json_lines import JsonLinesReader
from sisg_spark.sources.plain import PlainReader
from sisg_spark.sources.reader import Reader
from sisg_spark.sources.splits import Split
from sisg_spark.sources.wikipedia import WikipediaReader
from sisg_spark.storage.compressed import open_plain
from sisg_spark.storage.location import Location

READERS: dict[str, type[Reader]] = {
    "text": PlainReader,
    "csv": DelimitedReader,
    "tsv": DelimitedReader,
    "jsonl": JsonLinesReader,
    "json": JsonLinesReader,
    "parquet": ParquetReader,
    "orc": OrcReader,
    "wikipedia": WikipediaReader,
}
_EXTENSIONS = {"txt": "text", "ndjson": "jsonl", "pq": "parquet", "xml": "wikipedia"}
_EXTENSION = re.compile(r"\.([a-z]+)(?:-p\d+p\d+)?(?:\.(?:gz|gzip|bz2|zst|zstd|xz))?$")
_SIGNATURES = {
    "parquet": re.compile(rb"PAR1[\x15\x19]"),
    "orc": re.compile(rb"ORC[^\t\n\r -~]|ORC\n[\x00-\x1f]|ORC.\0\0", re.DOTALL),
    "jsonl": re.compile(rb'(\xef\xbb\xbf)?\s*\{ *"[^"\n]+" *:'),
    "wikipedia": re.compile(rb"(<\?xml[^>]*>\s*)?<mediawiki "),
}


def reader_for(split: Split, settings: Settings) -> Reader:
    return READERS[settings.format or _format_of(split.file.location)](split, settings)


def text_columns(reader: Reader) -> Iterator[pa.Array]:
    """Yield the chosen text of the sampled rows, as `column_at` gives it."""
    for rows, paths in chosen_rows(reader, pa.schema([])):
        yield from (column_at(rows, path) for path in paths)


def chosen_rows(
    reader: Reader, also: pa.Schema
) -> Iterator[tuple[pa.RecordBatch, list[list[str]]]]:
    """Yield the sampled rows, with their text and those of `also` that the file has.

    With each batch come the paths to its text.
    """
    schema, settings = reader.schema(), reader.settings
    if not schema.names:
        return
    # --column names a table's columns. Text files beside such tables have just their lines.
    asked = () if isinstance(reader, PlainReader) else settings.column or reader.default_columns
    paths = choose_columns(schema, asked, reader.file)
    texts = {path[0] for path in paths}
    fields = [f for f in schema if f.name in texts]
    fields += [f for f in also if f.name in schema.names and f.name not in texts]
    for rows in reader.rows(pa.schema(fields)):
        is_sampled = settings.sample < 1 and len(rows)
        yield _sampled(rows, paths[0], reader) if is_sampled else rows, paths


def partition_values(file: Location) -> dict[str, str]:
    """Return the columns that folders such as day=2024-05-01 stand for."""
    pairs = (folder.partition("=") for folder in file.parent.path.split("/") if "=" in folder)
    return {unquote(name): unquote(value) for name, _, value in pairs}


def _sampled(rows: pa.RecordBatch, path: list[str], reader: Reader) -> pa.RecordBatch:
    """Draw a number for each row, the same in every run. So a small sample lies within a larger."""
    text = column_at(rows, path).buffers()[-1] or b""
    seed = [reader.settings.seed, zlib.crc32(reader.file.name.encode()), zlib.crc32(text)]
    plain = [c.cast(pa.large_string()) if c.type == pa.string_view() else c for c in rows.columns]
    rows = pa.record_batch(plain, rows.schema.names)  # Arrow cannot filter string views
    return rows.filter(np.random.default_rng(seed).random(len(rows)) < reader.settings.sample)


def _format_of(file: Location) -> str:
    extension = found[1] if (found := _EXTENSION.search(file.name.lower())) else ""
    if (name := _EXTENSIONS.get(extension, extension)) in READERS:
        return name
    with open_plain(file) as (_, head):
        return next((name for name, magic in _SIGNATURES.items() if magic.match(head)), "text")
