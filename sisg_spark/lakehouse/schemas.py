"""Files whose schemas differ from their dataset's: fields were added, renamed or widened."""

from collections import Counter
from collections.abc import Iterable, Iterator

import pyarrow as pa

from sisg_spark.text.strings import is_list, item_type

FIELD_ID = b"iceberg.field_id"  # marks a field that files know by number, whatever its name was
UNTYPED = pa.string_view()  # of a field with no values yet: a string, unless another file knows
_PHYSICAL_NAME = b"delta.columnMapping.physicalName"


def unified(schemas: Iterable[pa.Schema]) -> Iterator[pa.Field]:
    """Yield every field in a type that holds all its values: a string, if some are strings."""
    versions: dict[str, list[pa.Field]] = {}
    for schema in schemas:
        cases = Counter(name.lower() for name in schema.names)
        for field in schema:
            key = field.name.lower() if cases[field.name.lower()] == 1 else field.name
            versions.setdefault(key, []).append(field)
    for first, *others in versions.values():
        kinds = [field.type for field in (first, *others) if field.type != UNTYPED]
        if strings := [kind for kind in kinds or [pa.string()] if str(kind).endswith("string")]:
            kinds = strings
        try:
            each = [pa.schema({"": kind}) for kind in kinds]
            yield first.with_type(pa.unify_schemas(each, promote_options="permissive")[0].type)
        except pa.ArrowException:
            yield first.with_type(kinds[0])


def pruned(fields: Iterable[pa.Field], paths: list[list[str]]) -> Iterator[pa.Field]:
    """Yield only the fields on these paths. One that was only ever NULL is text."""
    for field in fields:
        if not (rests := [path[1:] for path in paths if path[0] == field.name]):
            continue
        kind = field.type
        if all(rests):
            inner = pa.struct(pruned(item_type(kind), rests))
            kind = pa.list_(inner) if is_list(kind) else inner
        yield field.with_type(pa.string() if kind == pa.null() else kind).with_nullable(True)


def stored_names(wanted: Iterable[pa.Field], stored: Iterable[pa.Field]) -> Iterator[str | None]:
    """Yield the name under which a file has each field."""
    names = {field.name.lower(): field.name for field in stored} | {f.name: f.name for f in stored}
    ids = {(field.metadata or {}).get(b"PARQUET:field_id"): field.name for field in stored}
    for field in wanted:
        notes = field.metadata or {}
        if FIELD_ID in notes and any(ids):
            yield ids.get(notes[FIELD_ID])
        else:
            name = notes.get(_PHYSICAL_NAME, b"").decode() or field.name
            yield names.get(name) or names.get(name.lower())


def conformed(rows: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """Give a file's rows these fields. As in Spark, one that the file lacks is NULL."""
    columns = _fields(
        dict(zip(rows.schema.names, rows.columns, strict=True)), rows.schema, schema, len(rows)
    )
    return pa.record_batch(columns, schema.names)


def _fields(
    columns: dict[str, pa.Array], stored: Iterable[pa.Field], wanted: pa.Schema, size: int
) -> list[pa.Array]:
    return [
        _cast(columns[name], field.type) if name else pa.nulls(size, field.type)
        for name, field in zip(stored_names(wanted, stored), wanted, strict=True)
    ]


def _cast(column: pa.Array, kind: pa.DataType) -> pa.Array:
    if pa.types.is_struct(kind) and pa.types.is_struct(column.type):
        own = {field.name: part for field, part in zip(column.type, column.flatten(), strict=True)}
        parts = _fields(own, column.type, kind, len(column))
        return pa.StructArray.from_arrays(parts, [f.name for f in kind], mask=column.is_null())
    if is_list(kind) and is_list(column.type):
        items = _cast(column.values, kind.value_type)
        return type(column).from_arrays(column.offsets, items, mask=column.is_null())
    return column.cast(kind)
