"""Delta Lake, through deltalake, which reads the log. Our own tasks then read the files."""

from urllib.parse import unquote

import numpy as np
import pyarrow as pa
from deltalake import DeltaTable

from sisg_spark.lakehouse.dataset import DataFile, Dataset
from sisg_spark.storage.location import Location
from sisg_spark.storage.schemes import has_scheme


def snapshot(place: Location) -> Dataset:
    table = DeltaTable(str(place), storage_options=_options(place))
    schema, actions = pa.schema(table.schema().to_arrow()), pa.table(table.get_add_actions())
    deleted, root = {}, unquote(table.table_uri).rstrip("/") + "/"
    if "deletionVectors" in (table.protocol().reader_features or []):
        for batch in pa.RecordBatchReader.from_stream(table.deletion_vectors()):
            for uri, is_kept in zip(batch["filepath"], batch["selection_vector"], strict=True):
                mask = is_kept.values.to_numpy(zero_copy_only=False)
                deleted[unquote(uri.as_py()).removeprefix(root)] = np.flatnonzero(~mask)
    files = []
    for path, size in zip(
        *actions.select(["path", "size_bytes"]).to_pydict().values(), strict=True
    ):
        file = Location.of(unquote(path)) if has_scheme(path) else place / unquote(path)
        files.append(DataFile(file, size, deleted.pop(unquote(path), None)))
    if deleted:
        raise ValueError(f"it deletes rows of {min(deleted)}, which it does not list")
    names = table.metadata().partition_columns if files else []
    values = actions["partition"].combine_chunks().flatten() if names else []
    partitions = pa.table(values, names)
    return Dataset.of("delta", files, partitions, schema, str(place), table.version())


def _options(place: Location) -> dict[str, str]:
    """deltalake has the same client for object stores as obstore, and so the same options."""
    options = dict(place.options)
    if any(value.startswith("http:") for value in options.values()):
        options["allow_http"] = "true"
    return options
