"""Reading any input (files, a table or a DataFrame) into chunks of tokens."""

import logging
import os
from collections.abc import Sequence

from pyspark.sql import DataFrame

from sisg_spark.corpus.input_stats import InputStats
from sisg_spark.corpus.reading import Reading
from sisg_spark.errors import TooLittleTextError, UsageError
from sisg_spark.sources.file_input import read_files
from sisg_spark.sources.frames import Rows, read_frame
from sisg_spark.sources.listing import Listing, list_input
from sisg_spark.sources.tables import loading
from sisg_spark.spark.cluster import Cluster
from sisg_spark.spark.failures import explained_failures
from sisg_spark.spark.versions import check_arrow
from sisg_spark.storage.location import Location
from sisg_spark.text.inline_labels import LABEL_PREFIX

log = logging.getLogger(__name__)
Source = DataFrame | Sequence["str | os.PathLike[str]"]  # with no paths, --table is read


def read(
    cluster: Cluster,
    source: Source,
    reading: Reading,
    folder: Location,
    learnt: frozenset[str] = frozenset(),
    *,
    ours: list[Location],
) -> InputStats:
    """Tokenise the source into `folder`, without the files whose digests are in `learnt`.

    What we wrote in the folders `ours` is not input.
    """
    log.debug("Reading the input.")
    with explained_failures():
        if not isinstance(source, Sequence):
            reading.check_flags([])
            rows = Rows(source, "The DataFrame", {"format": "DataFrame"})
            stats = read_frame(cluster, rows, reading, folder)
        elif not source:
            reading.check_flags([])
            rows = loading.by_name(cluster.spark, str(reading.table))
            stats = read_frame(cluster, rows, reading, folder)
        else:
            paths = [cluster.locate(path) for path in source]
            listing = list_input(paths, reading, ours)
            stats = _read_listing(cluster, listing, reading, folder, learnt)
    for warning in stats.warnings():
        log.warning(warning)
    _check_trainable(stats, reading)
    return stats


def _read_listing(
    cluster: Cluster, listing: Listing, reading: Reading, folder: Location, learnt: frozenset[str]
) -> InputStats:
    stats = InputStats(skipped_files=len(listing.skipped))
    if listing.skipped:
        examples = ", ".join(map(str, listing.skipped[:3]))
        log.warning(
            f"Skipped {len(listing.skipped):,} file(s) that are hidden or only describe the data, "
            f"such as {examples}. Name a file as an input to read it."
        )
    for table in listing.tables:
        check_arrow(cluster.spark)
        rows = loading.by_path(cluster, table, reading)
        stats.add(read_frame(cluster, rows, reading, folder))
    for files in listing.files:
        stats.add(read_files(cluster, files, reading, folder, learnt))
    return stats


def _check_trainable(stats: InputStats, reading: Reading) -> None:
    if not stats.chunks and stats.learnt_files:
        return  # this is an update with nothing new to learn
    if stats.unlabelled_rows and not stats.labels:
        where = f"in the column {reading.label}" if reading.label else f"that starts {LABEL_PREFIX}"
        raise UsageError(f"No row with words has a label {where}. Check --label.")
    if len(stats.labels) == 1:
        raise UsageError("Every row has the same label, and a classifier needs two or more.")
    if not stats.chunks:
        narrowed = ", --where and --sample" if reading.where or reading.sample < 1 else ""
        raise TooLittleTextError(f"The input is empty: it has no words. Check its path{narrowed}.")
    if stats.sentences == stats.tokens - stats.overlong_tokens and not stats.labels:
        raise TooLittleTextError(
            f"No word has a neighbour: each of the {stats.sentences:,} sentences is one token. "
            "Put a whole text on a line, or check --column."
        )
    is_mixed = 0 < stats.ready_made_tokens < stats.tokens
    if is_mixed and reading.tokenizer.name == "words":
        raise UsageError(
            "The input mixes ready-made tokens with text. Choose one kind with --column, "
            "or use --tokenizer whitespace."
        )
