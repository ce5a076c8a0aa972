"""Lines of a CSV or TSV as records."""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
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
    rest: Any = tee(islice(lines, number - 1, None), 1)[0]  # which can be copied, to look ahead
    delimiter, is_sparks = dialect
    reader_of = partial(csv.reader, [], delimiter=delimiter, strict=True, skipinitialspace=True)
    ways = [reader_of().dialect, reader_of(escapechar="\\").dialect][:: -1 if is_sparks else 1]
    ways += [reader_of(quoting=csv.QUOTE_NONE).dialect] * (delimiter in ("\t", ONE_COLUMN))
    for line in rest:
        cells, taken = [] if '"' in line else line.rstrip("\r\n").split(delimiter), 1
        cells = [cell.lstrip(" ") for cell in cells]
        for way in [] if cells else ways:
            csv.field_size_limit(max(len(line), _LONGEST_CELL))
            ahead: Iterable[str] = chain([line], islice(rest.__copy__(), 1 << 20))
            ahead = map(_LITERAL.sub, repeat(r"\\\\"), ahead) if way.escapechar else ahead
            try:
                found = next(reader := csv.reader(ahead, way))
                if delimiter == "\t" and reader.line_num > 2:  # whole rows between stray quotes?
                    spanned = chain([line], islice(rest.__copy__(), reader.line_num - 1))
                    widths = {each.count("\t") + 1 for each in spanned if each.strip()}
                    if widths == {width or max(widths)} != {1}:
                        continue
                if (fits := width in (0, len(found)) or not found) or not cells:
                    cells, taken = found or [""], reader.line_num
                if fits:
                    break
            except csv.Error:
                pass
            if reader.line_num > 1000:  # in vain, so this is a file that does not quote
                ways = sorted(ways, key=lambda each: each.quoting != csv.QUOTE_NONE)
        if not cells or any(map(str.strip, cells, repeat("\x1a \t\xa0"))):
            yield number, cells
        deque(islice(rest, taken - 1), 0)
        number += taken
