"""CSV and TSV, as cells of text. A quoted cell may hold line ends, so one task reads a whole file.

Spark's own reader is not used, because it takes a title for the header, matches the columns of
several files by position, and lets a quote that is never closed swallow the rest of the file.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice

import pyarrow as pa

from sisg_spark.corpus.reading import Reading
from sisg_spark.errors import UsageError
from sisg_spark.sources.columns import CELLS, TEXT, Column
from sisg_spark.sources.formats.csv_dialect import UNQUOTED_TSV, Dialect, MalformedError, Record
from sisg_spark.sources.formats.csv_layout import Layout, infer_layout
from sisg_spark.sources.formats.text import Reader
from sisg_spark.storage.blocks import BLOCK_BYTES

_HEAD_CHARACTERS = 1 << 20
_ROW_OVERHEAD = 64  # about the bytes that a row takes in memory, beside its text
_EMPTY_ROW = ',;|" \t\r\n\x1a\xa0'  # the characters of a row that has only empty cells


class CsvReader(Reader):
    FIXED_COLUMNS = ()

    def columns(self) -> list[Column]:
        if not self._has_rows:
            return []
        if self._layout.has_header is None:
            raise UsageError(
                f"Cannot tell whether {self.file} has a header. Add --no-header or --header, "
                "or if a title is above the header, name the column with --column."
            )
        return [
            Column((name,), TEXT if self._layout.may_hold_text(number) else CELLS)
            for number, name in enumerate(self._layout.names)
        ]

    def reading_of_other_files(self) -> Reading:
        """If this file has a header, so have the others."""
        return replace(self.reading, header=True) if self._layout.has_header else self.reading

    def rows(self, names: Sequence[str]) -> Iterator[pa.RecordBatch]:
        if self.split.first > 0 or not self._has_rows:
            return
        positions = {name: self._position(name) for name in names}
        dialect = self._infer_dialect()
        self.invalid_bytes = 0  # the passes so far have counted them, and this one counts again
        rows = []
        size = 0
        for record in self._records(dialect):
            rows.append(record.cells)
            size += sum(map(len, record.cells)) + _ROW_OVERHEAD
            if size > BLOCK_BYTES:
                yield _batch(rows, positions)
                rows = []
                size = 0
        yield _batch(rows, positions)

    @cached_property
    def _layout(self) -> Layout:
        return infer_layout(self._head, self.file.name, self.reading)

    @cached_property
    def _head(self) -> list[str]:
        head = []
        size = 0
        for line in self.lines():
            head.append(line)
            if line.strip(_EMPTY_ROW):
                size += len(line)
            if size > _HEAD_CHARACTERS and len(head) > 2:
                break
        return head

    @property
    def _has_rows(self) -> bool:
        """Rows that cannot be parsed count too, so that they are reported and not passed over."""
        data_lines = self._head[self._layout.data_line - 1 :]
        return any(line.strip(_EMPTY_ROW) for line in data_lines)

    def _position(self, name: str) -> int | None:
        """Return where this file has a column. Only the text's columns must be in every file."""
        own_names = [own.lower() for own in self._layout.names]
        if name.lower() in own_names:
            return own_names.index(name.lower())
        if name in self.reading.named_columns:
            raise UsageError(f"{self.file} has no column {name!r}.")
        return None

    def _infer_dialect(self) -> Dialect:
        """Return the first dialect that fits the whole file. No row is used before it is known."""
        errors = []
        for dialect in self._layout.dialects:
            try:
                row_count = self._count_rows(dialect)
            except MalformedError as error:
                errors.append(error)
                continue
            return UNQUOTED_TSV if self._has_stray_quotes(row_count) else dialect
        furthest = max(errors, key=lambda error: error.line)
        raise self.malformed(furthest.line, furthest.problem)

    def _has_stray_quotes(self, row_count: int) -> bool:
        """Whether two quotes made one cell of several lines of a TSV that are each a whole row."""
        if UNQUOTED_TSV not in self._layout.dialects:
            return False
        try:
            return self._count_rows(UNQUOTED_TSV) > row_count
        except MalformedError:
            return False

    def _count_rows(self, dialect: Dialect) -> int:
        return sum(1 for _ in self._records(dialect))

    def _records(self, dialect: Dialect) -> Iterator[Record]:
        first_line = self._layout.data_line
        width = len(self._layout.names)
        lines = islice(self.lines(), first_line - 1, None)
        for record in dialect.records(lines, first_line):
            if len(record.cells) < width or any(record.cells[width:]):
                problem = f"{len(record.cells)} fields, but the header has {width}"
                raise MalformedError(record.line, problem)
            yield record


def _batch(rows: list[list[str]], positions: dict[str, int | None]) -> pa.RecordBatch:
    """As in Spark, an empty cell is NULL, and so is a column that the file lacks."""
    columns = {}
    for name, position in positions.items():
        if position is None:
            columns[name] = pa.nulls(len(rows), pa.string())
        else:
            columns[name] = pa.array([cells[position] or None for cells in rows], pa.string())
    return pa.record_batch(columns)
