"""Spark's schema for columns that Arrow describes."""

from collections.abc import Callable, Iterable

import pyarrow as pa
from pyspark.sql.pandas.types import from_arrow_type
from pyspark.sql.types import ArrayType, DataType, StructType

from sisg_spark.text.strings import is_list

_SIGNED = {  # as Spark reads them from Parquet
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20, 0),
}

TypeTest = Callable[[pa.DataType], bool]


def spark_schema(fields: Iterable[pa.Field], is_readable: TypeTest = lambda _: True) -> StructType:
    """A leaf whose type Spark cannot take is left out, so naming it is an error."""
    schema = StructType()
    for field in fields:
        spark_type = _spark_type(field.type, is_readable)
        if spark_type is not None:
            schema.add(field.name, spark_type)
    return schema


def _spark_type(arrow_type: pa.DataType, is_readable: TypeTest) -> DataType | None:
    if is_list(arrow_type):
        item_type = _spark_type(arrow_type.value_type, is_readable)
        return None if item_type is None else ArrayType(item_type)
    if pa.types.is_struct(arrow_type):
        return spark_schema(arrow_type, is_readable) or None
    if not is_readable(arrow_type):
        return None
    try:
        return from_arrow_type(_SIGNED.get(arrow_type, arrow_type), prefer_timestamp_ntz=True)
    except TypeError:
        return None
