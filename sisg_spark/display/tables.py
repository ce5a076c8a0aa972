"""Results as tables. A cell may be the user's text, and stays text wherever it is written."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple


class TextTable(NamedTuple):
    """A float is a fraction, and is shown times 100. None is no result."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]

    @property
    def cells(self) -> list[list[str]]:
        return [[printable(shown(cell)) for cell in row] for row in (self.header, *self.rows)]

    def text(self) -> str:
        """Line the columns up: words to the left, and figures to the right."""
        columns: list[list[str]] = []
        for column in zip(*self.cells, strict=True):
            is_figures = columns and all(re.fullmatch(r"[-+\d.,% to]*", c) for c in column[1:])
            pad, width = str.rjust if is_figures else str.ljust, max(map(len, column))
            columns.append([pad(cell, width) for cell in column])
        return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))

    def markdown(self) -> str:
        header, *rows = ([re.sub(r"([\\`*_<>&\[\]|])", r"\\\1", c) for c in r] for r in self.cells)
        lines = [header, ["---"] * len(header), *rows]
        return "".join(f"| {' | '.join(line)} |\n" for line in lines)

    def csv(self) -> str:
        text = io.StringIO()
        csv.writer(text).writerows(map(_csv_cell, row) for row in (self.header, *self.rows))
        return text.getvalue()

    def to_json(self) -> list[dict[str, Any]]:
        return [dict(zip(self.header, row, strict=True)) for row in self.rows]


def joined(tables: Iterable[TextTable]) -> str:
    return "\n\n".join(table.text() for table in tables if table.rows)


def shown(cell: Any) -> str:
    if isinstance(cell, float):
        return f"{100 * cell:.1f}"
    return "-" if cell is None else f"{cell:,}" if isinstance(cell, int) else str(cell)


def printable(text: str) -> str:
    """Escape control characters, which a terminal would interpret."""
    return re.sub(r"[\0-\x1f\x7f-\x9f\ud800-\udfff]", lambda c: repr(c[0])[1:-1], text)


def _csv_cell(cell: Any) -> Any:
    if isinstance(cell, str):  # a spreadsheet would run what starts like a formula
        return re.sub(r"^(?=\s*[=+\-@])", "'", printable(cell))
    return round(100 * cell, 2) if isinstance(cell, float) else cell
