"""What the first lines of a CSV show: its delimiter, its columns, and where its data starts."""

import re
from collections import Counter
from itertools import islice
from statistics import fmean
from typing import NamedTuple

from sisg_spark.corpus.reading import Reading
from sisg_spark.sources.formats import csv_header
from sisg_spark.sources.formats.csv_dialect import (
    ONE_COLUMN,
    UNQUOTED_TSV,
    Dialect,
    MalformedError,
    Record,
    dialects_of,
    likely_quotings,
)

_DELIMITERS = ("\t", ";", ",", "|", ONE_COLUMN)  # of those that fit equally well, the first wins
_EXCEL_HINT = re.compile(r"sep=.?\s*")  # a first line that tells Excel the delimiter
_SAMPLE_ROWS = 1000


class Layout(NamedTuple):
    dialects: list[Dialect]  # the ways in which the file may quote; all have one delimiter
    names: list[str]
    has_header: bool | None  # None if the file does not show it
    data_line: int  # where the rows of data start
    sample: list[Record]  # the first rows of data, as far as they can be parsed

    def may_hold_text(self, column: int) -> bool:
        """Whether over a third of the column is words, or the sample is too sparse to tell."""
        cells = csv_header.filled_cells(self.sample, column)
        if cells:
            return sum(map(csv_header.is_words, cells)) > len(cells) / 3
        is_whole_file = 0 < len(self.sample) < 100
        return not is_whole_file and not csv_header.UNNAMED.fullmatch(self.names[column])


def infer_layout(head: list[str], file_name: str, reading: Reading) -> Layout:
    """Try each delimiter on the first lines of a file.

    The best is the one that finds most of the columns that were asked for, and after that the one
    under which most rows have the same width.
    """
    text = "".join(head)
    is_one_line = len(text.strip().splitlines()) < 2
    asked = {name.lower() for name in reading.named_columns}

    def fit(layout: Layout) -> tuple[int, float]:
        return csv_header.count_asked(layout.names, asked), _agreement(layout, is_one_line)

    quotings = likely_quotings(text, file_name)
    layouts = []
    for delimiter in [reading.delimiter] if reading.delimiter else _DELIMITERS:
        dialects = dialects_of(delimiter, quotings)
        layouts.append(_layout(head, dialects, file_name, asked, reading.header))
    return max(layouts, key=fit)


def _agreement(layout: Layout, is_one_line: bool) -> float:
    """Return the share of the rows that have the header's width.

    A delimiter that gives no table scores -1, and so loses to a single column, which scores 0.
    """
    if layout.dialects[0].delimiter == ONE_COLUMN:
        return 0
    width = len(layout.names)
    if layout.sample:
        share = fmean(len(row.cells) == width for row in layout.sample)
    else:
        share = 1 if is_one_line else 0
    starts_with_a_header = layout.has_header and layout.data_line == 2
    is_table = width > 1 and (share >= 0.8 or starts_with_a_header)
    return share if is_table else -1


def _layout(
    head: list[str],
    dialects: list[Dialect],
    file_name: str,
    asked: set[str],
    has_header: bool | None,
) -> Layout:
    rows = _sample(head, dialects)
    if not rows:
        return Layout(dialects, ["_c0"], has_header=False, data_line=1, sample=[])
    # Titles are at the top, so of two widths that are equally common, the later is the table's.
    widths = Counter(len(row.cells) for row in reversed(rows))
    [(width, _)] = widths.most_common(1)
    start = 0 if has_header is False else csv_header.count_title_rows(rows, width, asked)
    names = csv_header.names_in(rows[start])
    below = rows[start + 1 :]
    if has_header is None:
        has_header = csv_header.is_header(names, below, asked, file_name)
    if has_header:
        names = csv_header.distinct_names(names)
        return Layout(dialects, names, has_header, data_line=rows[start].next_line, sample=below)
    while start and len(rows[start - 1].cells) == width:  # with no header, such a row is data
        start -= 1
    names = [f"_c{number}" for number in range(max(len(names), width))]
    return Layout(dialects, names, has_header, data_line=rows[start].line, sample=rows[start:])


class _Attempt(NamedTuple):
    rows: list[Record]
    has_failed: bool


def _sample(head: list[str], dialects: list[Dialect]) -> list[Record]:
    """Return the rows in the first dialect that reads them all, or in the one that gets furthest.

    The head may end inside a quoted cell, so an error here need not be a fault of the file.
    """
    attempts = {dialect: _attempt(head, dialect) for dialect in dialects}
    complete = [attempt.rows for attempt in attempts.values() if not attempt.has_failed]
    rows = complete[0] if complete else max((each.rows for each in attempts.values()), key=len)
    if UNQUOTED_TSV in attempts:
        # Two stray quotes in a TSV make one cell of all the rows between them.
        unquoted = attempts[UNQUOTED_TSV].rows
        widths = {len(row.cells) for row in unquoted}
        if len(widths) == 1 and len(unquoted) > len(rows):
            return unquoted
    return rows


def _attempt(head: list[str], dialect: Dialect) -> _Attempt:
    skipped = 1 if head and _EXCEL_HINT.fullmatch(head[0]) else 0
    rows = []
    try:
        for row in islice(dialect.records(head[skipped:], 1 + skipped), _SAMPLE_ROWS):
            rows.append(row)
    except MalformedError:
        return _Attempt(rows, has_failed=True)
    return _Attempt(rows, has_failed=False)
