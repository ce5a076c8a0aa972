"""The table of file formats, and how a file's format is recognised.

To add a format, add a row to `FORMATS`. Give it a `reader` (a subclass of `text.Reader`) if we
parse its files, or a `loader` if Spark does.
"""

import re
from typing import NamedTuple

from sisg_spark.errors import UsageError
from sisg_spark.sources.formats.csv_reader import CsvReader
from sisg_spark.sources.formats.text import Reader
from sisg_spark.sources.formats.wikipedia import WikipediaReader
from sisg_spark.storage.compressed import SUFFIXES, open_plain
from sisg_spark.storage.decoding import marked_encoding, to_utf8
from sisg_spark.storage.location import Location


class Format(NamedTuple):
    suffixes: tuple[str, ...]  # beside its name; --format takes any of them
    signature: bytes | None = None  # a pattern for the start of a file that has no known suffix
    reader: type[Reader] | None = None
    # The module of this folder whose `load` returns a DataFrame. It is named and not imported,
    # because it imports pyspark, and files are listed and checked before Spark starts.
    loader: str | None = None
    is_used_by_tables: bool = False  # whether a file may belong to a Delta or Iceberg table


# The manifest records a format by its name here.
FORMATS = {
    "text": Format(("txt",), reader=Reader),
    "csv": Format(("csv", "tsv", "tab", "psv"), reader=CsvReader),
    "wikipedia": Format(("xml",), rb"(<\?xml[^>]*>\s*)?<mediawiki ", reader=WikipediaReader),
    "jsonl": Format(
        ("json", "ndjson"),
        rb'(\xef\xbb\xbf)?\s*(\[\s*)?\{\s*"[^"\n]+" *:',
        loader="json_loader",
    ),
    "parquet": Format(
        ("pq",),
        rb"PAR1[\x15\x19]",
        loader="columnar",
        is_used_by_tables=True,
    ),
    "orc": Format(
        (),
        rb"(?s)ORC[^\t\n\r -~]|ORC\n[\x00-\x1f]|ORC.\0\0",
        loader="columnar",
        is_used_by_tables=True,
    ),
}

_COMPRESSIONS = "|".join(SUFFIXES)
# The parts of a Wikipedia dump end in a range of pages, as in .xml-p1p41242.bz2.
_SUFFIX = re.compile(rf"\.([a-z]+?)(?:-p\d+p\d+)?(?:\.(?:{_COMPRESSIONS}))?$")
_MOST_FILES_OPENED = 32


def format_of(files: list[Location], given: str | None) -> str:
    """Return the name of the one format that these files have. `given` is --format."""
    if given:
        name = _named(given)
        if name is None:
            raise UsageError(f"--format must be one of {', '.join(FORMATS)}, not {given!r}.")
        return name

    examples: dict[str, Location] = {}
    unknown = []
    for file in files:
        suffix = _SUFFIX.search(file.name.lower())
        name = _named(suffix[1]) if suffix else None
        if name:
            examples.setdefault(name, file)
        else:
            unknown.append(file)
    for file in unknown[:_MOST_FILES_OPENED]:
        examples.setdefault(_by_signature(file), file)
    if len(examples) > 1:
        found = " and ".join(f"{file} is {name}" for name, file in examples.items())
        raise UsageError(
            f"One input has one format, but {found}. "
            "Choose files with a glob, give each format an --input of its own, or use --format."
        )
    [name] = examples
    return name


def _named(word: str) -> str | None:
    for name, candidate in FORMATS.items():
        if word == name or word in candidate.suffixes:
            return name
    return None


def _by_signature(file: Location) -> str:
    with open_plain(file) as (_, head):
        encoding = marked_encoding(head)
        if encoding:
            head, _ = to_utf8(head, encoding)
        for name, candidate in FORMATS.items():
            if candidate.signature and re.match(candidate.signature, head):
                return name
    return "text"
