"""Dataclasses and named tuples to JSON and back."""

import dataclasses
import types
from typing import Any, TypeVar, get_args, get_origin, get_type_hints

Record = TypeVar("Record")


def to_json(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        value = {item.name: getattr(value, item.name) for item in dataclasses.fields(value)}
    elif hasattr(value, "_asdict"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: to_json(item) for key, item in value.items()}
    return [to_json(item) for item in value] if isinstance(value, list | tuple) else value


def from_json(kind: type[Record], data: Any) -> Record:
    """Build a `kind` from parsed JSON. Raises TypeError where the data has another shape."""
    value: Record = _convert(kind, data)
    return value


def _convert(kind: Any, data: Any) -> Any:
    origin, arguments = get_origin(kind) or kind, get_args(kind)
    if kind is Any:
        return data
    if origin is types.UnionType:  # always X | None
        return None if data is None else _convert(arguments[0], data)
    is_record = dataclasses.is_dataclass(kind) or hasattr(kind, "_fields")
    expected: Any = dict if is_record else (int, float) if kind is float else origin
    if not isinstance(data, expected):
        raise TypeError(f"expected {origin.__name__}, found {data!r:.40}")
    if is_record:
        hints = get_type_hints(kind)
        return kind(**{key: _convert(hints[key], data[key]) for key in hints if key in data})
    if origin is list:
        return [_convert(arguments[0], item) for item in data]
    if origin is dict:
        return {key: _convert(arguments[1], item) for key, item in data.items()}
    return data
