"""Reading and checking the arguments that the look-up and matching functions share.

Texts, tokens, vectors and counts arrive as Arrow columns, from SQL and from Python alike.
"""

import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from sisg_spark.errors import UsageError
from sisg_spark.ragged import Array
from sisg_spark.text.strings import is_list, to_bytes

_LONGEST_TEXT = 16 << 20  # bytes


def is_vector(column: pa.Array) -> bool:
    """Whether each row is a vector. An array of whole numbers holds tokens, such as ids."""
    if not is_list(column.type):
        return False
    item_type = column.type.value_type
    return bool(pa.types.is_floating(item_type) or pa.types.is_decimal(item_type))


def as_text(column: pa.Array, function: str, takes: str = "a string") -> pa.Array:
    """Read numbers and dates as their text, as Spark's own string functions do.

    `function` and `takes` are for the message that refuses an array or a struct.
    """
    if pa.types.is_nested(column.type):
        message = f"{function} takes {takes}, not {column.type}."
        if pa.types.is_struct(column.type):
            message += " vector_to_array converts MLlib's vectors."
        raise UsageError(message)
    if pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type):
        return column
    return column.cast(pa.large_string())


def check_pooling(pooling: object) -> None:
    # The value is not shown, because with the arguments swapped it would be the user's text.
    if not isinstance(pooling, str) or pooling not in ("mean", "weighted"):
        raise UsageError("The pooling must be 'mean' or 'weighted'.")


def distinct_texts(texts: pa.Array) -> pa.DictionaryArray:
    """Return the distinct texts as bytes, and each row's place among them. NULL is empty."""
    return checked_bytes(texts).dictionary_encode()


def checked_bytes(texts: pa.Array) -> pa.Array:
    """Refuse a text that is too long. NULL is empty."""
    check_lengths(texts)
    as_bytes = texts.cast(pa.large_binary())
    return as_bytes.fill_null(b"") if as_bytes.null_count else as_bytes


def check_lengths(texts: pa.Array) -> None:
    longest = to_bytes(texts).lengths.max(initial=0)
    if longest > _LONGEST_TEXT:
        raise UsageError(
            f"A text may have 16 MB, and one has {longest:,} bytes. Cut it into parts."
        )


def as_vectors(column: pa.Array, function: str, dim: int) -> Array:
    """Return a matrix. NULL gives zeros, and so does a vector with NULL, NaN or an infinity."""
    lengths = pc.list_value_length(column).fill_null(dim).to_numpy()
    wrong_lengths = lengths[lengths != dim]
    if len(wrong_lengths):
        raise UsageError(f"{function} takes vectors of {dim} numbers, not of {wrong_lengths[0]}.")

    values = column.flatten().cast(pa.float32(), safe=False).to_numpy(zero_copy_only=False)
    vectors = np.zeros((len(column), dim), np.float32)
    vectors[~null_rows(column)] = values.reshape(-1, dim)
    is_finite = np.isfinite(vectors).all(axis=1)
    vectors[~is_finite] = 0
    return vectors


def as_counts(column: pa.Array | None, name: str, *, default: int, rows: int) -> Array:
    """Read an optional argument such as `k`. NULL and negative numbers are read as 0."""
    if column is None:
        return np.full(rows, default)
    if not (pa.types.is_integer(column.type) or pa.types.is_null(column.type)):
        raise UsageError(f"{name} must be a whole number, not {column.type}.")
    counts: Array = column.cast(pa.int64()).fill_null(0).to_numpy().clip(0)
    return counts


def null_rows(first: pa.Array, *others: pa.Array | None) -> Array:
    """Return the rows in which any argument is NULL. None is an argument that was left out."""
    is_null: Array = first.is_null().to_numpy(zero_copy_only=False)
    for column in others:
        if column is not None:
            is_null = is_null | column.is_null().to_numpy(zero_copy_only=False)
    return is_null


def list_column(starts: Array, values: pa.Array, is_null: Array | None = None) -> pa.Array:
    """Return a column whose row `i` is the list `values[starts[i]:starts[i + 1]]`."""
    mask = None if is_null is None else pa.array(is_null)
    return pa.ListArray.from_arrays(pa.array(starts, pa.int32()), values, mask=mask)


def check_sql_name(argument: str, name: object) -> None:
    """Refuse a function's name, or a prefix, that SQL could not call without quotes."""
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
        raise UsageError(
            f"The {argument} must be letters, digits and underscores, with no digit first."
        )
