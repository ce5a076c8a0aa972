"""Rows of files on their way to Spark, for a --where that only Spark can evaluate."""

import re
from collections.abc import Iterator

import pyarrow as pa

from sisg_spark.errors import UsageError
from sisg_spark.settings import Settings
from sisg_spark.sources.columns import column_at, is_list
from sisg_spark.sources.formats import chosen_rows, partition_values, reader_for
from sisg_spark.sources.splits import Split

TEXT, TOKENS, INVALID, FILE = "__text", "__tokens", "__invalid_bytes", "__file"
CARRIED = pa.schema(
    {TEXT: pa.binary(), TOKENS: pa.list_(pa.binary()), INVALID: pa.int64(), FILE: pa.string()}
)


def filter_columns(settings: Settings, splits: list[Split]) -> tuple[pa.Schema, list[str]]:
    """Return the columns that the filter may name, from the first file with any; and all names."""
    for split in splits:
        own = reader_for(split, settings).schema()
        if own.names:
            break
    partitions = [n for n in partition_values(split.file.location) if n not in own.names]
    fields = [*own, *(pa.field(name, pa.string()) for name in partitions)]
    where = str(settings.where)
    named = [f for f in fields if re.search(rf"(?<!\w){re.escape(f.name)}(?!\w)", where, re.I)]
    return pa.schema((f.name, _for_spark(f.type)) for f in named), [f.name for f in fields]


def rows_to_filter(
    settings: Settings, columns: pa.Schema, splits: list[Split]
) -> Iterator[pa.RecordBatch]:
    """Yield `columns` and CARRIED: a row for each text, and one for a file's invalid bytes."""
    schema = pa.schema([*columns, *CARRIED])

    def batch(size: int, arrays: dict[str, pa.Array]) -> pa.RecordBatch:
        typed = [arrays.get(f.name, pa.nulls(size)).cast(f.type) for f in schema]
        return pa.record_batch(typed, schema=schema)

    for split in splits:
        reader, partitions = reader_for(split, settings), partition_values(split.file.location)
        for rows, paths in chosen_rows(reader, columns):
            given = {name: pa.repeat(value, len(rows)) for name, value in partitions.items()}
            given |= dict(zip(rows.schema.names, rows.columns, strict=True))
            if missing := [name for name in columns.names if name not in given]:
                raise UsageError(f"{reader.file} has no column {missing[0]}, which --where names.")
            for text in (column_at(rows, path) for path in paths):
                try:
                    yield batch(len(rows), given | {TOKENS if is_list(text.type) else TEXT: text})
                except pa.ArrowException as error:
                    raise UsageError(
                        f"{reader.file} has other types than the first file for --where: {error}"
                    ) from None
        if reader.invalid_bytes:
            count, file = pa.array([reader.invalid_bytes]), pa.array([str(reader.file)])
            yield batch(1, {INVALID: count, FILE: file})


def _for_spark(kind: pa.DataType) -> pa.DataType:
    """Return the nearest type that every Spark takes from Arrow."""
    if pa.types.is_dictionary(kind):
        return _for_spark(kind.value_type)
    if is_list(kind):
        return pa.list_(_for_spark(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct([(field.name, _for_spark(field.type)) for field in kind])
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", "UTC")
    if pa.types.is_unsigned_integer(kind):
        return pa.int64()
    is_text = str(kind).endswith(("string", "string_view", "binary", "null"))
    return pa.string() if is_text else kind
