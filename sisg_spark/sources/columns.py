"""Which columns of a table hold the text."""

from collections.abc import Iterator, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.errors import UsageError
from sisg_spark.settings import suggestion


def choose_columns(schema: pa.Schema, asked: Sequence[str], source: object) -> list[list[str]]:
    """Return the path to each column that was asked for, or to the only one of text.

    As in Spark, a name's case does not matter, and a dot reaches into a struct.
    """
    columns = list(_leaves(list(schema), []))
    names = [".".join(path) for path, _ in columns]
    listing = f"Its columns are {', '.join(names[:50]) or 'none'}."
    if not asked:
        texts = [path for path, kind in columns if holds_text(kind) and not _is_bytes(kind)]
        if len(texts) == 1:
            return texts
        problem = f"several columns of text ({', '.join(map('.'.join, texts))})"
        raise UsageError(
            f"{source} has {problem if texts else 'no column of text'}. "
            f"Name one or more with --column. {listing}"
        )
    chosen = []
    for name in dict.fromkeys(asked):
        found = [at for at, other in enumerate(names) if other == name]
        found = found or [at for at, other in enumerate(names) if other.lower() == name.lower()]
        if len(found) != 1:
            problem = "several columns named" if found else "no column"
            raise UsageError(f"{source} has {problem} {name!r}.{suggestion(name, names)} {listing}")
        chosen.append(columns[found[0]][0])
        if not holds_text(kind := columns[found[0]][1]) and not pa.types.is_null(kind):
            held = getattr(kind, "type_name", kind)  # a type of Spark's own has a name
            raise UsageError(f"{source}: the column {name} holds {held}, not text or tokens.")
    return chosen


def holds_text(kind: pa.DataType) -> bool:
    """Whether a type is a string, or a list of them."""
    kind = kind.value_type if is_list(kind) else kind
    kind = kind.value_type if pa.types.is_dictionary(kind) else kind
    return str(kind) in ("string", "large_string", "string_view") or _is_bytes(kind)


def is_list(kind: pa.DataType) -> bool:
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind))


def column_at(rows: pa.RecordBatch, path: list[str]) -> pa.Array:
    """Return text as bytes, which may be invalid, or tokens as lists of them."""
    column = rows[path[0]]
    for name in path[1:]:
        column = pc.struct_field(column, [column.type.get_field_index(name)])
    return as_bytes(column)


def as_bytes(column: pa.Array) -> pa.Array:
    kind = pa.large_binary()
    return column.cast(pa.large_list(kind) if is_list(column.type) else kind)


def _is_bytes(kind: pa.DataType) -> bool:
    return bool(pa.types.is_binary(kind) or pa.types.is_large_binary(kind))


def _leaves(fields: list[pa.Field], path: list[str]) -> Iterator[tuple[list[str], pa.DataType]]:
    for field in fields:
        if pa.types.is_struct(field.type):
            yield from _leaves(list(field.type), [*path, field.name])
        else:
            yield [*path, field.name], field.type
