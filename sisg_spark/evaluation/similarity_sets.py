"""Reading similarity sets as their many publishers, and spreadsheets, lay them out."""

import re
import unicodedata
from collections import Counter
from typing import NamedTuple

from sisg_spark.errors import UsageError
from sisg_spark.evaluation.lines import HEADER_ROWS, Record, cell_at, filled, read_lines, tables_of
from sisg_spark.storage.location import Location

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")
_SCORE_NAME = re.compile(r"sim|score|mean|gold|human|average|related", re.IGNORECASE)
_SPREAD_NAME = re.compile(r"(?<![a-z])(sd|std\w*|dev\w*|var|variance)(?![a-z])", re.IGNORECASE)
_NO_NAME = re.compile(r"|[-+]?inf\w*|nan|n/?a|null|none|#.*|-+|.*\d[.,]\d.*", re.IGNORECASE)


class Pair(NamedTuple):
    first: str
    second: str
    score: float


def read_pairs(
    file: Location, encoding: str, score_column: str | None = None, *, if_unclear: bool = False
) -> list[Pair]:
    """Return the pairs of a table that has two words and, somewhere after them, a score.

    With `if_unclear`, `score_column` applies only where the file is ambiguous.
    """
    tables = tables_of(read_lines(file, encoding))
    rows = max(tables + [_score_last(table) for table in tables], key=_scored_rows)
    starts = Counter(at for row in rows if (at := _words_start(row.cells)) is not None)
    if not starts:
        raise UsageError(f"{file} is not a similarity set: no line has two words and a score.")
    [(first, _)] = starts.most_common(1)
    numeric = _numeric_columns([r for r in rows if _words_start(r.cells) == first], first + 2)
    body = next((at for at, row in enumerate(rows) if _is_pair(row.cells, first, numeric)), 0)
    headers, rows = rows[:body], [row for row in rows[body:] if not row.cells[0].startswith("#")]
    if len([row for row in headers if not row.cells[0].startswith("#")]) > HEADER_ROWS:
        raise UsageError(f"{file}, line {headers[-1].line}: expected two words and a score.")
    names = [name.lstrip("# ") for name in headers[-1].cells] if headers else []
    labels = {column: cell_at(names, column) for column in numeric}
    chosen = _likely_scores(rows, labels)
    if score_column and not (if_unclear and len(chosen) == 1):
        chosen = [c for c in numeric if score_column.lower() in (labels[c].lower(), str(c + 1))]
    if len(chosen) != 1:
        choices = ", ".join(f"{column + 1} {label}".strip() for column, label in labels.items())
        raise UsageError(f"{file}: the score is ambiguous. Give --score-column one of: {choices}.")
    [column] = chosen
    # A first pair whose score is missing must not pass for a header.
    unscored = [row for row in headers if _lacks_only_its_score(row.cells, first, column)]
    for line, cells in unscored + rows:
        if _number(cells, column) is None or not all(cells[first : first + 2]):
            raise UsageError(f"{file}, line {line}: expected two words and a score in {cells}.")
    return [Pair(c[first], c[first + 1], _number(c, column) or 0.0) for _, c in rows]


def _score_last(rows: list[Record]) -> list[Record]:
    """Move a column to the end, if the header calls it the score and two more follow it."""
    for _, names in rows[: HEADER_ROWS + 1]:
        for at, name in enumerate(names[:-2]):
            if _SCORE_NAME.search(name) and all(names[at + 1 : at + 3]):
                return [Record(line, c[:at] + c[at + 1 :] + c[at : at + 1]) for line, c in rows]
    return []


def _scored_rows(rows: list[Record]) -> int:
    return sum(_words_start(row.cells) is not None for row in rows)


def _words_start(cells: list[str]) -> int | None:
    """Return where two words stand side by side, if a number follows them."""
    is_number = [_number(cells, at) is not None for at in range(len(cells))]
    for at in range(len(cells) - 2):
        if not any(is_number[at : at + 2]) and all(cells[at : at + 2]):
            return at if any(is_number[at + 2 :]) and not cells[0].startswith("#") else None
    return None


def _numeric_columns(pairs: list[Record], start: int) -> list[int]:
    columns = range(start, max(len(row.cells) for row in pairs[:100]))
    numbers = {c: sum(_number(row.cells, c) is not None for row in pairs) for c in columns}
    return [column for column, count in numbers.items() if 2 * count > max(numbers.values())]


def _is_pair(cells: list[str], first: int, numeric: list[int]) -> bool:
    """Tell data from a header. One word may be a number, and a header may number its raters."""
    words = [at for at in (first, first + 1) if _number(cells, at) is None]
    scores = [at for at in numeric if _number(cells, at) is not None]
    names = [
        at for at in numeric if at not in scores and not _NO_NAME.fullmatch(cell_at(cells, at))
    ]
    return bool(words and scores) and not names and not cells[0].startswith("#")


def _lacks_only_its_score(cells: list[str], first: int, column: int) -> bool:
    has_words = len(filled(cells[first : first + 2])) == 2 and not cells[0].startswith("#")
    return has_words and bool(_NO_NAME.fullmatch(cell_at(cells, column)))


def _likely_scores(rows: list[Record], labels: dict[int, str]) -> list[int]:
    """Take the column that is named as a score, or the others' mean; or else all that remain."""
    numeric = [c for c in labels if not _SPREAD_NAME.search(labels[c])] or list(labels)
    named = [column for column in numeric if _SCORE_NAME.search(labels[column])]
    is_mean = len(numeric) > 3 and _is_mean_of_the_rest(rows, numeric)
    return named if len(named) == 1 else numeric[:1] if is_mean else numeric


def _is_mean_of_the_rest(rows: list[Record], numeric: list[int]) -> bool:
    """Whether the first number follows the ratings after it. Publishers often drop outliers."""
    near = 0
    for _, cells in rows:
        mean, *ratings = (_number(cells, column) for column in numeric)
        given = [rating for rating in ratings if rating is not None]
        near += mean is not None and bool(given) and min(given) <= mean <= max(given)
    has_fractions = any((_number(row.cells, numeric[0]) or 0) % 1 for row in rows)
    return has_fractions and near > 0.95 * len(rows)


def _number(cells: list[str], column: int) -> float | None:
    cell = unicodedata.normalize("NFKC", cell_at(cells, column))
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else None
