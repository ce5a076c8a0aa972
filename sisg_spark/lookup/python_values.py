"""Python's values as the Arrow columns that SQL would pass, so that both take one route.

No message here quotes a value that could be the user's private text.
"""

import os
from collections.abc import Iterable, Sequence
from decimal import Decimal
from numbers import Integral, Real
from types import NoneType
from typing import Any, TypeAlias

import numpy as np
import pyarrow as pa

from sisg_spark.errors import UsageError
from sisg_spark.storage.location import Location
from sisg_spark.text.ids import restored_integers
from sisg_spark.vectors.arguments import list_column

Word: TypeAlias = str | bytes | int | np.integer[Any] | None  # A number is read as its digits.
Text: TypeAlias = Word | Iterable[Word]  # a string, or its tokens

_TEXT_TYPES = (str, bytes, bytearray)


def as_column(values: Any, function: str) -> pa.Array:
    """Convert many words, texts, lists of tokens or vectors. None and NaN become NULL."""
    if isinstance(values, pa.ChunkedArray):
        values = values.combine_chunks()
    if isinstance(values, pa.Array):
        return values

    rows = _as_rows(values, function)
    if _types_in(rows) <= {str, int, NoneType}:  # This common case skips the slow checks below.
        return _text_column(rows, function)

    lists = [_as_list(row) for row in rows]
    scalars = [row for row, items in zip(rows, lists, strict=True) if items is None]
    if len(scalars) == len(rows):
        return _text_column(rows, function)

    # Beside lists, the only other rows that make sense are missing ones.
    if _text_column(scalars, function).null_count < len(scalars):
        raise UsageError(f"{function} takes texts or lists of tokens, but not some of each.")
    return _column_of_lists(lists, function)


def few_as_bytes(values: Any, *, most: int, most_bytes: int) -> list[bytes] | None:
    """Return a short list of strings or ids as `as_column` reads them, and None for all else."""
    if type(values) not in (list, tuple) or not 0 < len(values) <= most:
        return None
    texts = []
    for value in values:
        if type(value) is int:
            value = str(value)
        if not isinstance(value, str):
            return None
        text = value.encode("utf-8", "surrogatepass")
        most_bytes -= len(text)
        if most_bytes < 0:
            return None
        texts.append(text)
    return texts


def check_count(count: Any, name: str) -> int:
    if isinstance(count, bool) or not isinstance(count, Integral):
        raise UsageError(f"{name} must be a whole number, not {_describe(count)}.")
    if int(count) < 0:
        raise UsageError(f"{name} must be 0 or more, not {count}.")
    return int(count)


def check_model_name(path: Any, version: Any) -> None:
    """Check the arguments with which `load` and `register` find a model."""
    if isinstance(path, os.PathLike):
        path = path.__fspath__()
    if not isinstance(path, str | Location):
        raise UsageError(f"The path must be a string or a Path, not {_describe(path)}.")
    if "\0" in str(path):
        raise UsageError("The path holds a NUL character.")
    if not isinstance(version, str | None):
        raise UsageError(f"The version must be a string, not {_describe(version)}.")


def _as_rows(values: Any, function: str) -> list[Any]:
    refusal = f"{function} takes a list, not {_describe(values)}."
    if isinstance(values, _TEXT_TYPES) or not isinstance(values, Iterable):
        raise UsageError(f"{refusal} Put a single word or text in brackets.")
    if hasattr(type(values), "columns"):  # A table would yield its columns, or their names.
        raise UsageError(f"{refusal} Pass one of its columns.")
    try:
        rows = iter(values)
    except TypeError:  # A Spark column and an array with no dimension only seem iterable.
        raise UsageError(refusal) from None
    return list(rows)


def _as_list(row: Any) -> list[Any] | None:
    """Return the items of a list or an array, and None for anything else."""
    if isinstance(row, (*_TEXT_TYPES, np.generic)):
        return None
    if isinstance(row, Sequence):
        return list(row)
    if isinstance(row, pa.Array | pa.ChunkedArray):
        return list(row.to_pylist())
    if hasattr(type(row), "toArray"):  # This is one of MLlib's vectors.
        row = row.toArray()
    if not hasattr(type(row), "__array__"):
        return None
    array = np.asarray(row)
    return list(array.tolist()) if array.ndim else None


def _column_of_lists(lists: list[list[Any] | None], function: str) -> pa.Array:
    items: list[Any] = []
    starts = [0]
    for row in lists:
        if row is not None:
            items.extend(row)
        starts.append(len(items))

    if _are_coordinates(items):
        values = _float_column(items, function)
    else:
        values = _text_column(items, function)
    is_null = np.array([row is None for row in lists])
    return list_column(np.array(starts), values, is_null)


def _are_coordinates(items: list[Any]) -> bool:
    """Whether these are the numbers of vectors. Whole numbers alone are tokens, such as ids."""
    types = _types_in(items) - {NoneType}
    are_numbers = all(issubclass(item_type, Real | Decimal) for item_type in types)
    are_whole = all(issubclass(item_type, Integral) for item_type in types)
    return are_numbers and not are_whole


def _float_column(numbers: list[Any], function: str) -> pa.Array:
    try:
        return pa.array(np.array(numbers, np.float64))
    except (OverflowError, ValueError):
        raise UsageError(f"{function} got a vector with a number that is no float.") from None


def _text_column(items: list[Any], function: str) -> pa.Array:
    """Return bytes, since a Python string may hold lone surrogates, which Arrow's refuse."""
    texts: list[Any] = [
        item.encode("utf-8", "surrogatepass") if isinstance(item, str) else item for item in items
    ]
    # Arrow converts the values of one type together.
    for other_type in _types_in(texts) - {bytes}:
        rows = [row for row, text in enumerate(texts) if type(text) is other_type]
        strings = _as_strings([texts[row] for row in rows], function)
        for row, string in zip(rows, strings, strict=True):
            texts[row] = string
    return pa.array(texts, pa.large_binary())


def _as_strings(values: list[Any], function: str) -> list[str | None]:
    """Return the text of numbers, dates or other values of one type, as SQL reads them."""
    try:
        if type(values[0]) is int:  # Python's integers may be too large for Arrow.
            return [str(value) for value in values]
        column = restored_integers(pa.array(values, from_pandas=True))
        return list(column.cast(pa.large_string()).to_pylist())
    except (pa.ArrowException, TypeError, OverflowError):  # Their messages quote the value.
        raise UsageError(f"{function} cannot read {_describe(values[0])} as a word.") from None


def _types_in(values: list[Any]) -> set[type]:
    return set(map(type, values))


def _describe(value: object) -> str:
    return "None" if value is None else f"a value of type {type(value).__name__}"
