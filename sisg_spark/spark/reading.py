"""The one reader: files or a DataFrame in, chunks of tokens out."""

import os
from collections.abc import Iterable, Sequence
from functools import partial

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql.types import StringType

from sisg_spark.corpus.chunks import Reading, read_files, read_texts
from sisg_spark.corpus.listing import list_files
from sisg_spark.corpus.passages import share_out
from sisg_spark.errors import UsageError
from sisg_spark.progress import Progress
from sisg_spark.rounds.workspace import Workspace
from sisg_spark.settings import Settings
from sisg_spark.spark.cluster import Cluster
from sisg_spark.spark.session import locate
from sisg_spark.storage import Location
from sisg_spark.text.tokenizers import LONGEST_TOKEN

Source = DataFrame | Sequence["str | os.PathLike[str]"]


def read(
    cluster: Cluster,
    source: Source,
    settings: Settings,
    workspace: Workspace,
    folder: Location,
    progress: Progress,
) -> Reading:
    if isinstance(source, DataFrame):
        parts = _read_frame(cluster, source, settings, folder)
    else:
        paths = [locate(cluster.spark, path, settings) for path in source]
        ours = [workspace.stage.output, workspace.stage.beside, workspace.folder]
        tasks = share_out(list_files(paths, ours, progress.warn), cluster.slots)
        parts = cluster.map(partial(read_files, folder, settings), tasks)
    reading = Reading()
    for part in parts:
        reading.add(part)
    if reading.invalid_bytes:
        progress.warn(
            f"Replaced {reading.invalid_bytes:,} invalid byte(s), some in {reading.invalid_in[0]}. "
            "If that is in another encoding, name it with --encoding."
        )
    if reading.overlong_tokens:
        progress.warn(
            f"Skipped {reading.overlong_tokens:,} token(s) of over {LONGEST_TOKEN} characters."
        )
    if not reading.chunks:
        raise UsageError("The input is empty: it holds no words. Check the path and the column.")
    return reading


def _read_frame(
    cluster: Cluster, frame: DataFrame, settings: Settings, folder: Location
) -> list[Reading]:
    names = [field.name for field in frame.schema if isinstance(field.dataType, StringType)]
    if len(names) != 1:
        raise UsageError(f"Select the one column of text among {', '.join(frame.columns)}.")

    def tokenise(batches: Iterable[pa.RecordBatch]) -> Reading:
        return read_texts(folder, settings, (batch.column(0) for batch in batches))

    # Spark does not check that its strings are UTF-8, so they cross to Arrow as bytes.
    return cluster.reduce(frame.select(frame[f"`{names[0]}`"].cast("binary")), tokenise)
