"""JSON, which Spark reads. A file that it would misread is first rewritten in the work folder."""

import re
from functools import partial

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from sisg_spark.corpus.input_stats import InputStats
from sisg_spark.corpus.reading import Reading
from sisg_spark.ragged import deal
from sisg_spark.sources.files import DataFile, Files
from sisg_spark.sources.filters import refuse_file_functions
from sisg_spark.sources.formats.json_rewrite import refuse_pandas_layout, rewrite
from sisg_spark.sources.spark_files import has_plain_name, load_files, path_of
from sisg_spark.spark.cluster import Cluster
from sisg_spark.storage.decoding import canonical
from sisg_spark.storage.location import Location, unique

_CODEC_THAT_SPARK_MAY_LACK = re.compile(r".*\.(zst|zstd|xz|gzip)", re.IGNORECASE)
_LINE = "__line"


def load(
    cluster: Cluster, files: Files, reading: Reading, folder: Location
) -> tuple[DataFrame, InputStats]:
    """Return the rows, and the count of invalid bytes in the files that were rewritten."""
    refuse_pandas_layout(files.files[0].location, reading.encoding)
    regular = _regular_files(cluster.spark, files.files, reading.encoding)
    regular_places = {file.location for file in regular}
    irregular = [file for file in files.files if file.location not in regular_places]
    if irregular:
        refuse_file_functions(reading.where)
    copies, stats = _rewrite_all(cluster, irregular, reading, folder)
    frame = load_files(
        cluster.spark, "json", regular + copies, mode="FAILFAST", allowUnquotedControlChars=True
    )
    return frame, stats


def _regular_files(spark: SparkSession, files: list[DataFile], encoding: str) -> list[DataFile]:
    """Return the files that Spark can open, and in which it would read every line in full."""
    openable = [file for file in files if _can_open(file.location.name)]
    if not openable or canonical(encoding) != "utf-8":
        return []
    found = load_files(spark, "text", openable, schema=f"{_LINE} string", select=_irregular_lines)
    irregular_paths = {path_of(row.file_path) for row in found.distinct().collect()}
    return [file for file in openable if file.location.path not in irregular_paths]


def _can_open(name: str) -> bool:
    return has_plain_name(name) and not _CODEC_THAT_SPARK_MAY_LACK.fullmatch(name)


def _irregular_lines(lines: DataFrame) -> DataFrame:
    """Return the file of each line that is not exactly one object, or one array of objects.

    Spark's JSON reader cannot be asked, because it ignores whatever follows a line's first value.
    """
    line = F.col(_LINE)
    is_blank = line.rlike(r"^[ \t]*$")
    starts_an_object = line.rlike(r"^[ \t]*(\[[ \t]*)?\{")
    value_count = F.json_array_length(F.concat(F.lit("["), line, F.lit("]")))  # NULL if malformed
    # This replaces nothing, but it decodes the line, and that changes any invalid byte.
    is_utf8 = F.regexp_replace(line, r"\A", "") == line
    is_regular = starts_an_object & value_count.eqNullSafe(1) & is_utf8
    return lines.where(~is_blank & ~is_regular).select("_metadata.file_path")


def _rewrite_all(
    cluster: Cluster, files: list[DataFile], reading: Reading, folder: Location
) -> tuple[list[DataFile], InputStats]:
    """Each copy lies in the same partition folders as its file, so it has the same columns."""
    base = folder / f"json-{unique()}"
    copies = []
    for number, file in enumerate(files):
        parent = base / file.folders if file.folders else base
        copies.append(file._replace(location=parent / f"{number}.json", base=base))
    tasks = deal(list(zip(files, copies, strict=True)), cluster.slots)
    stats = InputStats()
    for task_stats in cluster.map("decode the JSON", partial(_rewrite_task, reading), tasks):
        stats.add(task_stats)
    return copies, stats


def _rewrite_task(reading: Reading, pairs: list[tuple[DataFile, DataFile]]) -> InputStats:
    stats = InputStats()
    for file, copy in pairs:
        invalid_bytes = rewrite(file, copy.location, reading)
        stats.note_invalid(invalid_bytes, file.location)
    return stats
