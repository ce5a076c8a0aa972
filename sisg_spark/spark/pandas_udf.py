"""Arrow functions on Spark before 4.1, whose vectorised functions only know pandas."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import pyarrow as pa
from pyspark.sql import functions as F


def pandas_udf(function: Callable[..., pa.Array], result: str) -> Any:
    def on_pandas(*columns: pd.Series) -> pd.Series:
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
