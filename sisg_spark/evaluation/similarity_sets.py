"""Reading similarity sets as their many publishers, and spreadsheets, lay them out."""

import re
import unicodedata
from collections import Counter
from typing import NamedTuple

from sisg_spark.errors import UsageError
from sisg_spark.evaluation.lines import HEADER_ROWS, Record, cell_at, filled, read_lines, tables_of
from sisg_spark.storage.location import Location

_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")
_SCORE_NAME = re.compile(r"sim|score|mean|gold|human|average|related|^rating$", re.IGNORECASE)
_WORD_NAME = re.compile(r"(w|word|term)[ _.-]?([12ab]|one|two)", re.IGNORECASE)
_SPREAD_NAME = re.compile(r"(?<![a-z])(sd|std\w*|dev\w*|var|variance)(?![a-z])", re.IGNORECASE)
_NO_NAME = re.compile(r"|[-+]?inf\w*|nan|n/?a|null|none|#.*|-+|.*\d[.,]\d.*", re.IGNORECASE)


class Pair(NamedTuple):
    first: str
    second: str
    score: float


class _Layout(NamedTuple):
    """One way to read a table."""

    rows: list[Record]
    words: tuple[int, int]
    pairs: list[Record]  # the rows that have two words and a number there
    numeric: list[int]  # the columns that may be the score


def read_pairs(
    file: Location, encoding: str, score_column: str | None = None, *, if_unclear: bool = False
) -> list[Pair]:
    """Return the pairs of a table that has two words and a score.

    With `if_unclear`, `score_column` applies only where the file is ambiguous.
    """
    layouts = map(_layout, tables_of(read_lines(file, encoding)))
    rows, words, pairs, numeric = max(layouts, key=lambda layout: len(layout.pairs))
    if not pairs:
        raise UsageError(f"{file} is not a similarity set: no line has two words and a score.")
    if tags := [column for column in words if _holds_tags(pairs, column, words)]:
        raise UsageError(
            f"{file}: column {tags[0] + 1} holds tags, not words. Add a header that calls the "
            "words' columns word1 and word2."
        )
    body = next((at for at, row in enumerate(rows) if _is_pair(row.cells, words, numeric)), 0)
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
    unscored = [row for row in headers if _lacks_only_its_score(row.cells, words, column)]
    for line, cells in unscored + rows:
        if _number(cells, column) is None or not all(cell_at(cells, at) for at in words):
            raise UsageError(f"{file}, line {line}: expected two words and a score in {cells}.")
    return [Pair(c[words[0]], c[words[1]], _number(c, column) or 0.0) for _, c in rows]


def _layout(rows: list[Record]) -> _Layout:
    """The words are where a header says, or else side by side. Only a named score precedes them."""
    top = [[cell.lstrip("# ") for cell in row.cells] for row in rows[: HEADER_ROWS + 1]]
    top = [names for names in top if len(filled(names)) > 2]
    named = ([at for at, name in enumerate(names) if _WORD_NAME.fullmatch(name)] for names in top)
    scores = {at for names in top for at, name in enumerate(names) if _SCORE_NAME.search(name)}
    rest = [row for row in rows if not row.cells[0].startswith("#")]

    def numbers(cells: list[str], words: tuple[int, int]) -> list[int]:
        if not all(_is_word(cells, at) for at in words):
            return []
        places = (at for at in range(len(cells)) if at > words[0] or at in scores)
        return [at for at in places if _number(cells, at) is not None]

    if not (words := next(((found[0], found[1]) for found in named if len(found) == 2), None)):
        places = ((row.cells, _first_words(row.cells)) for row in rest)
        votes = Counter(words for cells, words in places if numbers(cells, words))
        words = max(votes, key=votes.__getitem__, default=(0, 1))
    pairs = [row for row in rest if numbers(row.cells, words)]
    counts = Counter(at for row in pairs for at in numbers(row.cells, words))
    numeric = [at for at, count in sorted(counts.items()) if 2 * count > max(counts.values())]
    return _Layout(rows, words, pairs, numeric)


def _first_words(cells: list[str]) -> tuple[int, int]:
    places = ((at, at + 1) for at in range(len(cells)))
    return next((two for two in places if all(_is_word(cells, at) for at in two)), (0, 1))


def _is_word(cells: list[str], column: int) -> bool:
    return bool(cell_at(cells, column)) and _number(cells, column) is None


def _holds_tags(pairs: list[Record], column: int, words: tuple[int, int]) -> bool:
    """Whether it has only a few short values, such as parts of speech, while another has many."""
    others = set(range(len(pairs[0].cells))) - set(words)
    own, *rest = (
        {row.cells[at] for row in pairs if _is_word(row.cells, at)} for at in (column, *others)
    )
    return len(own) <= 8 and max(map(len, own)) <= 4 and any(len(each) > 8 for each in rest)


def _is_pair(cells: list[str], columns: tuple[int, int], numeric: list[int]) -> bool:
    """Tell data from a header. One word may be a number, and a header may number its raters."""
    words = [at for at in columns if _number(cells, at) is None]
    scores = [at for at in numeric if _number(cells, at) is not None]
    names = [
        at for at in numeric if at not in scores and not _NO_NAME.fullmatch(cell_at(cells, at))
    ]
    return bool(words and scores) and not names and not cells[0].startswith("#")


def _lacks_only_its_score(cells: list[str], words: tuple[int, int], column: int) -> bool:
    has_words = all(cell_at(cells, at) for at in words) and not cells[0].startswith("#")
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
