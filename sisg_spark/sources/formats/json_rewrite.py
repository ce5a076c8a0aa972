"""Rewriting JSON that Spark would misread as plain JSON Lines in UTF-8.

Such a file has another encoding or compression, invalid bytes, a value that spans several lines,
several values on one line, or values that are not objects. A malformed record stops the run.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from sisg_spark.corpus.reading import Reading
from sisg_spark.errors import UsageError
from sisg_spark.sources.files import DataFile
from sisg_spark.sources.formats.text import LONGEST_RECORD, Reader
from sisg_spark.sources.splits import Split
from sisg_spark.storage.decoding import open_text
from sisg_spark.storage.location import Location

# If some records have one label and others an array, Spark gives each array as a text like this.
ARRAY_OF_STRINGS = r'^\[\s*(".*"\s*)?\]$'
_DECODER = json.JSONDecoder(strict=False)  # allows a raw tab inside a string
_PADDING = "\ufeff \t\r\n\x1a\0"  # files that were joined keep their byte-order marks
_START_OF_VALUE = re.compile(f"[^{_PADDING}]")
_RECORDS_PER_WRITE = 1000

_KEY = r'\s*"(?:[^"\\]|\\.)*"\s*:\s*'
_ROW_NUMBER = r'\s*"\d+"\s*:\s*'
# How pandas' to_json goes on after its first brace, for each `orient`.
_PANDAS_ORIENTS = {
    "columns": rf"{_KEY}\{{{_ROW_NUMBER}",
    "index": rf"{_ROW_NUMBER}\{{",
    "split": r'\s*"columns"\s*:\s*\[[^\]]*\]\s*,\s*"(?:index|data)"',
}
_PANDAS_LAYOUT = re.compile(r"\W*?\{(?:" + "|".join(_PANDAS_ORIENTS.values()) + ")")


def refuse_pandas_layout(file: Location, encoding: str) -> None:
    """Spark would take such a file for one row, with a column for each cell of the frame."""
    with open_text(file, encoding) as (stream, own_encoding):
        head = stream.read(1 << 16).decode(own_encoding, "replace")
    has_more_records = re.search(r"\}\s*\n\{", head)
    if _PANDAS_LAYOUT.match(head) and not has_more_records:
        raise UsageError(
            f"{file} is laid out as by pandas' to_json, with no record for each row. "
            'Save it with to_json(orient="records", lines=True).'
        )


def rewrite(file: DataFile, copy: Location, reading: Reading) -> int:
    """Write the file's records, one on each line, and return how many invalid bytes it had."""
    reader = Reader(Split.whole(file), reading)
    copy.parent.make_folder()
    with copy.create() as output:
        lines = []
        for line in plain_lines(reader):
            lines.append(line)
            if len(lines) >= _RECORDS_PER_WRITE:
                output.write(b"".join(lines))
                lines = []
        output.write(b"".join(lines))
    return reader.invalid_bytes


def plain_lines(reader: Reader) -> Iterator[bytes]:
    """Yield each record of the reader's file as a line of JSON."""
    for value in _values(reader):
        for record in _records(value):
            line = json.dumps(record, ensure_ascii=False) + "\n"
            # An escape such as \ud83d can spell half a surrogate pair, which UTF-8 lacks.
            yield line.encode(errors="replace")


def _values(reader: Reader) -> Iterator[Any]:
    """Yield the values on each line. If the first line has no whole value, parse the file whole."""
    lines = reader.lines()
    is_first = True
    for number, line in enumerate(lines, 1):
        if not line.strip(_PADDING):
            continue
        try:
            yield from _parse(reader, line, number)
        except UsageError:
            if not is_first:
                raise
            yield from _parse(reader, _document(reader, line, lines), number)
        is_first = False


def _parse(reader: Reader, text: str, first_line: int) -> list[Any]:
    values = []
    start = _START_OF_VALUE.search(text)
    while start:
        try:
            value, end = _DECODER.raw_decode(text, start.start())
        except (json.JSONDecodeError, RecursionError) as error:
            line = first_line + text.count("\n", 0, start.start())
            fault = min(getattr(error, "pos", start.start()), len(text.rstrip()))
            line_of_fault = first_line + text.count("\n", 0, fault)
            problem = "not a complete JSON object"
            if line_of_fault > line:
                problem += f" (it breaks off in line {line_of_fault:,})"
            raise reader.malformed(line, problem) from None
        values.append(value)
        start = _START_OF_VALUE.search(text, end)
    return values


def _document(reader: Reader, first_line: str, later_lines: Iterator[str]) -> str:
    lines = [first_line]
    size = len(first_line)
    for line in later_lines:
        lines.append(line)
        size += len(line)
        if size > LONGEST_RECORD:
            raise reader.malformed(1, "not a complete JSON object, nor a document under 256 MB")
    return "".join(lines)


def _records(value: Any) -> list[dict[str, Any]]:
    """As in Spark, an array of objects is a row for each. Any other value is the column `value`."""
    if isinstance(value, dict):
        return [value]
    if isinstance(value, list) and all(isinstance(item, dict) for item in value):
        return value
    return [{"value": value}]
