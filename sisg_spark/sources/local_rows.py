"""Reading labelled rows in this process, with no Spark, to score a classifier on them."""

import contextlib
import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from sisg_spark.corpus.chunks import decoded
from sisg_spark.corpus.labels import labelled_rows, whole_texts
from sisg_spark.corpus.reading import Reading
from sisg_spark.errors import UsageError
from sisg_spark.sources.columns import BYTES, IDS, TEXT, Column, text_and_label
from sisg_spark.sources.files import DataFile
from sisg_spark.sources.formats import FORMATS, json_rewrite
from sisg_spark.sources.formats.text import Reader
from sisg_spark.sources.listing import list_input
from sisg_spark.sources.scan import Scan
from sisg_spark.sources.split_task import labelled_batch
from sisg_spark.sources.splits import Split
from sisg_spark.storage.location import Location
from sisg_spark.text.strings import is_list, item_type


def read_labelled(path: Location, reading: Reading) -> Iterator[pa.Array]:
    """Yield the rows of a file, a folder or a glob, in the form of `labelled_rows`."""
    listing = list_input([path], reading, [])
    if listing.tables:
        raise UsageError(f"{path} is a table, which only Spark reads. Save its rows as Parquet.")
    for files in listing.files:
        if files.logged_folders:
            raise UsageError(
                f"{path} has a log of the files that count, which only Spark reads. "
                "Save its rows as Parquet."
            )
        if not FORMATS[files.format].reader:
            for file in files.files:
                yield _of_table(file, files.format, reading)
        elif scan := Scan.of(files, reading):
            if scan.asked_partitions or scan.label_partition:
                raise UsageError(f"{path}: the text and the labels must be columns of the files.")
            for file in files.files:
                for rows in scan.reader(Split.whole(file)).rows(scan.reading.named_columns):
                    yield labelled_batch(rows, scan.reading)


def _of_table(data: DataFile, format: str, reading: Reading) -> pa.Array:
    file = data.location
    table = _read_json(data, reading) if format == "jsonl" else _read_columnar(file, format)
    leaves: dict[Column, pa.Array] = {}
    for name in table.column_names:
        leaves |= _leaves((name,), table[name].combine_chunks())

    chosen, label = text_and_label(list(leaves), reading, file)
    texts = []
    for column in chosen:
        encoding = reading.encoding if column.holds == BYTES else "utf-8"
        text, _ = decoded(whole_texts(_as_text(leaves[column])), encoding, f"the column {column}")
        texts.append(text)
    labels = _as_text(leaves[label]) if label else None
    if labels is not None and format == "jsonl" and not is_list(labels.type):
        labels = pa.array(map(_labels_in, labels.to_pylist()), pa.list_(pa.string()))
    return labelled_rows(texts, labels)


def _read_columnar(file: Location, format: str) -> pa.Table:
    content = pa.BufferReader(file.read())
    try:
        if format == "parquet":
            return pq.ParquetFile(content).read()
        from pyarrow import orc  # which some builds lack

        return orc.ORCFile(content).read()
    except pa.ArrowInvalid:  # whose message may quote a row
        raise UsageError(f"{file} cannot be read as {format}.") from None


def _read_json(file: DataFile, reading: Reading) -> pa.Table:
    """Arrow's reader would rewrite labels that look like dates, and refuse what training reads."""
    json_rewrite.refuse_pandas_layout(file.location, reading.encoding)
    lines = json_rewrite.plain_lines(Reader(Split.whole(file), reading))
    return pa.table(_json_columns(list(map(json.loads, lines))))


def _json_columns(records: list[dict[str, Any]]) -> dict[str, pa.Array]:
    names = dict.fromkeys(name for record in records for name in record)
    return {name: _json_column([record.get(name) for record in records]) for name in names}


def _json_column(values: list[Any]) -> pa.Array:
    """As in Spark, values of several types become texts."""
    kinds = {type(value) for value in values if value is not None}
    if kinds == {dict} and any(values):
        fields = _json_columns([value or {} for value in values])
        return pa.StructArray.from_arrays(list(fields.values()), list(fields))
    if kinds == {list}:
        starts = np.cumsum([0, *(len(value or ()) for value in values)])
        items = [item for value in values for item in value or ()]
        return pa.LargeListArray.from_arrays(starts, _json_column(items))
    if float in kinds and kinds <= {int, float}:
        return pa.array(np.array(values, np.float64))
    if kinds in ({int}, {bool}, set()):
        with contextlib.suppress(OverflowError):
            return pa.array(values)
    texts = [
        value if isinstance(value, str | None) else json.dumps(value, ensure_ascii=False)
        for value in values
    ]
    return pa.array(texts, pa.large_string())


def _labels_in(value: str | None) -> list[str | None]:
    if value and re.match(json_rewrite.ARRAY_OF_STRINGS, value):
        with contextlib.suppress(ValueError):
            return [item if item is None else str(item) for item in json.loads(value)]
    return [value]


def _leaves(path: tuple[str, ...], values: pa.Array) -> dict[Column, pa.Array]:
    """Return the columns that `frames.columns_of` finds in Spark, with their values."""
    leaves: dict[Column, pa.Array] = {}
    if pa.types.is_struct(values.type):
        for field, inner in zip(values.type, values.flatten(), strict=True):
            leaves |= _leaves((*path, field.name), inner)
    elif pa.types.is_struct(item_type(values.type)):
        for column, items in _leaves(path, values.values).items():
            column = column._replace(arrays_above=column.arrays_above + 1)
            leaves[column] = type(values).from_arrays(values.offsets, items)
    else:
        leaves[Column(path, _holds(values.type), is_list(values.type))] = values
    return leaves


def _holds(column_type: pa.DataType) -> str:
    kind = item_type(column_type)
    if pa.types.is_string(kind) or pa.types.is_large_string(kind):
        return TEXT
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind):
        return BYTES
    return IDS if is_list(column_type) and pa.types.is_integer(kind) else str(kind)


def _as_text(column: pa.Array) -> pa.Array:
    """Write values as Spark does in training."""
    if is_list(column.type):
        return type(column).from_arrays(column.offsets, _as_text(column.values))
    if _holds(column.type) == BYTES:
        return column
    if pa.types.is_floating(column.type):
        numbers = column.to_numpy(zero_copy_only=False)
        return pa.array(map(_float_as_text, numbers), pa.large_string())
    return column.cast(pa.large_string())


def _float_as_text(number: np.floating[Any]) -> str | None:
    """Java writes 1.0 and 1.0E7. NaN is no label."""
    if np.isnan(number):
        return None
    if number == 0 or 1e-3 <= abs(number) < 1e7:
        return np.format_float_positional(number, trim="0")
    return np.format_float_scientific(number, trim="0", exp_digits=1).upper().replace("+", "")
