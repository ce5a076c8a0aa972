"""The columns that a user names, checked and turned into bytes."""

from collections.abc import Sequence

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import (
    AtomicType,
    BinaryType,
    DataType,
    DecimalType,
    DoubleType,
    FloatType,
    NullType,
    StringType,
)

from sisg_spark.errors import UsageError

ColumnOrName = Column | str
Columns = ColumnOrName | Sequence[ColumnOrName]
Key = ColumnOrName | tuple[ColumnOrName, ColumnOrName]  # A pair has a left and a right column.

_MAX_COLUMNS = 64  # They share the n-grams' buckets.
_LARGEST_EXACT_DOUBLE = 2**53


def values_of(rows: DataFrame, columns: Columns) -> list[Column]:
    """A lone column must hold text. In a list, numbers and dates are compared as text."""
    if not isinstance(columns, list | tuple):
        return [text_of(rows, columns)]
    if not 1 <= len(columns) <= _MAX_COLUMNS:
        raise UsageError(f"Give from 1 to {_MAX_COLUMNS} columns to compare, not {len(columns)}.")
    return [_as_bytes(rows, as_column(column), "A column to compare") for column in columns]


def text_of(rows: DataFrame, text: object) -> Column:
    """Spark does not check that its strings are UTF-8, so a text goes to Arrow as bytes."""
    column = as_column(text)
    kind = _type_of(rows, column)
    if not isinstance(kind, StringType | BinaryType | NullType):
        raise UsageError(f"The text must be a string column, not {kind.simpleString()}.")
    return column.cast("binary")


def keys_of(rows: DataFrame, within: Columns | None) -> list[Column]:
    if within is None:
        return []
    keys = within if isinstance(within, list | tuple) else [within]
    return [_as_bytes(rows, as_column(key), "A column of `within`") for key in keys]


def sides_of(within: Key | list[Key] | None) -> tuple[list[ColumnOrName], list[ColumnOrName]]:
    """Return the key's columns on the left side, and those on the right."""
    if within is None:
        return [], []
    keys = within if isinstance(within, list) else [within]
    pairs = [key if isinstance(key, tuple) else (key, key) for key in keys]
    if any(len(pair) != 2 for pair in pairs):
        raise UsageError(
            "A tuple in `within` must have a left and a right column. For a key of several "
            "columns, give a list."
        )
    return [left for left, _ in pairs], [right for _, right in pairs]


def as_column(column: object) -> Column:
    if isinstance(column, str):
        return F.col(column)
    # On Spark Connect 3.5, a column is not an instance of Column.
    if not hasattr(type(column), "isNull"):
        raise UsageError(f"Expected a column or its name, not {column!r}.")
    return column  # type: ignore[return-value]


def _as_bytes(rows: DataFrame, column: Column, role: str) -> Column:
    kind = _type_of(rows, column)
    if not isinstance(kind, AtomicType | NullType):
        raise UsageError(f"{role} must hold strings, numbers or dates, not {kind.simpleString()}.")
    if isinstance(kind, FloatType | DoubleType):
        return _float_as_text(column).cast("binary")
    if isinstance(kind, DecimalType) and kind.scale > 0:  # 1.00 is the 1 of any other type
        return F.regexp_replace(column.cast("string"), r"(\.\d*?[1-9])0+$|\.0+$", "$1").cast(
            "binary"
        )
    return column.cast("string").cast("binary")


def _float_as_text(column: Column) -> Column:
    """pandas holds whole numbers as floats if one is missing, and holds that one as NaN."""
    is_whole = (F.abs(column) < _LARGEST_EXACT_DOUBLE) & (F.rint(column) == column)
    whole = F.when(is_whole, column.cast("long").cast("string"))
    return whole.when(~F.isnan(column), column.cast("string"))


def _type_of(rows: DataFrame, column: Column) -> DataType:
    return rows.select(column).schema[0].dataType
