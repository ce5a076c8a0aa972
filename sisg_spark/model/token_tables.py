"""The tables that belong to a model's tokenizer: its casing, compounds and phrases."""

from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from sisg_spark.model.format import TABLES, TOKEN_TABLES, Manifest, read_table
from sisg_spark.ragged import Array, Ragged
from sisg_spark.storage.location import Location
from sisg_spark.text.strings import from_bytes, to_bytes


def read_whole(model: Location, manifest: Manifest, table: str) -> dict[str, Any]:
    """Return a table's columns, which are empty if the model lacks it."""
    batches = list(read_table(model, manifest, table))
    columns = {}
    for column in TABLES[table]:
        parts = [batch[column.name] for batch in batches]
        if pa.types.is_string(column.type):
            columns[column.name] = pa.concat_arrays([pa.array([], pa.large_string()), *parts])
        else:
            columns[column.name] = np.concatenate([pa.array([], column.type).to_numpy(), *parts])
    return columns


def word_columns(table: str) -> list[str]:
    return [column.name for column in TABLES[table] if pa.types.is_string(column.type)]


def words_by_table(model: Location, manifest: Manifest) -> dict[str, pa.Array]:
    """Return the tables as `Rewriting` takes them."""
    words = {}
    for table in TOKEN_TABLES:
        columns = read_whole(model, manifest, table)
        words[table] = pa.concat_arrays([columns[name] for name in word_columns(table)])
    return words


def flattened(tables: dict[str, pa.Array]) -> dict[str, Array]:
    """Return the result of `words_by_table` as three named arrays, which can be mapped."""
    starts, values = to_bytes(pa.concat_arrays(list(tables.values())))
    sizes = np.array([len(words) for words in tables.values()])
    return {"table_sizes": sizes, "table_word_starts": starts, "table_word_bytes": values}


def unflattened(sizes: Array, word_starts: Array, word_bytes: Array) -> dict[str, pa.Array]:
    words = from_bytes(Ragged(word_starts, word_bytes))
    spans = pairwise([0, *np.cumsum(sizes)])
    return {table: words[slice(*span)] for table, span in zip(TOKEN_TABLES, spans, strict=True)}
