"""A worker's file of deltas: the records of kernels/deltas.py, shard after shard."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from sisg_spark.kernels.deltas import delta_type
from sisg_spark.ragged import Array
from sisg_spark.storage.location import Location, unique


class DeltasFile(NamedTuple):
    name: str
    sizes: list[int]  # bytes for each shard

    @staticmethod
    def write(folder: Location, shards: int, deltas: Iterable[tuple[int, Array]]) -> "DeltasFile":
        """Write (shard, records) pairs, which come in the order of the shards."""
        written = DeltasFile(f"deltas-{unique()}", [0] * shards)
        with (folder / written.name).create() as file:
            for shard, records in deltas:
                written.sizes[shard] = file.write(records.view(np.uint8).data)
        return written

    def read(self, folder: Location, shard: int, dim: int) -> Array:
        start, size = sum(self.sizes[:shard]), self.sizes[shard]
        content = (folder / self.name).read(start, size) if size else b""
        return np.frombuffer(content, delta_type(dim))
