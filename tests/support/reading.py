"""The executors' side of reading files, with no Spark."""

from collections import Counter
from itertools import pairwise

from sisg_spark import Settings
from sisg_spark.corpus.chunks import InputStats, read_files
from sisg_spark.sources import json_lines, splits, wikipedia
from sisg_spark.sources.listing import list_files
from sisg_spark.storage.arrays import ArrayFile
from sisg_spark.storage.location import Location


def read(folder, content, slots=1, name="text", **settings):
    """Write a file and return its stats and its sentences."""
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    files, stats = list_files([Location.of(folder / name)], []), InputStats()
    for task in splits.plan_splits(files, slots):
        stats.add(read_files(Location.of(folder), Settings(**settings), task))
    sentences = Counter()
    for chunk in (ArrayFile(Location.of(folder / name)) for name in stats.chunks):
        starts, ids = chunk.ragged("sentences")
        words = chunk.strings("words").take(ids).to_pylist()
        sentences.update(" ".join(words[start:stop]) for start, stop in pairwise(starts))
    return stats, sentences


def shrink_blocks(patch, size):
    """Make small files fall into many splits."""
    for module in (splits, json_lines, wikipedia):
        patch.setattr(module, "BLOCK_BYTES", size)
    patch.setattr(splits, "_LOOKAHEAD", size // 2)
    patch.setattr(splits, "_OPENING_BYTES", 0)
