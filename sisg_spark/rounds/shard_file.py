"""A shard's file: its rows as float32, and then again the excerpt that held-out examples use.

The excerpt lets the loss be measured without reading the whole model.
"""

import numpy as np

from sisg_spark.ragged import Array
from sisg_spark.rounds.plan import Shard
from sisg_spark.storage.location import LocalCopy, Location, unique

_FLOAT = np.dtype("<f4")


def weight_bytes(shard: Shard, dim: int) -> int:
    return shard.rows * dim * _FLOAT.itemsize


def write(folder: Location, number: int, values: Array, excerpt: Array) -> tuple[str, int]:
    """Return the new file's name and size."""
    name = f"shard-{number}-{unique()}"
    with (folder / name).create() as file:
        return name, sum(file.write(v.reshape(-1).view(np.uint8).data) for v in (values, excerpt))


def read(file: Location, shard: Shard, dim: int) -> Array:
    return file.read_into(np.empty((shard.rows, dim), _FLOAT))


def mapped(file: LocalCopy, shard: Shard, dim: int) -> Array:
    return np.frombuffer(file.map(), _FLOAT, shard.rows * dim).reshape(-1, dim)


def read_excerpt(file: Location, shard: Shard, dim: int, rows: int) -> Array:
    content = file.read(weight_bytes(shard, dim), rows * dim * _FLOAT.itemsize)
    return np.frombuffer(content, _FLOAT).reshape(rows, dim)
