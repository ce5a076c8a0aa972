"""A classifier in the form that Spark's tasks carry: its location and its version.

The location is a model's folder, or one of fastText's files, which is served with no import.
"""

import contextlib
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from sisg_spark.classifiers.fasttext_tables import FastTextTables
from sisg_spark.errors import UsageError
from sisg_spark.installing import require
from sisg_spark.model.fasttext_file import FastTextFile, is_bin, local_copy
from sisg_spark.model.format import Manifest, imported_manifest, read_manifest, read_table
from sisg_spark.model.served import Served
from sisg_spark.model.stored import StoredModel
from sisg_spark.storage.compressed import open_plain
from sisg_spark.storage.location import Location

if TYPE_CHECKING:
    from sisg_spark.classifiers.predictor import Predictor

_HASHED_BYTES = 1 << 22


class Source(NamedTuple):
    """A classifier that is open for reading."""

    location: Location
    version: str
    manifest: Manifest
    input_rows: int
    parts: Iterator[tuple[str, dict[str, Any]]]  # of the words, the subwords and the labels


@dataclass(frozen=True)
class ServedClassifier(Served):
    @classmethod
    def of(cls, model: StoredModel) -> Self:
        return cls(model.location, model.manifest.version)

    @property
    def predictor(self) -> "Predictor":
        """Each Python process opens it once."""
        return _open(
            Served(self.location, self.version)
        )  # Subclasses share one entry of the cache.


def find_served(location: Location, version: str | None) -> StoredModel | ServedClassifier:
    """Check what `load` or `register` was given. Word vectors are returned as they are stored."""
    if not _is_file(location):
        model = StoredModel.served(location, version)
        return ServedClassifier.of(model) if model.manifest.classifier else model
    with _opened_file(location) as source:
        if version not in (None, source.version):
            raise UsageError(f"{location} is version {source.version}, not {version}.")
        return ServedClassifier(location, source.version)


@lru_cache(maxsize=16)
def _open(model: Served) -> "Predictor":
    require("A classifier", "numba")
    from sisg_spark.classifiers.mapped import map_classifier, map_if_cached
    from sisg_spark.classifiers.predictor import Predictor

    mapped = map_if_cached(model.version)
    if mapped:
        return Predictor(mapped)
    opened = _opened_file if _is_file(model.location) else _opened_folder
    with opened(model.location) as source:
        model.check_not_replaced(source.version)
        return Predictor(map_classifier(source))


def _is_file(location: Location) -> bool:
    entry = location.stat()
    return bool(entry and not entry.is_folder)


@contextlib.contextmanager
def _opened_folder(location: Location) -> Iterator[Source]:
    manifest = read_manifest(location)
    parts = (
        (table, columns)
        for table in ("words", "subwords", "labels")
        for columns in read_table(location, manifest, table)
    )
    input_rows = manifest.rows("words") + manifest.rows("subwords")
    yield Source(location, manifest.version, manifest, input_rows, parts)


@contextlib.contextmanager
def _opened_file(location: Location) -> Iterator[Source]:
    with open_plain(location) as (stream, head), contextlib.ExitStack() as copies:
        if not is_bin(head):
            raise UsageError(
                f"{location} is not a finished model: it is neither a folder nor one of "
                "fastText's classifiers. For a file of word vectors, use sisg import."
            )
        if not (stream.seekable() and location.is_local):
            stream = copies.enter_context(local_copy(stream))
        version = _digest(stream)
        file = FastTextFile(location, stream)
        if not file.is_classifier:
            raise file.error("holds word vectors. Make a model of them with sisg import")
        tables = FastTextTables(file)
        manifest = imported_manifest(location.name, tables.settings, tables.rules, files=[])
        yield Source(location, version, manifest, tables.input_rows, tables.parts())


def _digest(stream: Any) -> str:
    stream.seek(0)
    digest = hashlib.sha256()
    while block := stream.read(_HASHED_BYTES):
        digest.update(block)
    return digest.hexdigest()[:16]
