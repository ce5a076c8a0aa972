"""Telling a CSV's header from a title above it and from data, by what the cells look like."""

import re
from collections import Counter

from sisg_spark.sources.formats.csv_dialect import Record
from sisg_spark.text.scripts import rough_word_count

UNNAMED = re.compile(r"_c\d+")  # Spark's name for a column that has none
_MISSING = re.compile(r"|null|none|nan|#?n/?a|\\n", re.IGNORECASE)
_NUMBER = re.compile(r"[-+]?(\d[\d.,]*|\.\d+)([eE][-+]?\d+)?")
# Digits and signs, a date or a time, or a boolean.
_NOT_WORDS = re.compile(r"[\W\d_]*|\d[\d:.,/ T+-]*(Z|[AP]M)?|(?i:true|false)")
# A byte-order mark before a quoted name makes the parser keep the opening quote.
_STRAY_MARK = re.compile('^\ufeff+"?|(?<=\ufeff)"$')
_MOST_TITLE_ROWS = 20
_MOST_NAME_WORDS = 3  # a longer cell is more likely text than a column's name


def count_title_rows(rows: list[Record], width: int, asked: set[str]) -> int:
    """Count the rows above the table. `asked` has the names given to --column, in lower case."""
    top_rows = rows[:_MOST_TITLE_ROWS]
    matches = [count_asked(names_in(row), asked) for row in top_rows]
    if any(matches):
        return matches.index(max(matches))

    used_width = sum(any(_cells_of(rows, column)) for column in range(width))
    candidates = []
    for number, row in enumerate(top_rows):
        is_comment = row.cells[0].startswith("# ")
        is_title = _is_title_before_a_gap(rows[number : number + 3])
        if len(row.cells) >= used_width and not is_comment and not is_title:
            candidates.append(number)
    if not candidates:
        return 0
    # A spreadsheet pads its title to the table's width, so look for the first row that is filled.
    for number in candidates:
        cells = rows[number].cells
        filled = [cell for cell in cells if cell]
        if len(filled) > used_width / 2 or not cells[0]:
            is_data = any(_NUMBER.fullmatch(cell) for cell in filled)
            # If there is no header, the sparse rows above are data too.
            return candidates[0] if is_data else number
    return candidates[0]


def is_header(names: list[str], below: list[Record], asked: set[str], file: str) -> bool | None:
    """Whether the first row, whose cells are `names`, is a header. None means that it may be."""
    if count_asked(names, asked):
        return True
    for column, name in enumerate(names):
        # A word above a column of numbers or dates is that column's name.
        is_word = not _NOT_WORDS.fullmatch(name) and not _MISSING.fullmatch(name)
        cells = filled_cells(below, column)
        if is_word and cells and all(_NOT_WORDS.fullmatch(cell) for cell in cells):
            return True
    if {"0", "1"} <= set(names):  # pandas numbers the columns that have no name
        return True
    if any(UNNAMED.fullmatch(name) for name in asked):
        return False
    if any(_NUMBER.fullmatch(name) for name in names):
        has_survey_question = any("?" in name for name in names)
        return None if has_survey_question else False
    if len(names) > 1:
        return True if all(_is_short(name) for name in names) else None

    # The first row of a single column could as well be a title, a question or a text.
    words = rough_word_count(names[0])
    if not file.startswith("part-"):
        return True if words <= 2 else None
    # Spark wrote this file, and it writes no header unless it is asked to.
    if words == 1:
        return True
    return None if words <= _MOST_NAME_WORDS else False


def names_in(row: Record) -> list[str]:
    """Return a row's cells as the names of columns, with plain single spaces."""
    return [" ".join(_STRAY_MARK.sub("", cell).split()) for cell in row.cells]


def distinct_names(names: list[str]) -> list[str]:
    """As in Spark, a column with no name, or with the name of another, gets its number."""
    counts = Counter(name.lower() for name in names)
    distinct = []
    for number, name in enumerate(names):
        is_unique = name and counts[name.lower()] == 1
        distinct.append(name if is_unique else f"{name or '_c'}{number}")
    return distinct


def count_asked(names: list[str], asked: set[str]) -> int:
    return len(asked & {name.lower() for name in names})


def filled_cells(rows: list[Record], column: int) -> list[str]:
    """Return the cells of a column, without those that are empty or say NULL, NA and the like."""
    cells = [cell.strip() for cell in _cells_of(rows, column)]
    return [cell for cell in cells if not _MISSING.fullmatch(cell)]


def is_words(cell: str) -> bool:
    return not _NOT_WORDS.fullmatch(cell) and not _NUMBER.fullmatch(cell)


def _cells_of(rows: list[Record], column: int) -> list[str]:
    return [row.cells[column] for row in rows if column < len(row.cells)]


def _is_title_before_a_gap(rows: list[Record]) -> bool:
    """Whether the first of three rows is a phrase, with an empty line and then a header below."""
    if len(rows) < 3:
        return False
    title, header, data = rows
    is_phrase = any(len(cell.split()) > 1 for cell in title.cells)
    has_one_gap = header.line > title.next_line and data.line == header.next_line
    are_names = all(_is_short(cell) and not _NUMBER.fullmatch(cell) for cell in header.cells)
    return is_phrase and has_one_gap and are_names


def _is_short(cell: str) -> bool:
    return rough_word_count(cell) <= _MOST_NAME_WORDS
