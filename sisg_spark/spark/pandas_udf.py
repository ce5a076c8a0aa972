"""Arrow functions on Spark before 4.1, whose vectorised functions only know pandas."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import functions as F


def pandas_udf(function: Callable[..., pa.Array], result: str) -> Any:
    guard = _InvalidTextGuard()

    def on_pandas(*columns: pd.Series) -> pd.Series:
        assert guard  # brings it along to the executors
        return _Finished(pd.arrays.ArrowExtensionArray(function(*map(_to_arrow, columns))))

    return F.pandas_udf(on_pandas, result)  # type: ignore[attr-defined]


def _to_arrow(column: pd.Series) -> pa.Array:
    array = pa.array(column)
    is_float = pa.types.is_floating(array.type)  # as pandas makes integers that have a NULL
    return array.cast(pa.int64()) if is_float and (column.dropna() % 1 == 0).all() else array


class _Finished(pd.Series):  # type: ignore[misc]
    """A result that is Arrow already. Spark would `apply` a Python call to each of its floats."""

    def apply(self, *_: Any, **__: Any) -> "_Finished":
        return self


class _InvalidTextGuard:
    """Spark turns a column into pandas before the function runs, and fails on invalid UTF-8.

    Unpickled on an executor, this gives that step a second try, with such bytes replaced.
    """

    def __reduce__(self) -> tuple[Callable[[], bool], tuple[()]]:
        return _guard_conversion, ()


def _guard_conversion() -> bool:
    from pyspark.sql.pandas import serializers

    serializer: Any = serializers.ArrowStreamPandasSerializer  # type: ignore[attr-defined]
    convert = serializer.arrow_to_pandas

    def guarded(self: Any, column: pa.Array, *arguments: Any, **options: Any) -> Any:
        try:
            return convert(self, column, *arguments, **options)
        except pa.ArrowException:
            return convert(self, _repaired(column), *arguments, **options)

    if convert.__name__ != guarded.__name__:
        serializer.arrow_to_pandas = guarded
    return True


def _repaired(column: pa.Array) -> pa.Array:
    def decoded(value: Any) -> Any:
        if isinstance(value, list):
            return [decoded(item) for item in value]
        return value and value.decode(errors="replace")

    raw = pa.list_(pa.binary()) if pa.types.is_list(column.type) else pa.binary()
    return pa.array([decoded(value) for value in column.cast(raw).to_pylist()], column.type)
