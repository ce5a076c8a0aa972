"""Hadoop's patterns for paths, and ** for any depth."""

import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

from sisg_spark.errors import UsageError
from sisg_spark.storage.location import Location

_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")


def expand(pattern: Location) -> list[Location]:
    """Return the files and folders that match. A path that exists is not a pattern."""
    if not (found := [pattern] if pattern.exists() else list(_glob(pattern))):
        raise UsageError(f"The input {pattern} does not exist. Check the path.")
    return found


def is_hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def is_bookkeeping(name: str) -> bool:
    """Whether a hidden file is one that Hadoop, Spark or a desktop leaves behind."""
    marks = r"_SUCCESS|_(common_)?metadata|_(started|committed)_.*"
    return bool(re.fullmatch(rf"{marks}|\..*\.crc|\.DS_Store|\._.*|\.gitkeep", name))


def _glob(pattern: Location) -> Iterator[Location]:
    if braces := _BRACES.search(pattern.path):
        for choice in braces[1].split(","):
            path = pattern.path[: braces.start()] + choice + pattern.path[braces.end() :]
            yield from _glob(replace(pattern, path=path))
    else:
        yield from _match(replace(pattern, path="/"), pattern.path.strip("/").split("/"))


def _match(place: Location, parts: list[str]) -> Iterator[Location]:
    if not parts or parts == ["**"]:
        if place.exists():
            yield place
        return
    part, *rest = parts
    if not re.search(r"[*?\[]", part):
        yield from _match(place / part, rest)
        return
    if not (entry := place.stat()) or entry.size is not None:
        return
    if part == "**":
        yield from _match(place, rest)
    for inner in place.entries():
        if is_hidden(inner.name) and not is_hidden(part):
            continue
        if part == "**" or inner.name == part or fnmatchcase(inner.name, part):
            yield from _match(place / inner.name, parts if part == "**" else rest)
