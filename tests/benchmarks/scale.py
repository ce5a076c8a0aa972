"""How time and memory grow with executors, text, vocabulary and distinct tokens.

scale.py executors|workers|small|routes|vocabulary|preparing|awkward|importing CORPUS
"""

import argparse
import gzip
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from measuring import BIN, measure, train

from sisg_spark.model import fasttext_format as layout

PREPARE = """
import sys, time
from pathlib import Path
from sisg_spark import Settings
from sisg_spark.sources.read import read
from sisg_spark.corpus.corpus import Corpus, Counting
from sisg_spark.corpus.reading import Reading
from sisg_spark.text.ngrams import Subwords
from sisg_spark.spark.cluster import cluster_of
from sisg_spark.spark.session import open_session
from sisg_spark.storage.location import Location
with open_session("local[2]", catalog=False, verbose=False) as spark:
    started, cluster, settings = time.perf_counter(), cluster_of(spark), Settings()
    folder = Location.of(sys.argv[2]).make_folder()
    text = read(cluster, [sys.argv[1]], Reading.of(settings), folder, ours=[])
    corpus = Corpus(cluster, folder, text, Counting.of(settings))
    corpus.vocabulary(Subwords(3, 6, 2_000_000)), corpus.streams
    seconds = time.perf_counter() - started
print(f"{text.tokens:,} tokens in {seconds:.1f} s: {text.tokens / seconds / 2:,.0f} a core-second")
"""
ROUTES = """
import sys, time
from functools import partial
from sisg_spark import Settings
from sisg_spark.embeddings.objective import Embeddings
from sisg_spark.spark.cluster import Cluster, RddCluster
from sisg_spark.sources.read import read
from sisg_spark.spark.session import open_session
from sisg_spark.storage.location import Location
from sisg_spark.training.driver import train_model
settings = Settings(dim=100, workers=2, overwrite=True)
with open_session("local[2]", catalog=False, verbose=False) as spark:
    for route in [RddCluster, Cluster] * 3:
        started, cluster = time.perf_counter(), route(spark)
        source = partial(read, cluster, [sys.argv[1]], ours=[])
        output = Location.of(sys.argv[2])
        rounds = len(train_model(cluster, Embeddings(), source, output, settings).rounds)
        print(f"{route.__name__}: {rounds} rounds in {time.perf_counter() - started:.1f} s")
"""
COUNT = """
import sys
from pyspark.sql import SparkSession, functions as F
lines = SparkSession.builder.getOrCreate().read.text(sys.argv[1])
print(lines.select(F.explode(F.split("value", " "))).groupBy("col").count().count())
"""


def report(name, measured, manifest):
    rounds = manifest["rounds"]
    spent = {key: sum(r[key] for r in rounds) for key in rounds[0] if key.endswith("seconds")}
    moved = sum(r["bytes_read"] + r["bytes_written"] for r in rounds) / 1e9
    print(
        f"{name}: {manifest['corpus']['tokens']:,} tokens, {manifest['corpus']['words']:,} words, "
        f"{measured.seconds:.0f} s, {measured.gigabytes:.2f} GB; {len(rounds)} rounds, "
        f"moving {moved:,.1f} GB;",
        ", ".join(f"{key} {seconds:.1f}" for key, seconds in spent.items()),
        flush=True,
    )
    return spent["seconds"]


def executors(corpus, folder):
    """Two one-core executors against one, with the default five epochs."""
    found = []
    for count in (1, 2):
        master = f"local-cluster[{count},1,1024]"
        measured, manifest = train(corpus, folder / "model", "--dim", 100, master=master)
        found.append((measured.seconds, report(f"{manifest['plan']}", measured, manifest)))
    whole, rounds = (one / two for one, two in zip(*found, strict=True))
    print(f"two executors: {rounds:.2f}x in the rounds, {whole:.2f}x for the whole command")


def workers(corpus, folder):
    """One epoch on the same two cores: 32 workers of one thread against one of two."""
    seconds = []
    for count in (1, 32):
        flags = ["--dim", 100, "--epochs", 1, "--workers", count]
        measured, manifest = train(corpus, folder / "model", *flags)
        report(f"{count} worker(s)", measured, manifest)
        seconds.append(measured.seconds)
    print(f"32 workers take {seconds[1] / seconds[0]:.2f}x the time")


def small(corpus, folder):
    """A megabyte with the default settings, against a job that only counts its words."""
    (folder / "text").write_bytes(corpus.read_bytes()[:1_000_000])
    (folder / "count.py").write_text(COUNT)
    train(folder / "text", folder / "model")
    submit = [BIN / "spark-submit", "--master", "local[2]", "--conf", "spark.ui.enabled=false"]
    for _ in range(3):
        counting = measure(*submit, folder / "count.py", folder / "text").seconds
        training = train(folder / "text", folder / "model")[0].seconds
        print(f"{training:.1f} s against {counting:.1f} s: {training / counting:.2f}x")


def routes(corpus, folder):
    """Tasks as RDDs against tasks as DataFrames, which Connect needs, on the same session."""
    (folder / "text").write_bytes(corpus.read_bytes()[:1_000_000])
    print(measure(sys.executable, "-c", ROUTES, folder / "text", folder / "model").output)


def write_random_words(path, words, repeats):
    random = np.random.default_rng(0)
    letters = random.integers(ord("a"), ord("z") + 1, (words, 10), dtype=np.uint8)
    letters[:, -1] = ord(" ")
    with path.open("ab") as file:
        for _ in range(repeats):
            shuffled = random.permutation(letters)
            shuffled[19::20, -1] = ord("\n")
            file.write(shuffled.tobytes())


def vocabulary(_, folder):
    """Weights of 14.4 GB, on executors whose Python may not even reserve a quarter of that."""
    write_random_words(folder / "text", 5_000_000, 1)
    flags = ["--dim", 300, "--epochs", 1, "--min-count", 1, "--rounds-per-epoch", 1]
    spark = ["--driver-memory", "1g", "--conf", "spark.executor.pyspark.memory=3400m"]
    measured, manifest = train(
        folder / "text", folder / "model", *flags, master="local-cluster[2,1,1024]", spark=spark
    )
    report(f"five million words, {manifest['plan']}", measured, manifest)


def preparing(corpus, folder):
    (folder / "text").write_bytes(corpus.read_bytes() * 10)
    measured = measure(sys.executable, "-c", PREPARE, folder / "text", folder / "work")
    print(f"{measured.output.strip()}, {measured.gigabytes:.2f} GB")


def awkward(corpus, folder):
    line = (corpus.read_bytes().replace(b"\n", b" ") * 2)[:100_000_000]
    (folder / "line").write_bytes(line)
    (folder / "line.gz").write_bytes(gzip.compress(line, 1))
    print(f"one line of 100 MB has {len(line.split()):,} tokens")
    for name in ("line", "line.gz"):
        report(name, *train(folder / name, folder / "model", "--dim", 32, "--epochs", 1))

    (folder / "ids").write_bytes(corpus.read_bytes())
    write_random_words(folder / "ids", 30_000_000, 1)
    dry_run = ["--input", folder / "ids", "--output", folder / "none", "--dry-run"]
    measured = measure(BIN / "sisg", "train", *dry_run)
    counted = re.search(r"words +(.*)", measured.output)[1]
    print(f"30 million ids: {counted}; {measured.seconds:.0f} s, {measured.gigabytes:.2f} GB")


def importing(_, folder):
    """Import a file of the published models' shape: 2 million words and buckets, 300 dimensions."""
    words, dim = 2_000_000, 300
    write_random_words(folder / "words", words, 1)
    rows = np.random.default_rng(0).random((10_000, dim), np.float32).tobytes()
    with (folder / "large.bin").open("wb") as file:
        file.write(layout.SIGNATURE.pack(layout.MAGIC, layout.VERSION))
        file.write(layout.ARGUMENTS.pack(dim, 5, 5, 5, 10, 1, 2, 1, words, 5, 5, 100, 1e-4))
        file.write(layout.DICTIONARY.pack(words, words, 0, words) + layout.PRUNING.pack(-1))
        entry = b"\0" + layout.ENTRY.pack(1, 0)
        file.write(entry.join((folder / "words").read_bytes().split()) + entry)
        for size in (2 * words, words):
            file.write(layout.QUANTISED.pack(False) + layout.SHAPE.pack(size, dim))
            file.writelines([rows] * (size // 10_000))
    measured = measure(BIN / "sisg", "import", folder / "large.bin", "--output", folder / "model")
    gigabytes = (folder / "large.bin").stat().st_size / 1e9
    print(f"import of {gigabytes:.1f} GB: {measured.seconds:.0f} s, {measured.gigabytes:.2f} GB")


if __name__ == "__main__":
    every = (executors, workers, small, routes, vocabulary, preparing, awkward, importing)
    parts = {part.__name__: part for part in every}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("corpus", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        parts[options.part](options.corpus, Path(temporary))
