"""From files of one format to chunks of tokens."""

import importlib
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from pyspark.sql import SparkSession

from sisg_spark.corpus.input_stats import InputStats
from sisg_spark.corpus.reading import Reading
from sisg_spark.sources.files import Files
from sisg_spark.sources.filters import can_filter, refuse_file_functions
from sisg_spark.sources.formats import FORMATS
from sisg_spark.sources.frames import READING_JOB, Rows, read_frame
from sisg_spark.sources.partitions import FILE, Partitions
from sisg_spark.sources.scan import Scan
from sisg_spark.sources.scan_frame import ScanFrame
from sisg_spark.sources.spark_files import committed_files
from sisg_spark.sources.split_task import read_splits
from sisg_spark.sources.splits import plan_splits
from sisg_spark.spark.cluster import Cluster
from sisg_spark.spark.versions import check_arrow
from sisg_spark.storage.location import Location


def read_files(
    cluster: Cluster, listed: Files, reading: Reading, folder: Location, learnt: frozenset[str]
) -> InputStats:
    """Tokenise the files into `folder`, without those whose digests are in `learnt`."""
    listed = listed._replace(files=committed_files(cluster.spark, listed))
    new = listed.without(learnt, reading)
    stats = InputStats(learnt_files=len(listed.files) - len(new.files))
    if not new.files:
        return stats

    partitions = Partitions(cluster.spark, listed)
    filters_partitions = _may_filter_partitions(cluster.spark, listed, reading.where)
    files = new
    if reading.where and filters_partitions:
        # Whole files are chosen first if that is enough, since inferring columns would open each.
        passing = partitions.files_passing(reading.where, new.files)
        if passing is not None:
            files = new._replace(files=passing)
            reading = replace(reading, where=None)  # every row of these files passes
    if not files.files:
        return stats

    description = {
        "format": files.format,
        "files": len(files.files),
        "pruned_files": len(new.files) - len(files.files),
    }
    chosen = _ChosenFiles(files, partitions, description)
    loader = FORMATS[files.format].loader
    if loader:
        stats.add(_read_with_spark(cluster, chosen, reading, folder, loader))
    else:
        stats.add(_read_ourselves(cluster, chosen, reading, folder, filters_partitions))
    if stats.inputs:
        stats.whole_files = files.digests(reading, stats.inputs[0]["columns"])
    return stats


@dataclass(frozen=True)
class _ChosenFiles:
    files: Files
    partitions: Partitions
    description: dict[str, Any]  # what the manifest records of them

    @property
    def name(self) -> Location:
        """Messages call the input by its first file."""
        return self.files.files[0].location


def _may_filter_partitions(spark: SparkSession, files: Files, where: str | None) -> bool:
    """Spark needs the store's jar to list partitions, so do without if the condition allows it."""
    if not where or not files.is_partitioned:
        return False
    reader = FORMATS[files.format].reader
    if reader is None or not reader.FIXED_COLUMNS:
        return True
    schema = ", ".join(f"{name} string" for name in reader.FIXED_COLUMNS)
    return not can_filter(spark.createDataFrame([], schema), where)


def _read_with_spark(
    cluster: Cluster, chosen: _ChosenFiles, reading: Reading, folder: Location, loader: str
) -> InputStats:
    check_arrow(cluster.spark)
    module = importlib.import_module(f"sisg_spark.sources.formats.{loader}")
    frame, loading_stats = module.load(cluster, chosen.files, reading, folder)
    rows = Rows(frame, chosen.name, chosen.description, chosen.partitions.names, counts_nulls=True)
    stats = read_frame(cluster, rows, reading, folder)
    stats.add(loading_stats)
    return stats


def _read_ourselves(
    cluster: Cluster,
    chosen: _ChosenFiles,
    reading: Reading,
    folder: Location,
    filters_partitions: bool,
) -> InputStats:
    scan = Scan.of(chosen.files, reading)
    if scan is None:
        return InputStats()
    tasks = plan_splits(chosen.files.files, cluster.slots)
    needs_partitions = scan.asked_partitions or scan.label_partition
    if not reading.where and not needs_partitions:
        stats = InputStats(inputs=[chosen.description | {"columns": list(scan.reading.column)}])
        for task_stats in cluster.map(READING_JOB, partial(read_splits, folder, scan), tasks):
            stats.add(task_stats)
        return stats

    # Only Spark can evaluate the filter, or give the value of a partition.
    check_arrow(cluster.spark)
    refuse_file_functions(reading.where)
    scanned = ScanFrame(cluster, scan, tasks, folder)
    frame = scanned.with_inferred_types() if reading.where else scanned.strings
    if needs_partitions or filters_partitions:
        frame = chosen.partitions.added_to(frame)
    written_label = scanned.written_label if reading.where else None
    rows = Rows(frame.drop(FILE), chosen.name, chosen.description, written_label=written_label)
    reading = replace(reading, column=(*scan.reading.column, *scan.asked_partitions))
    stats = read_frame(cluster, rows, reading, folder)
    stats.add(scanned.invalid_bytes())
    return stats
