"""Lines of a CSV or TSV as records."""

import contextlib
import copy
import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain, islice, repeat, tee
from typing import Any

ONE_COLUMN = "\x1f"  # a delimiter that text does not hold
_LONGEST_CELL = 16 << 20  # characters that are searched for a closing quote on later lines
_LITERAL = re.compile(r'\\\\|\\(?!")')  # Spark's backslash escapes only itself and a quote
Dialect = tuple[str, bool]  # the delimiter, and whether quotes are escaped as Spark does it
Record = tuple[int, list[str]]  # a line's number and its cells: none, if its quotes make no sense


def records(lines: Iterable[str], dialect: Dialect, width: int, number: int) -> Iterator[Record]:
    """Yield the records that are not empty, from line `number` on. A `width` of 0 is unknown.

    Spreadsheets double a quote, Spark puts a backslash before it, and many TSVs never quote. So a
    record that makes no sense in the file's own way is tried in the others.
    """
    [rest], (delimiter, is_sparks) = tee(islice(lines, number - 1, None), 1), dialect
    plain = {"delimiter": delimiter, "strict": True, "skipinitialspace": True}
    ways: list[dict[str, Any]] = [plain, plain | {"escapechar": "\\"}][:: -1 if is_sparks else 1]
    ways += [plain | {"quoting": csv.QUOTE_NONE}] * (delimiter in ("\t", ONE_COLUMN))
    for line in rest:
        cells, taken = [] if '"' in line else line.rstrip("\r\n").split(delimiter), 1
        cells = [cell.lstrip(" ") for cell in cells]
        for way in [] if cells else ways:
            csv.field_size_limit(max(len(line), _LONGEST_CELL))
            ahead: Iterable[str] = chain([line], islice(copy.copy(rest), 1 << 20))
            ahead = map(_LITERAL.sub, repeat(r"\\\\"), ahead) if "escapechar" in way else ahead
            with contextlib.suppress(csv.Error):
                found = next(reader := csv.reader(ahead, **way))
                if delimiter == "\t" and reader.line_num > 2:  # whole rows between stray quotes?
                    spanned = chain([line], islice(copy.copy(rest), reader.line_num - 1))
                    widths = {each.count("\t") + 1 for each in spanned if each.strip()}
                    if widths == {width or max(widths)} != {1}:
                        continue
                if (fits := width in (0, len(found)) or not found) or not cells:
                    cells, taken = found or [""], reader.line_num
                if fits:
                    break
            if reader.line_num > 1000:  # in vain, so this is a file that does not quote
                ways = sorted(ways, key=lambda each: "quoting" not in each)
        if not cells or any(map(str.strip, cells, repeat("\x1a \t\xa0"))):
            yield number, cells
        if taken > 1:
            deque(islice(rest, taken - 1), 0)
        number += taken
