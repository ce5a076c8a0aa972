"""Reading the sets that hold only words: analogies and misspellings."""

import re

from sisg_spark.errors import UsageError
from sisg_spark.evaluation.lines import HEADER_ROWS, Record, cell_at, filled, read_lines, tables_of
from sisg_spark.storage.location import Location

_WRONG_NAME = re.compile(
    r"(typo|mis-?spel\w+|wrong|incorrect|error|query)s?([ _]word)?", re.IGNORECASE
)
_RIGHT_NAME = re.compile(
    r"(correct(ed|ion)?|original|right|word|intended)s?([ _]word)?", re.IGNORECASE
)
_ANALOGY_NAMES = [
    re.compile(f"(w|word)[ _]?({place})|{alone}", re.IGNORECASE)
    for place, alone in [
        ("1|a|one", "a"),
        ("2|b|two", "b"),
        ("3|c|three", "c"),
        ("4|d|four", "d|target|answer|expected"),
    ]
]
_SECTION_NAME = re.compile(r"type|section|category|relation", re.IGNORECASE)


def read_analogies(file: Location, encoding: str) -> dict[str, list[list[str]]]:
    """Return the four words of each question, by the name of its `: section` line."""
    lines, section = read_lines(file, encoding), "all"
    sections = _analogy_table(file, lines)
    for line, text in [] if sections else lines:
        words = [word for word in re.split(r'[\s,;"]+', text) if word]
        if not words or words[0].startswith("#"):
            continue
        if words[0].startswith(":"):
            section = text.strip(' \t,;"').removeprefix(":").strip(' \t,;"')
        elif len(words) == 4 or (len(words) == 5 and words[0].isdigit()):  # after an index
            sections.setdefault(section, []).append(words[-4:])
        else:
            raise UsageError(f"{file}, line {line}: a question has four words, not {len(words)}.")
    if not sections:
        raise UsageError(f"{file} has no analogy questions.")
    return sections


def _analogy_table(file: Location, lines: list[tuple[int, str]]) -> dict[str, list[list[str]]]:
    """Read a table whose header names the four words, and perhaps their section."""
    sections: dict[str, list[list[str]]] = {}
    for number, top in enumerate(tables_of(lines[: HEADER_ROWS + 1])):
        for header, names in top:
            columns = [
                at for n in _ANALOGY_NAMES for at, name in enumerate(names) if n.fullmatch(name)
            ]
            kinds = [at for at, name in enumerate(names) if _SECTION_NAME.fullmatch(name)]
            # A plain `a b c d` may be a question.
            if len(columns) != 4 or all(len(name) == 1 for name in names):
                continue
            for line, cells in tables_of(lines[header:])[number]:
                if len(words := filled([cell_at(cells, at) for at in columns])) != 4:
                    raise UsageError(
                        f"{file}, line {line}: a question has four words, not {len(words)}."
                    )
                section = cell_at(cells, kinds[0]).lstrip(": ") if kinds else ""
                sections.setdefault(section or "all", []).append(words)
            return sections
    return sections


def read_misspellings(file: Location, encoding: str) -> list[tuple[str, str]]:
    """Return (misspelled, original) for each line. A header may name them among other columns."""
    lines = [(line, text.replace("->", "\t")) for line, text in read_lines(file, encoding)]
    lines = [(line, text) for line, text in lines if not text.lstrip('"').startswith("#")]
    tables = tables_of(lines)
    named = [rows for rows in map(_named_columns, tables) if rows is not None]
    rows = max(named or tables, key=lambda rows: sum(len(filled(r.cells)) == 2 for r in rows))
    pairs = []
    for line, cells in rows:
        if len(words := filled(cells)) != 2:
            raise UsageError(f"{file}, line {line}: expected a misspelled word and its original.")
        pairs.append((words[0], words[1]))
    if not pairs:
        raise UsageError(f"{file} has no misspellings.")
    return pairs


def _named_columns(rows: list[Record]) -> list[Record] | None:
    """Return the misspelled and the original word of the rows under a header that names them."""
    for at, (_, names) in enumerate(rows[: HEADER_ROWS + 1]):
        wrong, right = (
            [column for column, name in enumerate(names) if pattern.fullmatch(name)]
            for pattern in (_WRONG_NAME, _RIGHT_NAME)
        )
        if wrong and right:
            picks, body = (wrong[0], right[0]), rows[at + 1 :]
            return [Record(line, [cell_at(cells, c) for c in picks]) for line, cells in body]
    return None
