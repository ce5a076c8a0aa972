"""Making a model from a fastText file, in bounded memory."""

import io
import logging
import shutil
import tempfile
from typing import Any

from sisg_spark.convert.bin_reader import BinReader, is_bin
from sisg_spark.convert.vec_reader import VecReader
from sisg_spark.model.format import Manifest, write_part
from sisg_spark.model.staging import new_model
from sisg_spark.storage.cache import cache_folder
from sisg_spark.storage.compressed import open_plain
from sisg_spark.storage.location import Location
from sisg_spark.text.tokenizers import TokenizerRules

log = logging.getLogger(__name__)


def import_model(file: Location, output: Location, *, overwrite: bool) -> None:
    """Read a .bin or a .vec, which is known by its content, and may be compressed."""
    with open_plain(file) as (stream, head), new_model(output, overwrite=overwrite) as staging:
        reader: BinReader | VecReader
        if is_bin(head):
            reader = BinReader(file, stream if stream.seekable() else _spooled(stream))
        else:
            reader = VecReader(file, io.BufferedReader(stream) if stream.seekable() else stream)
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
            tokenizer=TokenizerRules("whitespace"),
            corpus={"imported_from": file.name},
            files=files,
        )
        staging.install(manifest)


def _spooled(stream: Any) -> Any:
    """Unpack an archive to local disk: the words' vectors need several passes over the buckets."""
    copy = tempfile.TemporaryFile(dir=cache_folder("downloads"))  # noqa: SIM115
    shutil.copyfileobj(stream, copy, 1 << 22)
    return copy
