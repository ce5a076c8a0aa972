"""What the first lines of a CSV say: its delimiter, its header, and the types of its columns."""

import re
from collections import Counter
from statistics import fmean
from typing import NamedTuple

import pyarrow as pa

from sisg_spark.lakehouse.schemas import UNTYPED
from sisg_spark.settings import Settings
from sisg_spark.sources.csv_records import ONE_COLUMN, Dialect, Record, records
from sisg_spark.sources.reader import number_type

THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
NOTHING = re.compile(r"|null|none|nan|#?n/?a|\\n", re.IGNORECASE)
_NUMBER = re.compile(rf"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?|{THOUSANDS.pattern}")
_NOT_WORDS = re.compile(r"[\W\d_]*|\d[\d:.,/ T+-]*(Z|[AP]M)?|(?i:true|false)")
_TITLE_ROWS = 20


class Layout(NamedTuple):
    dialect: Dialect
    names: list[str]
    has_header: bool
    sample: list[Record]

    @staticmethod
    def of(head: list[str], file_name: str, settings: Settings) -> "Layout":
        """Take the delimiter under which the named columns are found, and rows agree best."""
        asked, text = {name.lower() for name in settings.column}, "".join(head)
        is_alone = len(text.strip().splitlines()) < 2

        def fit(layout: Layout) -> tuple[int, float]:
            width, lines = len(layout.names), [line for line, _ in layout.sample]
            agreeing = fmean([len(cells) == width for _, cells in layout.sample] or [is_alone])
            is_table = width > 1 and (agreeing >= 0.8 or (layout.has_header and 2 in lines[:1]))
            named = len(asked & {name.lower() for name in layout.names})
            return named, agreeing if is_table else -1 - (layout.dialect[0] != ONE_COLUMN)

        delimiters = settings.delimiter or f"\t;,|{ONE_COLUMN}"
        is_sparks = file_name.startswith("part-") or re.search(r'\\"\w', text)
        dialects = [(each, bool(is_sparks and not re.search(r'\w""', text))) for each in delimiters]
        return max((_layout(head, each, asked, settings.header) for each in dialects), key=fit)

    def is_in_doubt(self, file_name: str) -> bool:
        """Whether the first row of a single column could as well be a title, a name or a text."""
        words = [len(" ".join(cells).split()) for _, cells in self.sample]
        if self.has_header:  # which Spark's part files lack, unless it is asked for one
            return len(self.names[0].split()) > (1 if file_name.startswith("part-") else 2)
        return len(words) > 2 and words[1] == 1 and words.count(1) < len(words) / 10 + 1

    def type(self, column: int) -> pa.DataType:
        """A column is text if it is mostly words. Dates and the like are kept, as bytes."""
        cells = [cell.strip() for _, row in self.sample for cell in row[column : column + 1]]
        if not (cells := [cell for cell in cells if not NOTHING.fullmatch(cell)]):
            may_come_later = len(self.sample) >= 100 and self.names[column] != f"_c{column}"
            return UNTYPED if may_come_later else pa.null()
        if all(map(_NUMBER.fullmatch, cells)):
            return number_type([int(c) if re.fullmatch(r"-?\d{1,19}", c) else 0.5 for c in cells])
        if {cell.lower() for cell in cells} <= {"true", "false"}:
            return pa.bool_()
        wordy = sum(not _NOT_WORDS.fullmatch(cell) for cell in cells)
        return pa.string() if wordy > len(cells) / 3 else pa.binary()


def _layout(head: list[str], dialect: Dialect, asked: set[str], header: bool | None) -> Layout:
    has_hint = bool(re.fullmatch(r"sep=.?\s*", "".join(head[:1])))  # Excel's
    found = list(records(head, dialect, 0, 1 + has_hint))
    if not (rows := [cells for _, cells in found if cells]):
        return Layout(dialect, ["_c0"], False, found)
    [(width, _)] = Counter(map(len, reversed(rows))).most_common(1)
    used = sum(any(any(cells[at : at + 1]) for cells in rows) for at in range(width))
    named = {name for name in asked if not re.fullmatch(r"_c\d+", name)}

    def rank(at: int) -> tuple[int, bool]:
        cells = found[at][1] or ["# "]
        is_full = len(cells) >= used and (sum(map(bool, cells)) > used / 2 or not cells[0])
        is_row = is_full and not cells[0].startswith("# ") and not _is_title(found[at : at + 3])
        return (hits := len(named & {_name(cell).lower() for cell in cells})), is_row and not hits

    at = 0 if header is False else max(range(min(len(found), _TITLE_ROWS)), key=rank)
    names = [_name(cell) or f"_c{n}" for n, cell in enumerate(found[at][1] or rows[0])]
    if header is None:
        is_data = any(len(name.split()) > 3 for name in names) or asked > named
        is_data |= any(map(_NUMBER.fullmatch, names)) and not {"0", "1"} <= set(names)  # pandas'
        header = not is_data or rank(at)[0] > 0
    # As in Spark, a column with no name, or with another's, gets its number.
    counts = Counter(names := names if header else ["_c"] * max(len(names), width))
    names = [f"{x}{n}" if counts[x] > 1 or not header else x for n, x in enumerate(names)]
    return Layout(dialect, names, header, found[at + header :])


def _is_title(found: list[Record]) -> bool:
    """Whether the first record is a phrase that a gap sets off from what could be a header."""
    lines, rows = zip(*found, strict=True)
    is_set_off = len(lines) == 3 and lines[0] + 1 < lines[1] == lines[2] - 1
    are_names = is_set_off and all(len(c.split()) < 4 and not _NUMBER.fullmatch(c) for c in rows[1])
    return are_names and any(len(cell.split()) > 1 for cell in rows[0])


def _name(cell: str) -> str:
    return " ".join(re.sub('^\ufeff+"?|(?<=\ufeff)"$', "", cell).split())
