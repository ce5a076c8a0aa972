"""CSV and TSV as people save them: any delimiter, either way of escaping, a title, empty rows."""

import csv
import io
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa

from sisg_spark.sources.decoding import open_utf8
from sisg_spark.sources.reader import LONGEST_RECORD, SAMPLE_RECORDS, Reader, number_type
from sisg_spark.sources.splits import BLOCK_BYTES, blocks
from sisg_spark.storage.compressed import stream_of

_DELIMITERS = ("\t", ";", ",", "|")
_ONE_COLUMN = "\x1f"  # a delimiter that text does not hold
_SAMPLE_CHARACTERS = 1 << 20
_TITLE_ROWS = 20
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?")
_NUMBER = re.compile(rf"[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?|{_THOUSANDS.pattern}")
_NOTHING = re.compile(r"|null|none|nan|#?n/?a|\\n", re.IGNORECASE)
_UNNAMED = re.compile(r"_c\d+")
_NOT_WORDS = re.compile(r"[\W\d_]*|\d[\d:.,/ T+-]*(Z|[AP]M)?|(?i:true|false)")


class _Record(NamedTuple):
    line: int
    cells: list[str]
    is_whole: bool = True


class _Layout(NamedTuple):
    delimiter: str
    names: list[str]
    first_line: int  # of the data
    sample: list[list[str]]


class DelimitedReader(Reader):
    """A quoted cell may hold line ends, so the file's first split reads all of it."""

    def schema(self) -> pa.Schema:
        _, names, _, sample = self._layout
        asked = {name.lower() for name in self.settings.column}
        if not sample and not self._has_rows():  # as Spark writes for an empty partition
            return pa.schema([])
        is_all, fields = self.split.file.size < _SAMPLE_CHARACTERS and len(sample) < 100, []
        for at, name in enumerate(names):
            cells = [cell.strip() for row in sample for cell in row[at : at + 1]]
            kind = pa.string() if name.lower() in asked else _type(name, cells, is_all=is_all)
            fields.append((name, kind))
        return pa.schema(fields)

    def rows(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        if self.split.first:
            return
        delimiter, names, first_line, _ = self._layout
        places = [names.index(name) for name in schema.names]
        waiting, size = [], 0
        for record in _records(self._lines(count_invalid=True), delimiter, len(names), first_line):
            line, cells, is_whole = record
            if not is_whole:
                raise self.malformed(line, "a quote is not closed, or text follows its close")
            if any(cells[len(names) :]) or len(cells) <= max(places):
                raise self.malformed(line, f"{len(cells)} fields, but the header has {len(names)}")
            waiting.append(record)
            size += sum(map(len, cells)) + 64
            if size > BLOCK_BYTES:
                yield self._batch(waiting, schema, places)
                waiting, size = [], 0
        yield self._batch(waiting, schema, places)

    def _has_rows(self) -> bool:
        delimiter, _, first_line, _ = self._layout
        return any(_records(self._lines(count_invalid=False), delimiter, None, first_line))

    def _batch(
        self, records: list[_Record], schema: pa.Schema, places: list[int]
    ) -> pa.RecordBatch:
        columns = []
        for field, place in zip(schema, places, strict=True):
            if field.type in (pa.float64(), pa.int64()):
                numbers = [self._number(r.line, field, r.cells[place].strip()) for r in records]
                columns.append(pa.array(numbers, field.type))
            else:
                columns.append(pa.array([record.cells[place] for record in records], pa.string()))
        return pa.record_batch(columns, schema.names)

    def _number(self, line: int, field: pa.Field, cell: str) -> float | None:
        if _NOTHING.fullmatch(cell):
            return None
        # Spreadsheets that write decimal commas put semicolons between cells.
        is_grouped = self._layout.delimiter != ";" and _THOUSANDS.fullmatch(cell)
        digits = cell.replace(",", "" if is_grouped else ".")
        try:
            return int(digits) if field.type == pa.int64() else float(digits)
        except ValueError:
            problem = f"{field.name} is {cell!r:.40}, but other records have a number"
            raise self.malformed(line, problem) from None

    def _lines(self, *, count_invalid: bool) -> Iterator[str]:
        with open_utf8(self.file, self.settings.encoding) as stream:
            pieces = blocks(stream)
            plain = stream_of(map(self.repaired, pieces) if count_invalid else pieces)
            text = io.TextIOWrapper(plain, "utf-8", "replace", newline="")
            for number, line in enumerate(iter(lambda: text.readline(LONGEST_RECORD), ""), 1):
                if len(line) == LONGEST_RECORD:
                    raise self.malformed(number, "a record is over 256 MB")
                yield line

    @cached_property
    def _layout(self) -> _Layout:
        head, size = [], 0
        for line in islice(self._lines(count_invalid=False), SAMPLE_RECORDS):
            head.append(line)
            if (size := size + len(line)) > _SAMPLE_CHARACTERS and len(head) > 1:
                break
        asked = {name.lower() for name in self.settings.column}
        layouts = [_layout(head, delimiter, asked) for delimiter in (*_DELIMITERS, _ONE_COLUMN)]

        def fit(layout: _Layout) -> tuple[bool, bool, float]:
            width = len(layout.names)
            matching = sum(len(cells) == width for cells in layout.sample)
            agreeing = matching / (len(layout.sample) or 1)
            has_header = layout.first_line > 1 and "_c0" not in layout.names[-1:]
            is_table = width > 1 and (agreeing >= 0.8 or (layout.first_line == 2 and has_header))
            is_plausible = is_table or layout.delimiter == _ONE_COLUMN
            named = asked <= {name.lower() for name in layout.names}
            return named, is_plausible, agreeing if is_table else -1

        return max(layouts, key=fit)


def _layout(head: list[str], delimiter: str, asked: set[str]) -> _Layout:
    """Read the first lines with one delimiter, and find the header among them."""
    records = [r for r in _records(head, delimiter, None, 1) if r.is_whole]
    if records and re.fullmatch(r"sep=.?\s*", head[0]):  # Excel's hint
        records = records[1:]
    if not records:
        return _Layout(delimiter, [], len(head) + 1, [])
    [(width, _)] = Counter(len(record.cells) for record in reversed(records)).most_common(1)
    used = sum(any(r.cells[at : at + 1] not in ([], [""]) for r in records) for at in range(width))

    def is_header(at: int) -> bool:
        cells = records[at].cells
        if asked and not all(map(_UNNAMED.fullmatch, asked)):
            return asked <= {_name(cell).lower() for cell in cells}
        is_full = len(cells) >= used and (sum(map(bool, cells)) > used / 2 or not cells[0])
        return is_full and not cells[0].startswith("# ") and not _is_title(records[at : at + 3])

    at = next(filter(is_header, range(min(len(records), _TITLE_ROWS))), 0)
    header, sample = records[at], [record.cells for record in records[at + 1 :]]
    names = [_name(cell) or f"_c{column}" for column, cell in enumerate(header.cells)]
    is_data = any(len(name.split()) > 3 for name in names) or any(map(_UNNAMED.fullmatch, asked))
    is_data |= any(map(_NUMBER.fullmatch, names)) and not {"0", "1"} <= set(names)  # pandas' names
    if is_data and not asked & {name.lower() for name in names}:  # no header: named as Spark does
        names = [f"_c{column}" for column in range(len(names))]
        return _Layout(delimiter, names, header.line, [header.cells, *sample])
    header_lines = 1 + sum(len(re.findall(r"\r\n?|\n", cell)) for cell in header.cells)
    return _Layout(delimiter, names, header.line + header_lines, sample)


def _is_title(records: list[_Record]) -> bool:
    """Whether the first record is a phrase that a gap sets off from what could be a header."""
    if len(records) < 3:
        return False
    first, second, third = records
    is_set_off = second.line > first.line + 1 and third.line == second.line + 1
    could_be_names = all(len(c.split()) <= 3 and not _NUMBER.fullmatch(c) for c in second.cells)
    return is_set_off and could_be_names and any(len(cell.split()) > 1 for cell in first.cells)


def _name(cell: str) -> str:
    return " ".join(cell.strip('\ufeff" ').split())


def _type(name: str, cells: list[str], *, is_all: bool) -> pa.DataType:
    """A column is text if it is mostly words. Dates, flags and the like are kept, as bytes."""
    cells = [cell for cell in cells if not _NOTHING.fullmatch(cell)]
    if not cells:  # its text may come after the sample
        return pa.binary() if is_all or _UNNAMED.fullmatch(name) else pa.string()
    if all(_NUMBER.fullmatch(cell) for cell in cells):
        return number_type([int(c) if re.fullmatch(r"-?\d{1,19}", c) else 0.5 for c in cells])
    wordy = sum(not _NOT_WORDS.fullmatch(cell) for cell in cells)
    return pa.string() if wordy > len(cells) / 3 else pa.binary()


def _records(
    lines: Iterable[str], delimiter: str, width: int | None, first: int
) -> Iterator[_Record]:
    """Yield the records that are not empty, each read in the first dialect that makes sense of it.

    Spreadsheets double a quote, Spark puts a backslash before it, and many TSVs never quote.
    """
    csv.field_size_limit(LONGEST_RECORD)
    feed = _Feed(islice(lines, first - 1, None))
    dialects: list[dict[str, Any]] = [{}, {"escapechar": "\\"}]
    if delimiter in ("\t", _ONE_COLUMN):
        dialects.append({"quoting": csv.QUOTE_NONE})
    readers = [
        csv.reader(feed, delimiter=delimiter, strict=True, skipinitialspace=True, **dialect)
        for dialect in dialects
    ]
    line = first
    while True:
        attempts = []
        for reader in readers:
            feed.rewind()
            try:
                attempts.append((next(reader), len(feed.taken)))
            except StopIteration:
                return
            except csv.Error:
                continue
            if delimiter == "\t" and _are_whole_rows(feed.taken, width):  # two stray quotes
                attempts.pop()
            elif width in (None, len(attempts[-1][0])) or not attempts[-1][0]:
                attempts.reverse()
                break
        cells, taken = attempts[0] if attempts else ([], 1)
        if not attempts or "".join(cells).strip("\x1a \t\xa0"):
            yield _Record(line, cells, bool(attempts))
        feed.accept(taken)
        line += taken


def _are_whole_rows(lines: list[str], width: int | None) -> bool:
    widths = {line.count("\t") + 1 for line in lines if line.strip()}
    return len(lines) > 2 and len(widths) == 1 and 1 < min(widths) == (width or min(widths))


class _Feed:
    """Lines for csv.reader, which can be given again until they are accepted."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines, self._again = lines, deque[str]()
        self.taken: list[str] = []

    def __iter__(self) -> "_Feed":
        return self

    def __next__(self) -> str:
        self.taken.append(self._again.popleft() if self._again else next(self._lines))
        return self.taken[-1]

    def rewind(self) -> None:
        self._again.extendleft(reversed(self.taken))
        self.taken.clear()

    def accept(self, lines: int) -> None:
        self.rewind()
        for _ in range(lines):
            self._again.popleft()
