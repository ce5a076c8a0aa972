"""A model in storage: found by its folder or through a root, checked, and read."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from sisg_spark.errors import UsageError
from sisg_spark.model.format import TABLES, Manifest, StoredFile, damaged, read_manifest, read_table
from sisg_spark.model.root import Root
from sisg_spark.model.unpacking import unpack, verify
from sisg_spark.model.vectors import Vectors
from sisg_spark.ragged import Array
from sisg_spark.storage import Location


class Stored(NamedTuple):
    location: Location  # the model's own folder, never a root
    manifest: Manifest

    @staticmethod
    def at(location: Location, version: str | None = None) -> "Stored":
        """Read the manifest of a model, or of a root's current version or its `version`."""
        if pointer := Root(location).pointer():
            version = pointer.find(version or pointer.current).version
            location = Root(location).folder(version)
        manifest = read_manifest(location)
        if version not in (None, manifest.version):
            if pointer:
                raise damaged(location, f"it holds version {manifest.version}")
            raise UsageError(f"{location} is version {manifest.version}, not {version}.")
        return Stored(location, manifest)

    @staticmethod
    def checked(location: Location, version: str | None = None) -> "Stored":
        """Do as `at` does, and check the files against the manifest."""
        model = Stored.at(location, version)
        verify(*model)
        return model

    @property
    def offset(self) -> Array:
        """What centring took from every input row."""
        return np.array(self.manifest.offset or [0] * self.manifest.dim, np.float32)

    def has(self, table: str) -> bool:
        """Users may delete a table that look-up does without."""
        return bool(self.manifest.table(table) and (self.location / table).entries())

    def present_files(self) -> list[StoredFile]:
        tables = {"words", "subwords", *filter(self.has, TABLES)}
        return [file for file in self.manifest.files if file.table in tables]

    def read(self, table: str) -> Iterator[dict[str, Any]]:
        return read_table(self.location, self.manifest, table)

    def vectors(self) -> Vectors:
        return Vectors(unpack(self.location, self.manifest))
