"""Making a model from another tool's vectors, in bounded memory."""

import contextlib
import io
import logging
import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from sisg_spark.convert.bin_reader import BinReader, is_bin
from sisg_spark.convert.mllib_reader import read_mllib
from sisg_spark.convert.vec_reader import VecReader, is_word2vec_binary
from sisg_spark.convert.word_rows import WordRows
from sisg_spark.errors import UsageError
from sisg_spark.model.format import Manifest, write_part
from sisg_spark.model.staging import new_model
from sisg_spark.storage.cache import cache_folder
from sisg_spark.storage.compressed import HEAD_BYTES, open_plain
from sisg_spark.storage.location import Location
from sisg_spark.text.tokenizers import TokenizerRules

log = logging.getLogger(__name__)
_FROM_GENSIM = "load it in gensim, and import what save_word2vec_format writes"
_FOREIGN = {
    rb"\x80[\x02-\x05].{,200}gensim": f"one of gensim's pickles, which could run code. If you "
    f"trust it, {_FROM_GENSIM}, or for FastText, save_facebook_model",
    rb"\x80[\x02-\x05]": "a Python pickle, which could run code. Save its vectors as a .vec",
    rb"\x93NUMPY": f"a NumPy array, with no words. If it is part of a model, {_FROM_GENSIM}",
    rb".{257}ustar[\0 ][\0 0]{2}|\x1f\x8b": "a tar or a nested archive. Unpack it first",
    rb"(\d+ ){6}< >": "floret's table of hashed vectors, with no words. Import floret's .vec",
}
_NOT_VECTORS = re.compile(
    r"(^|/)(__MACOSX/|\.[^./]|(readme|licen[cs]e)(?![a-z]))|/$", re.IGNORECASE
)


def import_model(source: Location, output: Location, *, overwrite: bool) -> None:
    """The format is known by the content, and a file may be compressed."""
    with _opened(source) as reader, new_model(output, overwrite=overwrite) as staging:
        files = [
            write_part(staging.folder, table, number, columns)
            for number, (table, columns) in enumerate(reader.parts())
        ]
        if reader.invalid_words:
            log.warning(
                f"{reader.invalid_words:,} word(s) are not valid UTF-8. They keep their "
                "vectors, and their invalid bytes are written as \\xNN."
            )
        manifest = Manifest(
            settings=reader.settings | {"tokenizer": "whitespace"},
            tokenizer=TokenizerRules("whitespace", 1),
            corpus={"imported_from": source.name},
            files=files,
        )
        staging.install(manifest)


@contextlib.contextmanager
def _opened(source: Location) -> Iterator[BinReader | WordRows]:
    if (entry := source.stat()) and entry.size is None:
        yield read_mllib(source)
        return
    with open_plain(source) as (stream, head):
        if not head.startswith(b"PK\x03\x04"):
            yield _reader(source, stream, head, can_seek=stream.seekable())
            return
        try:
            with (
                zipfile.ZipFile(stream) as archive,
                archive.open(_member(source, archive)) as inner,
            ):
                buffered = io.BufferedReader(inner, HEAD_BYTES)  # type: ignore[type-var]
                yield _reader(source, buffered, buffered.peek(HEAD_BYTES), can_seek=False)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, pa.ArrowInvalid) as error:
            raise UsageError(f"{source} is a zip archive that cannot be read: {error}.") from None


def _reader(file: Location, stream: Any, head: bytes, *, can_seek: bool) -> BinReader | WordRows:
    for pattern, kind in _FOREIGN.items():
        if re.match(pattern, head, re.DOTALL):
            raise UsageError(f"{file} is {kind}.")
    if is_bin(head):
        return BinReader(file, stream if can_seek else _spooled(stream))
    buffered = io.BufferedReader(stream) if can_seek else stream
    return VecReader(file, buffered, is_binary=is_word2vec_binary(head))


def _member(file: Location, archive: zipfile.ZipFile) -> str:
    """Choose the vectors among an archive's files. A .bin says more than its .vec."""
    names = [name for name in archive.namelist() if not _NOT_VECTORS.search(name)]
    ends = ".bin", ".vec", ".w2v", ".txt", ""
    kinds = ([name for name in names if name.lower().endswith(end)] for end in ends)
    if len(found := next(filter(None, kinds), [])) != 1:
        raise UsageError(f"{file} holds {found!s:.300}. Unzip it, and name one file of vectors.")
    return found[0]


def _spooled(stream: Any) -> Any:
    """Unpack an archive to local disk: the words' vectors need several passes over the buckets."""
    copy = tempfile.TemporaryFile(dir=cache_folder("downloads"))  # noqa: SIM115
    shutil.copyfileobj(stream, copy, 1 << 22)
    return copy
