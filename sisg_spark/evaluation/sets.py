"""Reading evaluation sets as their many publishers, and spreadsheets, lay them out."""

import csv
import re
import unicodedata
from collections import Counter
from typing import NamedTuple

from sisg_spark.errors import UsageError
from sisg_spark.sources.decoding import open_utf8
from sisg_spark.storage import Location

_LARGEST_SET = 64 << 20
_DELIMITERS = ("\t", ";", ",", ":", " ")
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?")
_SCORE_NAME = re.compile(r"sim|score|mean|gold|human|average|related", re.IGNORECASE)
_SPREAD_NAME = re.compile(r"(?<![a-z])(sd|std\w*|dev\w*|var|variance)(?![a-z])", re.IGNORECASE)
_NO_NAME = re.compile(r"|[-+]?inf\w*|nan|n/?a|null|none|#.*|-+|.*\d[.,]\d.*", re.IGNORECASE)
_WRONG_NAME = re.compile(
    r"(typo|mis-?spel\w+|wrong|incorrect|error|query)s?([ _]word)?", re.IGNORECASE
)
_RIGHT_NAME = re.compile(
    r"(correct(ed|ion)?|original|right|word|intended)s?([ _]word)?", re.IGNORECASE
)
_HEADER_ROWS = 3


class Pair(NamedTuple):
    first: str
    second: str
    score: float


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_pairs(
    file: Location, encoding: str, score_column: str | None = None, *, if_unclear: bool = False
) -> list[Pair]:
    """Return the pairs of a table that has two words and, somewhere after them, a score.

    With `if_unclear`, `score_column` applies only where the file does not settle the choice.
    """
    lines = _lines(file, encoding)
    rows = max((_rows(lines, delimiter) for delimiter in _DELIMITERS), key=_scored_rows)
    starts = Counter(at for row in rows if (at := _words_start(row.cells)) is not None)
    if not starts:
        raise UsageError(f"{file} is no similarity set: no line has two words and then a score.")
    [(first, _)] = starts.most_common(1)
    numeric = _numeric_columns([r for r in rows if _words_start(r.cells) == first], first + 2)
    body = next((at for at, row in enumerate(rows) if _is_pair(row.cells, first, numeric)), 0)
    headers, rows = rows[:body], [row for row in rows[body:] if not row.cells[0].startswith("#")]
    if len([row for row in headers if not row.cells[0].startswith("#")]) > _HEADER_ROWS:
        raise UsageError(f"{file}, line {headers[-1].line}: expected two words and a score.")
    names = [name.lstrip("# ") for name in headers[-1].cells] if headers else []
    labels = {column: _cell(names, column) for column in numeric}
    chosen = _likely_scores(rows, labels)
    if score_column and not (if_unclear and len(chosen) == 1):
        chosen = [c for c in numeric if score_column.lower() in (labels[c].lower(), str(c + 1))]
    if len(chosen) != 1:
        choices = ", ".join(f"{column + 1} {label}".strip() for column, label in labels.items())
        raise UsageError(
            f"{file}: which column is the score? Give --score-column one of: {choices}."
        )
    [column] = chosen
    # A first pair whose score is missing must not pass for a header.
    unscored = [row for row in headers if _lacks_only_its_score(row.cells, first, column)]
    for line, cells in unscored + rows:
        if _number(cells, column) is None or not all(cells[first : first + 2]):
            raise UsageError(f"{file}, line {line}: expected two words and a score in {cells}.")
    return [Pair(c[first], c[first + 1], _number(c, column) or 0.0) for _, c in rows]


def read_analogies(file: Location, encoding: str) -> dict[str, list[list[str]]]:
    """Return the four words of each question, by the name of its `: section` line."""
    sections: dict[str, list[list[str]]] = {}
    section = "all"
    for line, text in _lines(file, encoding):
        words = [word for word in re.split(r'[\s,;"]+', text) if word]
        if not words or words[0].startswith("#"):
            continue
        if words[0].startswith(":"):
            section = text.strip(' \t,;"').removeprefix(":").strip(' \t,;"')
        elif len(words) == 4:
            sections.setdefault(section, []).append(words)
        else:
            raise UsageError(f"{file}, line {line}: a question has four words, not {len(words)}.")
    if not sections:
        raise UsageError(f"{file} has no analogy questions.")
    return sections


def read_misspellings(file: Location, encoding: str) -> list[tuple[str, str]]:
    """Return (misspelt, original) for each line. A header may name them among other columns."""
    lines = [(line, text.replace("->", "\t")) for line, text in _lines(file, encoding)]
    lines = [(line, text) for line, text in lines if not text.lstrip('"').startswith("#")]
    tables = [_rows(lines, delimiter) for delimiter in _DELIMITERS]
    named = [rows for rows in map(_named_columns, tables) if rows is not None]
    rows = max(named or tables, key=lambda rows: sum(len(_filled(r.cells)) == 2 for r in rows))
    pairs = []
    for line, cells in rows:
        if len(words := _filled(cells)) != 2:
            raise UsageError(f"{file}, line {line}: expected a misspelt word and its original.")
        pairs.append((words[0], words[1]))
    if not pairs:
        raise UsageError(f"{file} has no misspellings.")
    return pairs


def read_text(file: Location, encoding: str) -> list[str]:
    return [text for _, text in _lines(file, encoding)]


def _named_columns(rows: list[_Row]) -> list[_Row] | None:
    """Return the misspelt and the original word of the rows under a header that names them."""
    for at, (_, names) in enumerate(rows[: _HEADER_ROWS + 1]):
        wrong, right = (
            [column for column, name in enumerate(names) if pattern.fullmatch(name)]
            for pattern in (_WRONG_NAME, _RIGHT_NAME)
        )
        if wrong and right:
            picks = wrong[0], right[0]
            return [_Row(line, [_cell(cells, c) for c in picks]) for line, cells in rows[at + 1 :]]
    return None


def _lacks_only_its_score(cells: list[str], first: int, column: int) -> bool:
    has_words = len(_filled(cells[first : first + 2])) == 2 and not cells[0].startswith("#")
    return has_words and bool(_NO_NAME.fullmatch(_cell(cells, column)))


def _cell(cells: list[str], column: int) -> str:
    return cells[column] if column < len(cells) else ""


def _filled(cells: list[str]) -> list[str]:
    return [cell for cell in cells if cell]


def _lines(file: Location, encoding: str) -> list[tuple[int, str]]:
    with open_utf8(file, encoding) as stream:
        content = stream.read(_LARGEST_SET + 1)
    if len(content) > _LARGEST_SET:
        raise UsageError(f"{file} is over 64 MB, too large to be an evaluation set.")
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:  # in a set, even one wrong letter would change a score
        raise UsageError(f"{file} is not {encoding}. Name its encoding with --encoding.") from None
    return list(enumerate(re.split(r"\r\n?|\n", text.rstrip("\x1a")), 1))


def _rows(lines: list[tuple[int, str]], delimiter: str) -> list[_Row]:
    rows = []
    for line, text in lines:
        cells = text.split(None if delimiter == " " else delimiter)
        if '"' in text and len(text) < csv.field_size_limit():
            cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
        if any(cells := [cell.strip() for cell in cells]):
            rows.append(_Row(line, cells))
    return rows


def _scored_rows(rows: list[_Row]) -> int:
    return sum(_words_start(row.cells) is not None for row in rows)


def _words_start(cells: list[str]) -> int | None:
    """Return where two words stand side by side, if a number follows them."""
    is_number = [_number(cells, at) is not None for at in range(len(cells))]
    for at in range(len(cells) - 2):
        if not any(is_number[at : at + 2]) and all(cells[at : at + 2]):
            return at if any(is_number[at + 2 :]) and not cells[0].startswith("#") else None
    return None


def _number(cells: list[str], column: int) -> float | None:
    cell = unicodedata.normalize("NFKC", _cell(cells, column))
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else None


def _numeric_columns(pairs: list[_Row], start: int) -> list[int]:
    columns = range(start, max(len(row.cells) for row in pairs[:100]))
    numbers = {c: sum(_number(row.cells, c) is not None for row in pairs) for c in columns}
    return [column for column, count in numbers.items() if 2 * count > max(numbers.values())]


def _is_pair(cells: list[str], first: int, numeric: list[int]) -> bool:
    """Tell data from a header. One word may be a number, and a header may number its raters."""
    words = [at for at in (first, first + 1) if _number(cells, at) is None]
    scores = [at for at in numeric if _number(cells, at) is not None]
    names = [at for at in numeric if at not in scores and not _NO_NAME.fullmatch(_cell(cells, at))]
    return bool(words and scores) and not names and not cells[0].startswith("#")


def _likely_scores(rows: list[_Row], labels: dict[int, str]) -> list[int]:
    """Take the column that is named as a score, or the others' mean; or else all that remain."""
    numeric = [c for c in labels if not _SPREAD_NAME.search(labels[c])] or list(labels)
    named = [column for column in numeric if _SCORE_NAME.search(labels[column])]
    is_mean = len(numeric) > 3 and _is_mean_of_the_rest(rows, numeric)
    return named if len(named) == 1 else numeric[:1] if is_mean else numeric


def _is_mean_of_the_rest(rows: list[_Row], numeric: list[int]) -> bool:
    """Whether the first number follows the ratings after it. Publishers often drop outliers."""
    near = 0
    for _, cells in rows:
        mean, *ratings = (_number(cells, column) for column in numeric)
        given = [rating for rating in ratings if rating is not None]
        near += mean is not None and bool(given) and min(given) <= mean <= max(given)
    has_fractions = any((_number(row.cells, numeric[0]) or 0) % 1 for row in rows)
    return has_fractions and near > 0.95 * len(rows)
