"""A model in the form that Spark's tasks carry: only its location and its version."""

from dataclasses import dataclass, replace
from typing import Self

from sisg_spark.errors import UsageError
from sisg_spark.storage.location import Location


@dataclass(frozen=True)
class Served:
    """Word vectors and classifiers each add how a process opens the model."""

    location: Location
    version: str

    def without_secrets(self) -> Self:
        """Return a copy with no keys to the store, for a pickle that the user may keep."""
        return replace(self, location=self.location.without_secrets())

    def check_not_replaced(self, found_version: str) -> None:
        if found_version != self.version:
            raise UsageError(
                f"The model at {self.location} was replaced after it was registered, and this "
                f"machine has no copy of version {self.version}. Register it again."
            )
