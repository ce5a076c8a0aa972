"""Which columns hold the text, and where a file keeps them."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.errors import UsageError
from sisg_spark.settings import suggestion
from sisg_spark.text.strings import as_bytes, is_list, item_type


class Column(NamedTuple):
    """A leaf of a schema. As in Spark, a dot reaches into a struct, or an array of them."""

    path: list[str]
    type: pa.DataType

    def __str__(self) -> str:
        return ".".join(self.path)

    def holds(self, *kinds: str) -> bool:
        return str(item_type(self.type)).removeprefix("large_").removesuffix("_view") in kinds

    def of(self, rows: pa.RecordBatch) -> pa.Array:
        """Return texts as bytes, which may be invalid, or tokens as lists of them."""
        column = rows[self.path[0]]
        for name in self.path[1:]:
            column = column.flatten() if is_list(column.type) else column
            column = pc.struct_field(column, [column.type.get_field_index(name)])
        return as_bytes(column)


def leaves(fields: Iterable[pa.Field], path: Sequence[str] = ()) -> Iterator[Column]:
    for field in fields:
        if pa.types.is_struct(item_type(field.type)):
            yield from leaves(item_type(field.type), [*path, field.name])
        else:
            yield Column([*path, field.name], field.type)


def choose_columns(schema: pa.Schema, asked: Sequence[str], source: object) -> list[Column]:
    """Return each column that was asked for, in any letter case, or else the only one of text."""
    columns = list(leaves(schema))
    texts, chosen = [column for column in columns if column.holds("string")], {}
    listing = f"Its columns are {_listed(columns) or 'none'}."
    if not asked and len(texts) != 1:
        problem = f"several columns of text ({_listed(texts)})" if texts else "no column of text"
        raise UsageError(f"{source} has {problem}. Name one or more with --column. {listing}")
    for name in asked or map(str, texts):
        found = [column for column in columns if name in (str(column), f"`{column}`")]
        found = found or [column for column in columns if str(column).lower() == name.lower()]
        if len(found) != 1:
            problem, names = "several columns named" if found else "no column", map(str, columns)
            raise UsageError(f"{source} has {problem} {name!r}.{suggestion(name, names)} {listing}")
        if not (column := found[0]).holds("string", "binary", "null"):
            held = getattr(column.type, "type_name", column.type)  # Spark's own types have one
            raise UsageError(f"{source}: the column {name} holds {held}, not text or tokens.")
        chosen[str(column)] = column
    return list(chosen.values())


def _listed(columns: list[Column]) -> str:
    return ", ".join(f"{column!s:.40}" for column in columns[:20])
