"""Reading labelled rows in this process, with no Spark, to score a classifier on them."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json
import pyarrow.parquet as pq

from sisg_spark.corpus.labels import labelled_rows
from sisg_spark.corpus.reading import Reading
from sisg_spark.errors import UsageError
from sisg_spark.sources.columns import BYTES, IDS, TEXT, Column, choose_columns, choose_label
from sisg_spark.sources.formats import FORMATS
from sisg_spark.sources.listing import list_input
from sisg_spark.sources.scan import Scan
from sisg_spark.sources.split_task import labelled_batch
from sisg_spark.sources.splits import Split
from sisg_spark.storage.decoding import open_text, to_utf8
from sisg_spark.storage.location import Location
from sisg_spark.text.strings import is_list, item_type


def read_labelled(path: Location, reading: Reading) -> Iterator[pa.Array]:
    """Yield the rows of a file, a folder or a glob, in the form of `labelled_rows`."""
    listing = list_input([path], reading, [])
    if listing.tables:
        raise UsageError(f"{path} is a table, which only Spark reads. Save its rows as Parquet.")
    for files in listing.files:
        if not FORMATS[files.format].reader:
            for file in files.files:
                yield _of_table(file.location, files.format, reading)
        elif scan := Scan.of(files, reading):
            if scan.asked_partitions or scan.label_partition:
                raise UsageError(f"{path}: the text and the labels must be columns of the files.")
            for file in files.files:
                for rows in scan.reader(Split.whole(file)).rows(scan.reading.named_columns):
                    yield labelled_batch(rows, scan.reading)


def _of_table(file: Location, format: str, reading: Reading) -> pa.Array:
    try:
        table = _read_table(file, format, reading.encoding)
    except pa.ArrowInvalid:  # whose message may quote a row
        raise UsageError(f"{file} cannot be read as {format}.") from None
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()

    columns = [_described(field) for field in table.schema]
    label = None if reading.label is None else str(choose_label(columns, reading.label, file))
    chosen = choose_columns(columns, reading.column, file, [label] if label else [])
    texts = [_as_text(table[str(column)].combine_chunks()) for column in chosen]
    return labelled_rows(texts, _as_text(table[label].combine_chunks()) if label else None)


def _read_table(file: Location, format: str, encoding: str) -> pa.Table:
    if format == "jsonl":
        with open_text(file, encoding) as (stream, found):
            text, _ = to_utf8(stream.read(), found)
        options = pyarrow.json.ReadOptions(block_size=max(min(len(text), 1 << 30), 1))
        return pyarrow.json.read_json(pa.BufferReader(text), options)
    content = pa.BufferReader(file.read())
    if format == "parquet":
        return pq.ParquetFile(content).read()
    from pyarrow import orc  # which some builds lack

    return orc.ORCFile(content).read()


def _described(field: pa.Field) -> Column:
    kind, is_array = item_type(field.type), is_list(field.type)
    holds = str(kind)
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        holds = TEXT
    elif pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        holds = BYTES
    elif is_array and pa.types.is_integer(kind):
        holds = IDS
    return Column((field.name,), holds, is_array)


def _as_text(column: pa.Array) -> pa.Array:
    """Write values as Spark does in training: a whole float keeps its .0, and NaN is NULL."""
    if is_list(column.type):
        return type(column).from_arrays(column.offsets, _as_text(column.values))
    if _described(pa.field("", column.type)).holds == BYTES:
        return column
    texts = column.cast(pa.large_string())
    if not pa.types.is_floating(column.type):
        return texts
    return pc.if_else(
        pc.is_nan(column), None, pc.replace_substring_regex(texts, r"^-?\d+$", r"\0.0")
    )
