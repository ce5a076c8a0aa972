"""Making a model from another tool's file, whose vectors are read a part at a time."""

import contextlib
import io
import logging
import re
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from sisg_spark.classifiers.fasttext_tables import FastTextTables
from sisg_spark.convert.bin_reader import BinReader
from sisg_spark.convert.mllib_reader import read_mllib
from sisg_spark.convert.vec_reader import read_vec
from sisg_spark.convert.w2v_reader import is_word2vec_binary, read_word2vec_binary
from sisg_spark.convert.word_rows import WordRows
from sisg_spark.errors import UsageError
from sisg_spark.model.fasttext_file import FastTextFile, is_bin, local_copy
from sisg_spark.model.format import imported_manifest, write_part
from sisg_spark.model.staging import new_model
from sisg_spark.storage.compressed import HEAD_BYTES, open_plain
from sisg_spark.storage.location import Location

log = logging.getLogger(__name__)

_ZIP_SIGNATURE = b"PK\x03\x04"

# Files that cannot be imported: how each kind begins, and what the user is told.
_FROM_GENSIM = "load it in gensim, and import what save_word2vec_format writes"
_REFUSED_KINDS = {
    rb"\x80[\x02-\x05].{,200}gensim": (
        "one of gensim's pickles, which could run code. "
        f"If you trust it, {_FROM_GENSIM}, or for FastText, save_facebook_model"
    ),
    rb"\x80[\x02-\x05]": "a Python pickle, which could run code. Save its vectors as a .vec",
    rb"\x93NUMPY": f"a NumPy array, with no words. If it is part of a model, {_FROM_GENSIM}",
    rb".{257}ustar[\0 ][\0 0]{2}|\x1f\x8b": "a tar or a nested archive. Unpack it first",
    rb"(\d+ ){6}< >": "floret's table of hashed vectors, with no words. Import floret's .vec",
}

# The members of a zip archive that hold no vectors: macOS's, hidden files, notes and folders.
_NOT_VECTORS = re.compile(
    r"(^|/)(__MACOSX/|\.[^./]|(readme|licen[cs]e)(?![a-z]))|/$", re.IGNORECASE
)
# A .bin comes first, because it has more than its .vec. The empty suffix stands for any other.
_SUFFIXES_BY_PREFERENCE = (".bin", ".ftz", ".vec", ".w2v", ".txt", "")


def import_model(source: Location, output: Location, *, overwrite: bool) -> None:
    """Recognise the source by its content, which may be compressed, and write it as a model."""
    with (
        new_model(output, overwrite=overwrite, sources=[source]) as staging,
        contextlib.ExitStack() as open_files,
    ):
        reader = _open_reader(source, open_files)
        files = []
        for number, (table, columns) in enumerate(reader.parts()):
            (staging.folder / table).make_folder()
            files.append(write_part(staging.folder, table, number, columns))
        if reader.invalid_words:
            log.info(
                f"{reader.invalid_words:,} word(s) are not valid UTF-8. They keep their "
                "vectors, and their invalid bytes are written as \\xNN."
            )
        classifier = reader.rules if isinstance(reader, FastTextTables) else None
        staging.install(imported_manifest(source.name, reader.settings, classifier, files))


def _open_reader(
    file: Location, open_files: contextlib.ExitStack
) -> BinReader | FastTextTables | WordRows:
    entry = file.stat()
    is_folder = entry is not None and entry.size is None
    if is_folder:
        return read_mllib(file)

    stream, head = open_files.enter_context(open_plain(file))
    is_compressed = not stream.seekable()
    if head.startswith(_ZIP_SIGNATURE):
        stream = open_files.enter_context(_unzipped(file, stream))
        head = stream.peek(HEAD_BYTES)
        is_compressed = True

    for beginning, kind in _REFUSED_KINDS.items():
        if re.match(beginning, head, re.DOTALL):
            raise UsageError(f"{file} is {kind}.")

    if is_bin(head):
        if is_compressed or not file.is_local:
            stream = open_files.enter_context(local_copy(stream))
        content = FastTextFile(file, stream)
        return FastTextTables(content) if content.is_classifier else BinReader(content)

    buffered = stream if is_compressed else io.BufferedReader(stream)
    if is_word2vec_binary(head):
        return read_word2vec_binary(file, buffered)
    return read_vec(file, buffered, head)


@contextlib.contextmanager
def _unzipped(file: Location, stream: Any) -> Iterator[Any]:
    try:
        with zipfile.ZipFile(stream) as archive:
            name = _member_with_vectors(file, archive)
            with archive.open(name) as member:
                yield io.BufferedReader(member, HEAD_BYTES)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, pa.ArrowInvalid) as error:
        raise UsageError(f"{file} is a zip archive that cannot be read: {error}.") from None


def _member_with_vectors(file: Location, archive: zipfile.ZipFile) -> str:
    names = [name for name in archive.namelist() if not _NOT_VECTORS.search(name)]
    for suffix in _SUFFIXES_BY_PREFERENCE:
        found = [name for name in names if name.lower().endswith(suffix)]
        if found:
            break
    if len(found) != 1:
        raise UsageError(f"{file} holds {found!s:.300}. Unzip it, and name one file of vectors.")
    return found[0]
