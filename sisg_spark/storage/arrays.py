"""Named arrays in one file of the work folder, as NumPy's .npz: checksummed, and never pickled."""

import io
import zipfile
import zlib
from typing import Any

import numpy as np
import pyarrow as pa

from sisg_spark.errors import DamagedFileError
from sisg_spark.ragged import Array, Ragged
from sisg_spark.storage.location import Location, unique
from sisg_spark.text.strings import from_bytes, to_bytes

_DAMAGE = zipfile.BadZipFile, zlib.error, ValueError, EOFError, RuntimeError


def save_arrays(
    folder: Location, kind: str, *, durable: bool = True, **contents: Array | Ragged | pa.Array
) -> str:
    """Write a file under a name that no other attempt knows, and return that name."""
    arrays: dict[str, Any] = {}
    for key, value in contents.items():
        plain = to_bytes(value) if isinstance(value, pa.Array) else value
        if isinstance(plain, Ragged):
            arrays |= {f"{key}.starts": plain.starts, f"{key}.values": plain.values}
        else:
            arrays[key] = plain
    name = f"{kind}-{unique()}.npz"
    with (folder / name).create(durable=durable) as file:
        np.savez(file, **arrays)
    return name


class ArrayFile:
    """Reads only the arrays that are asked for."""

    def __init__(self, file: Location) -> None:
        self._file, self.bytes_read = file, 0

    def array(self, key: str) -> Array:
        try:
            # NumPy reads in small steps, each of which would be a request to an object store.
            ahead = 1 << 16 if self._file.is_local else 8 << 20
            with io.BufferedReader(self._file.open(), ahead) as file, np.load(file) as arrays:
                array: Array = arrays[key]
        except _DAMAGE as error:
            raise DamagedFileError(self._file) from error
        self.bytes_read += array.nbytes
        return array

    def verify(self) -> None:
        with io.BufferedReader(self._file.open(), 8 << 20) as file:
            try:
                is_whole = not zipfile.ZipFile(file).testzip()
            except _DAMAGE:
                is_whole = False
        if not is_whole:
            raise DamagedFileError(self._file)

    def ragged(self, key: str) -> Ragged:
        return Ragged(self.array(f"{key}.starts"), self.array(f"{key}.values"))

    def strings(self, key: str) -> pa.Array:
        return from_bytes(self.ragged(key))
