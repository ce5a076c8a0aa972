"""The one reader: files, a table or a DataFrame in, chunks of tokens out."""

import logging
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import pyarrow as pa
from pyspark.errors import AnalysisException, ParseException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import ArrayType, BinaryType, DataType, StringType, StructType

from sisg_spark.corpus.chunks import InputStats, read_columns, read_files
from sisg_spark.errors import TooLittleTextError, UsageError
from sisg_spark.settings import Settings
from sisg_spark.sources import filtering
from sisg_spark.sources.columns import as_bytes, choose_columns
from sisg_spark.sources.listing import list_files
from sisg_spark.sources.splits import Split, plan_splits
from sisg_spark.spark.cluster import Cluster
from sisg_spark.storage.location import Location

log = logging.getLogger(__name__)
_JOB = "read the input"
Source = DataFrame | Sequence["str | os.PathLike[str]"]  # no paths means the settings' table


def read(
    cluster: Cluster, source: Source, settings: Settings, folder: Location, ours: list[Location]
) -> InputStats:
    """Tokenise the source into `folder`. Files in the folders `ours` are not input."""
    log.debug("Reading the input.")
    if isinstance(source, DataFrame) or not source:
        frame = source if isinstance(source, DataFrame) else _table(cluster, str(settings.table))
        parts = _read_frame(cluster, frame, settings, folder)
    else:
        paths = [cluster.locate(path, settings) for path in source]
        tasks = plan_splits(list_files(paths, ours), cluster.slots)
        if settings.where and tasks:
            parts = _read_filtered_files(cluster, tasks, settings, folder)
        else:
            parts = cluster.map(_JOB, partial(read_files, folder, settings), tasks)
    stats = InputStats()
    for part in parts:
        stats.add(part)
    for warning in stats.warnings():
        log.warning(warning)
    if not stats.chunks:
        narrowed = ", --where and --sample" if settings.where or settings.sample < 1 else ""
        raise TooLittleTextError(f"The input is empty: it has no words. Check its path{narrowed}.")
    if 0 < stats.ready_made_tokens < stats.tokens and settings.tokenizer != "whitespace":
        raise UsageError(
            "The input mixes ready-made tokens with text. Choose one kind with --column, "
            "or use --tokenizer whitespace."
        )
    return stats


def _table(cluster: Cluster, name: str) -> DataFrame:
    try:
        return cluster.spark.table(name)
    except (AnalysisException, ParseException) as error:
        raise UsageError(f"Cannot read the table {name}: {_first_line(error)}") from None


def _read_frame(
    cluster: Cluster, frame: DataFrame, settings: Settings, folder: Location
) -> list[InputStats]:
    if frame.isStreaming:
        raise UsageError("Training needs a batch DataFrame, and this one is streaming.")
    schema = pa.schema(_arrow_type(frame.schema))
    paths = choose_columns(schema, settings.column, settings.table or "The DataFrame")
    if settings.where:
        frame = _filtered(frame, settings.where, frame.columns)
    if settings.sample < 1:
        frame = frame.sample(fraction=settings.sample, seed=settings.seed)
    texts = frame.select([_column(path).alias(f"text{at}") for at, path in enumerate(paths)])
    # Spark does not check that its strings are UTF-8, so they cross to Arrow as bytes.
    raw = [
        F.col(name).cast("array<binary>" if kind.startswith("array") else "binary")
        for name, kind in texts.dtypes
    ]

    def tokenise(batches: Iterable[pa.RecordBatch]) -> InputStats:
        return read_columns(folder, settings, (as_bytes(c) for b in batches for c in b.columns))

    return cluster.reduce(_JOB, texts.select(raw), tokenise)


def _read_filtered_files(
    cluster: Cluster, tasks: list[list[Split]], settings: Settings, folder: Location
) -> list[InputStats]:
    [(columns, names)] = cluster.map(_JOB, partial(filtering.filter_columns, settings), tasks[:1])
    schema = from_arrow_schema(pa.schema([*columns, *filtering.CARRIED]))
    rows = cluster.frame(partial(filtering.rows_to_filter, settings, columns), tasks, schema)
    _filtered(rows, str(settings.where), names)
    kept = rows.where(F.col(filtering.INVALID).isNotNull() | F.expr(str(settings.where)))

    def tokenise(batches: Iterable[pa.RecordBatch]) -> InputStats:
        stats = InputStats()

        def texts() -> Iterator[pa.Array]:
            for batch in batches:
                for row in batch.filter(batch[filtering.INVALID].is_valid()).to_pylist():
                    stats.note_invalid(row[filtering.INVALID], row[filtering.FILE])
                for name in (filtering.TEXT, filtering.TOKENS):
                    yield as_bytes(batch[name].drop_null())

        stats.add(read_columns(folder, settings, texts()))
        return stats

    return cluster.reduce(_JOB, kept.select(filtering.CARRIED.names), tokenise)


def _filtered(frame: DataFrame, where: str, columns: list[str]) -> DataFrame:
    try:
        return frame.where(where)
    except (AnalysisException, ParseException) as error:
        raise UsageError(
            f"--where cannot be applied: {_first_line(error)} The columns are {', '.join(columns)}."
        ) from None


def _first_line(error: Exception) -> str:
    return str(error).strip().splitlines()[0].split(" Did you mean")[0].split(" SQLSTATE")[0]


def _column(path: list[str]) -> Column:
    return F.col(".".join(f"`{name.replace('`', '``')}`" for name in path))


def _arrow_type(kind: DataType) -> pa.DataType:
    """Translate just enough to tell text from the rest: not every Spark type has an Arrow one."""
    if isinstance(kind, StructType):
        return pa.struct([(field.name, _arrow_type(field.dataType)) for field in kind])
    if isinstance(kind, ArrayType):
        return pa.list_(_arrow_type(kind.elementType))
    if isinstance(kind, StringType | BinaryType):
        return pa.string() if isinstance(kind, StringType) else pa.binary()
    return pa.opaque(pa.int8(), kind.simpleString(), "Spark")
