"""Choosing the columns that hold the text."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from sisg_spark.corpus.reading import Reading
from sisg_spark.errors import UsageError
from sisg_spark.settings import suggestion

# What a column can hold and be trained on. Only the first two are chosen without --column.
TEXT = "text"
IDS = "ids"  # an array of whole numbers, each of which is a token
BYTES = "bytes"  # text in the encoding that --encoding names
CELLS = "cells"  # a column of a CSV that looks like numbers or dates

_PANDAS_INDEX = "__index_level_"
_MOST_LISTED = 20


class Column(NamedTuple):
    """A leaf of a schema. As in Spark, its path reaches into structs and arrays of structs."""

    path: tuple[str, ...]
    holds: str  # one of the four above, or else the name of its type in Spark
    is_array: bool = False
    arrays_above: int = 0  # how many arrays of structs its path passes through

    def __str__(self) -> str:
        return ".".join(self.path)


def text_and_label(
    columns: list[Column], reading: Reading, source: object, not_text: Collection[str] = ()
) -> tuple[list[Column], Column | None]:
    if reading.label is None:
        return choose_columns(columns, reading.column, source, not_text), None
    label = choose_label(columns, reading.label, source)
    return choose_columns(columns, reading.column, source, [*not_text, str(label)]), label


def choose_columns(
    columns: list[Column], asked: Sequence[str], source: object, not_text: Collection[str] = ()
) -> list[Column]:
    """Return each column that was asked for, in any letter case, or else the only one of text."""
    if not asked:
        return [_only_text(columns, source, not_text)]
    chosen = [_named(columns, name, source) for name in asked]
    for name, column in zip(asked, chosen, strict=True):
        if column.holds not in (TEXT, IDS, BYTES, CELLS):
            holds = f"holds {column.holds}, not text or tokens"
            raise UsageError(f"{source}: the column {name} {holds}.")
    return list(dict.fromkeys(chosen))


def choose_label(columns: list[Column], asked: str, source: object) -> Column:
    """A label may be of any plain type, or an array of them."""
    column = _named(columns, asked, source)
    if "<" in column.holds or column.arrays_above + column.is_array > 1:
        raise UsageError(f"{source}: the column {asked} holds neither labels nor arrays of them.")
    return column


def _only_text(columns: list[Column], source: object, not_text: Collection[str]) -> Column:
    candidates = [
        column
        for column in columns
        if str(column) not in not_text and not str(column).startswith(_PANDAS_INDEX)
    ]
    texts = [column for column in candidates if column.holds == TEXT]
    if not texts:
        texts = [column for column in candidates if column.holds == IDS]
    if len(texts) != 1:
        problem = f"several columns of text ({_listed(texts)})" if texts else "no column of text"
        raise UsageError(
            f"{source} has {problem}. Name one or more with --column. "
            f"Its columns are {_listed(columns)}."
        )
    return texts[0]


def _named(columns: list[Column], name: str, source: object) -> Column:
    found = [column for column in columns if name in (str(column), f"`{column}`")]
    if not found:
        found = [column for column in columns if str(column).lower() == name.lower()]
    if len(found) != 1:
        problem = "several columns named" if found else "no column"
        hint = suggestion(name, map(str, columns))
        raise UsageError(
            f"{source} has {problem} {name!r}.{hint} Its columns are {_listed(columns)}."
        )
    return found[0]


def _listed(columns: list[Column]) -> str:
    return ", ".join(str(column)[:40] for column in columns[:_MOST_LISTED]) or "none"
