"""Expanding Hadoop's patterns for paths (*, ?, [a-z], [^a] and {a,b}), and ** for any depth."""

import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

from sisg_spark.errors import UsageError
from sisg_spark.storage.location import Location

_ALTERNATIVES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_WILDCARD = re.compile(r"[*?\[]")
_JOB_MARKS = re.compile(r"_SUCCESS|_(common_)?metadata|_(started|committed)_.*|\..*\.crc")
_DESKTOP_FILES = re.compile(r"\.DS_Store|\._.*|\.gitkeep")


def expand(pattern: Location) -> list[Location]:
    """Return the files and folders that match. A path that exists is not taken as a pattern."""
    if pattern.exists():
        return [pattern]
    found = list(_glob(pattern))
    if not found:
        raise UsageError(f"The input {pattern} does not exist. Check the path.")
    return found


def is_hidden(name: str) -> bool:
    """Whether Spark skips this name. It does not skip a partition's, such as _day=1."""
    is_being_uploaded = name.endswith("._COPYING_")  # by `hdfs dfs -put`
    return is_being_uploaded or name.startswith(".") or (name.startswith("_") and "=" not in name)


def is_bookkeeping(name: str) -> bool:
    """Whether a hidden file is one that Hadoop, Spark or a desktop leaves behind."""
    return bool(_JOB_MARKS.fullmatch(name) or _DESKTOP_FILES.fullmatch(name))


def _glob(pattern: Location) -> Iterator[Location]:
    alternatives = _ALTERNATIVES.search(pattern.path)
    if not alternatives:
        top = replace(pattern, path="/")
        yield from _match(top, pattern.path.strip("/").split("/"))
        return
    before = pattern.path[: alternatives.start()]
    after = pattern.path[alternatives.end() :]
    for choice in alternatives[1].split(","):
        yield from _glob(replace(pattern, path=before + choice + after))


def _match(place: Location, parts: list[str]) -> Iterator[Location]:
    """Yield what matches below `place`. Each of `parts` is the pattern for one level."""
    if not parts or parts == ["**"]:
        if place.exists():
            yield place
        return
    part, *rest = parts
    if not _WILDCARD.search(part):
        yield from _match(place / part, rest)
        return
    if not place.is_folder():
        return
    if part == "**":
        yield from _match(place, rest)
    for entry in place.entries():
        if is_hidden(entry.name) and not is_hidden(part):
            continue
        if part == "**":
            yield from _match(place / entry.name, parts)
        elif entry.name == part or fnmatchcase(entry.name, part.replace("[^", "[!")):
            yield from _match(place / entry.name, rest)
