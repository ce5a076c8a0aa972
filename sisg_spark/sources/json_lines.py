"""JSON Lines: an object on each line."""

import codecs
import io
import json
from collections.abc import Iterator
from itertools import chain, groupby, islice
from typing import Any

import pyarrow as pa

from sisg_spark.sources.decoding import open_utf8
from sisg_spark.sources.reader import LONGEST_RECORD, SAMPLE_RECORDS, Reader, number_type
from sisg_spark.sources.splits import BLOCK_BYTES

_DECODER = json.JSONDecoder(strict=False)  # a raw tab inside a string is plain enough
_STRING, _DOUBLE = pa.string(), pa.float64()
_TYPE_ERRORS = (pa.ArrowException, TypeError, ValueError, OverflowError)


class JsonLinesReader(Reader):
    def schema(self) -> pa.Schema:
        lines = self._lines(0, LONGEST_RECORD)
        parsed = (self._parse(at, line.decode(errors="replace")) for at, line in lines)
        records = list(islice(parsed, SAMPLE_RECORDS))
        unseen = {name.lower() for name in self.settings.column}
        for number, record in enumerate(chain(records[:], parsed)):  # a key may start later
            keys = {key.lower() for key in record}
            if found := {name for name in unseen if {name, name.partition(".")[0]} & keys}:
                records += [record] * (number >= SAMPLE_RECORDS)
            if not (unseen := unseen - found):
                break
        return pa.schema(_fields(records))

    def rows(self, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
        start, stop = self.split.first * BLOCK_BYTES, self.split.stop * BLOCK_BYTES
        for _, group in groupby(self._lines(start, stop), lambda line: line[0] // BLOCK_BYTES):
            offsets, lines = zip(*group, strict=True)
            texts = self.repaired(b"\n".join(lines)).decode().split("\n")
            records = list(map(self._parse, offsets, texts))
            wanted = set(schema.names)
            self.records_without_text += sum(map(wanted.isdisjoint, records))
            yield pa.record_batch([self._column(f, offsets, records) for f in schema], schema.names)

    def _lines(self, start: int, stop: int) -> Iterator[tuple[int, bytes]]:
        """Yield (offset, line) for the lines that are not blank and start within the range."""
        with open_utf8(self.file, self.settings.encoding) as stream:
            if not stream.seekable() and start:
                return
            offset = max(start - 1, 0)  # the rest of the line at this byte is another split's
            if stream.seekable():
                stream.seek(offset)
            # Latin-1 leaves the bytes as they are, while the wrapper understands every line end.
            text = io.TextIOWrapper(stream, "latin-1", newline="")
            while (offset < stop or not stream.seekable()) and (
                line := text.readline(LONGEST_RECORD)
            ):
                if len(line) == LONGEST_RECORD:
                    raise self.malformed(self._line_at(offset), "a record is over 256 MB")
                raw = line.encode("latin-1").removeprefix(codecs.BOM_UTF8)
                content = raw.strip(b" \t\r\n\x1a\0")
                if offset >= start and content:
                    yield offset, content
                offset += len(line)

    def _parse(self, offset: int, line: str) -> dict[str, Any]:
        try:
            record = _DECODER.decode(line)
        except (ValueError, RecursionError) as error:
            why = getattr(error, "msg", "too large or too deep")
            problem = f"not a complete JSON object ({why}); JSON Lines has one on each line"
            raise self.malformed(self._line_at(offset), problem) from None
        if isinstance(record, dict):
            return record
        if isinstance(record, list) and any(isinstance(item, dict) for item in record):
            problem = "an array of objects, where JSON Lines has one object on each line"
            raise self.malformed(self._line_at(offset), problem)
        if not isinstance(record, str | list):
            raise self.malformed(self._line_at(offset), "not a JSON object")
        return {"value": record}

    def _column(self, field: pa.Field, offsets: tuple[int, ...], records: list[Any]) -> pa.Array:
        values = [record.get(field.name) for record in records]
        try:
            return pa.array([_conformed(value, field.type) for value in values], field.type)
        except _TYPE_ERRORS:
            for offset, value in zip(offsets, values, strict=True):
                try:
                    pa.array([_conformed(value, field.type)], field.type)
                except _TYPE_ERRORS:
                    problem = f"{field.name} is {value!r:.40}, but other records have {field.type}"
                    raise self.malformed(self._line_at(offset), problem) from None
            raise

    def _line_at(self, offset: int) -> int:
        with open_utf8(self.file, self.settings.encoding) as stream:
            text, number = io.TextIOWrapper(stream, "latin-1", newline=""), 1
            while offset > 0 and (line := text.readline(LONGEST_RECORD)):
                offset, number = offset - len(line), number + 1
        return number


def _fields(records: list[dict[str, Any]], depth: int = 0) -> list[pa.Field]:
    columns: dict[str, list[Any]] = {}
    for record in records:
        for name, value in record.items():
            columns.setdefault(name, []).append(value)
    return [pa.field(_valid(name), _type(values, depth)) for name, values in columns.items()]


def _type(values: list[Any], depth: int) -> pa.DataType:
    """Return the type of the most common kind of value. What is always null may still be text."""
    kinds = [type(value) for value in values if value is not None]
    kind = max(dict.fromkeys(kinds), key=kinds.count, default=str)
    alike: list[Any] = [value for value in values if type(value) is kind]
    if kind is dict and depth < 8:
        return pa.struct(_fields(alike, depth + 1))
    if kind is list and depth < 8:
        return pa.list_(_type([item for value in alike for item in value], depth + 1))
    if kind in (int, float):
        return number_type([value for value in values if type(value) in (int, float)])
    return pa.bool_() if kind is bool else pa.string()


def _conformed(value: Any, kind: pa.DataType) -> Any:
    """Undo what JSON allows and Arrow does not, and refuse what Arrow would misread."""
    if isinstance(value, str):
        if kind != _STRING:
            raise TypeError
        return _valid(value)
    if isinstance(value, list) and pa.types.is_list(kind):
        return [_conformed(item, kind.value_type) for item in value]
    if isinstance(value, dict) and pa.types.is_struct(kind):
        return {field.name: _conformed(value.get(field.name), field.type) for field in kind}
    if type(value) in (int, float):
        return str(value) if kind == _STRING else float(value) if kind == _DOUBLE else value
    return value


def _valid(text: str) -> str:
    """Replace half of a surrogate pair, which an escape can spell."""
    if text.isascii():
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
