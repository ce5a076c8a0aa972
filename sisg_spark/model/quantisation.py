"""A serving copy of a model: only the look-up tables, with 8 bits for each number.

Every number of a table is moved to the nearest of 255 levels. The columns are still array<float>,
so any Parquet reader reads them, but Parquet's dictionary encoding stores a byte for each.
"""

from dataclasses import replace

import numpy as np

from sisg_spark.model.format import (
    TOKEN_TABLES,
    VECTOR_TABLES,
    Part,
    StoredFile,
    empty_subwords,
    read_checked,
    write_part,
)
from sisg_spark.model.pruning import Pruning
from sisg_spark.model.staging import new_model
from sisg_spark.model.stored import StoredModel
from sisg_spark.ragged import Array
from sisg_spark.storage.location import Location

_LEVELS_EACH_SIDE = 127  # With zero between them, that makes 255.


def compress(source: Location, output: Location, *, overwrite: bool) -> None:
    model = StoredModel.checked(source)
    manifest = model.manifest
    pruning = Pruning.of(model)
    if pruning:
        corpus = dict(manifest.corpus)
        corpus.pop("precision_at_1", None)  # which was that of the whole model
        manifest = replace(manifest, classifier=pruning.rules, corpus=corpus)
    with new_model(output, overwrite=overwrite, sources=[model.location]) as staging:
        files: list[StoredFile] = []
        levels_by_table = {}
        for table in VECTOR_TABLES:
            levels = _levels(model, table)
            levels_by_table[table] = levels.tolist()
            midpoints = (levels[1:] + levels[:-1]) / 2
            for batch in pruning.rows(table) if pruning else model.read(table):
                nearest = np.searchsorted(midpoints, batch["vector"])
                batch["vector"] = levels[nearest]
                files.append(write_part(staging.folder, table, len(files), batch, quantised=True))
        if not any(file.table == "subwords" for file in files):
            files.append(write_part(staging.folder, "subwords", 0, empty_subwords(manifest.dim)))
        for file in manifest.files:
            if file.table in ("labels", *TOKEN_TABLES):
                (staging.folder / file.table).make_folder()
                part = Part(file.table, file.rows, read_checked(model.location, file))
                files.append(part.write(staging.folder, len(files)))
        staging.install(replace(manifest, levels=levels_by_table, files=files))


def _levels(model: StoredModel, table: str) -> Array:
    """Return levels that are about evenly spaced near zero, and ever wider out to the largest.

    They are `typical * sinh(x)` for evenly spaced x, where `typical` is twice the root mean square.
    """
    largest = 0.0
    sum_of_squares = 0.0
    for batch in model.read(table):
        largest = max(largest, float(np.abs(batch["vector"]).max()))
        sum_of_squares += float(np.square(batch["vector"]).sum(dtype=np.float64))
    count = max(model.manifest.rows(table) * model.manifest.dim, 1)
    typical = 2 * np.sqrt(sum_of_squares / count) or 1.0
    reach = np.arcsinh(max(largest / typical, 1))
    even = np.arange(-_LEVELS_EACH_SIDE, _LEVELS_EACH_SIDE + 1) / _LEVELS_EACH_SIDE * reach
    levels: Array = (typical * np.sinh(even)).astype(np.float32)
    return levels
