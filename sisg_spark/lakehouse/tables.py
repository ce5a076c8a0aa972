"""Telling a table from a folder of Parquet, whose files would include deleted rows."""

import contextlib
import importlib
import re

from sisg_spark.errors import SisgError, UsageError
from sisg_spark.lakehouse.dataset import Dataset
from sisg_spark.storage.location import Location
from sisg_spark.storage.parallel import in_parallel

_MARKS = {"_delta_log": "Delta", ".hoodie": "Hudi", "snapshot/LATEST": "Paimon"}
_HIVE_ACID = re.compile(r"/(base_\d{7}|(delete_)?delta_\d{7}_\d{7})[^/]*/bucket_")
_USE_SPARK = "Read it through Spark's connector, with --table or as a DataFrame."


def table_at(place: Location) -> Dataset | None:
    """Return the live files of the table that is here, if there is one."""
    if not (kind := "Iceberg" if place.name.endswith(".metadata.json") else _kind(place)):
        return None
    if kind not in ("Delta", "Iceberg"):
        raise UsageError(f"{place} is a {kind} table, not a folder of files. {_USE_SPARK}")
    try:
        library = importlib.import_module(f"sisg_spark.lakehouse.{kind.lower()}")
        dataset: Dataset = library.snapshot(place)
    except (SisgError, ConnectionError, PermissionError):
        raise
    except Exception as error:  # each library has kinds of its own, and may not be installed
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise UsageError(f"Cannot read the {kind} table {place}: {cause}. {_USE_SPARK}") from error
    return dataset


def refuse_parts(files: list[Location]) -> None:
    """Refuse files that belong to a table which was not itself named."""
    folders: dict[Location, None] = {}
    for file in files:
        if _HIVE_ACID.search(file.path):
            raise UsageError(f"{file} belongs to a transactional Hive table. {_USE_SPARK}")
        while (file := file.parent) not in folders:
            folders[file] = None
    candidates = [folder for folder in folders if "=" not in folder.name]
    for folder, kind in zip(candidates, in_parallel(_kind, candidates), strict=True):
        if kind:
            raise UsageError(
                f"The input has files of the {kind} table {folder}, and they may hold deleted "
                "rows. Name the table itself, and choose its rows with --where."
            )


def _kind(folder: Location) -> str | None:
    with contextlib.suppress(PermissionError):  # as for folders above the user's own
        if not (entry := folder.stat()) or entry.size is not None:
            return None
        if marked := [kind for mark, kind in _MARKS.items() if (folder / mark).exists()]:
            return marked[0]
        entry = (metadata := folder / "metadata").stat()
        names = [each.name for each in metadata.entries()] if entry and entry.size is None else []
        if any(re.fullmatch(r"v?\d+(-.*)?(\.gz)?\.metadata\.json", name) for name in names):
            return "Iceberg"
    return None
