"""From the paths, folders and globs that a user names to the files that are read."""

import logging
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from sisg_spark.errors import UsageError
from sisg_spark.storage.location import Location

log = logging.getLogger(__name__)
_WILDCARD = re.compile(r"[*?\[]")
_BRACES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_BOOKKEEPING = re.compile(
    r"_SUCCESS|_(common_)?metadata|_(started|committed)_.*|\..*\.crc|\.DS_Store|\._.*|\.gitkeep"
)


class InputFile(NamedTuple):
    location: Location
    size: int


def list_files(inputs: Iterable[Location], ignore: list[Location]) -> list[InputFile]:
    """Return the files of each input, but none from the folders in `ignore`.

    As in Spark, a name inside a folder is skipped if it starts with _ or a dot.
    """
    files, hidden = [], []
    for pattern in inputs:
        matches = [pattern] if pattern.exists() else list(_glob(pattern))
        if not matches:
            raise UsageError(f"The input {pattern} does not exist. Check the path.")
        # A glob can reach a file twice, as ** does through the file's folder.
        for file, inner_name in dict(each for match in matches for each in _walk(match)).items():
            is_ours = any(folder.contains(file.location) for folder in ignore)
            if is_ours or ".sisg-work/" in file.location.path:
                continue
            if not any(map(_is_hidden, inner_name.split("/"))):
                files.append(file)
            elif file.size and not _BOOKKEEPING.fullmatch(file.location.name):
                hidden.append(file.location)
    if hidden:
        log.warning(
            f"Skipped {len(hidden):,} hidden file(s), such as {hidden[0]}. "
            "Name a file as an input to read it."
        )
    return [file for file in files if file.size]


def _is_hidden(name: str) -> bool:
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


def _walk(location: Location) -> Iterator[tuple[InputFile, str]]:
    """Yield the file itself, or every file below the folder, with its name within that."""
    if (entry := location.stat()) and entry.size is not None:
        yield InputFile(location, entry.size), ""
        return
    for inner in location.entries(recursive=True):
        if inner.size is not None:
            yield InputFile(location / inner.name, inner.size), inner.name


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
    if not _WILDCARD.search(part):
        yield from _match(place / part, rest)
        return
    if not (entry := place.stat()) or entry.size is not None:
        return
    if part == "**":
        yield from _match(place, rest)
    for inner in place.entries():
        if _is_hidden(inner.name) and not _is_hidden(part):
            continue
        if part == "**" or inner.name == part or fnmatchcase(inner.name, part):
            yield from _match(place / inner.name, parts if part == "**" else rest)
