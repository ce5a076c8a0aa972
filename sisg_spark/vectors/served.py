"""Word vectors as Spark's tasks carry them, and opening them in a task."""

from dataclasses import dataclass
from functools import lru_cache

from sisg_spark.model.format import read_manifest
from sisg_spark.model.served import Served
from sisg_spark.vectors.mapped import map_if_cached, map_model
from sisg_spark.vectors.vectors import Vectors


@dataclass(frozen=True)
class ServedModel(Served):
    @property
    def vectors(self) -> Vectors:
        """The model's vectors, which each Python process opens once."""
        return _open(self)


@lru_cache(maxsize=16)
def _open(model: ServedModel) -> Vectors:
    mapped = map_if_cached(model.version)
    if mapped:
        return Vectors(mapped)

    manifest = read_manifest(model.location)
    model.check_not_replaced(manifest.version)
    return Vectors(map_model(model.location, manifest))
