"""The fuzzy join at scale: 100,000 garbled phrases of the corpus against a million.

    joins.py MODEL CORPUS [--rows N] [--peers]

The peers, sparse_dot_topn and MLlib's MinHash join, get only as many queries as they can bear.
"""

import argparse
import random
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import BIN, measure, summary
from tasks import characters, records_of, similarity_for

import sisg_spark
from sisg_spark.matching.tfidf import Pairs

START = """
import sys, sisg_spark
from pyspark.sql import SparkSession, functions as F
model, folder = sys.argv[1:]
spark = SparkSession.builder.config("spark.sql.shuffle.partitions", 8).getOrCreate()
left, right = (spark.read.parquet(f"{folder}/{side}") for side in ("left", "right"))
"""
OURS = """
found = sisg_spark.register(spark, model).match(left, right, "text", "text", k=10)
found = found.select("left.id", F.col("right.id").alias("found"), "similarity", "rank")
found.write.parquet(f"{folder}/out")
"""
MINHASH = """
from pyspark.ml.feature import HashingTF, MinHashLSH
grams = F.expr("transform(sequence(1, length(text) - 2), at -> substring(text, at, 3))")
hashing = HashingTF(inputCol="grams", outputCol="features", binary=True)
sides = left.where("id < 20"), right
left, right = (hashing.transform(side.withColumn("grams", grams)) for side in sides)
lsh = MinHashLSH(inputCol="features", outputCol="hashes", numHashTables=3, seed=0).fit(right)
pairs = lsh.approxSimilarityJoin(left, right, 0.7)
print("found", pairs.where("datasetA.id = datasetB.id").count())
"""


def phrases(corpus, count):
    """Return the rows, and queries: a row with a word dropped, a word added and two typos."""
    chance = random.Random(0)
    with corpus.open() as file:
        words = file.read(60 * count).split()
    rows = [words[at : at + chance.randint(4, 8)] for at in range(0, 8 * count, 8)]
    queries = []
    for row in rows[: count // 10]:
        text = " ".join(
            chance.sample([*chance.sample(row, len(row) - 1), chance.choice(words)], len(row))
        )
        for at in chance.sample(range(len(text)), 2):
            text = text[:at] + chance.choice("etaoinsr") + text[at + 1 :]
        queries.append(text)
    return [" ".join(row) for row in rows], queries


def exact_scores(model, rows, queries, sample):
    """Return the ten best scores of some queries, over every row."""
    rows, queries = records_of(rows), records_of(queries)
    similarity = similarity_for(model, rows, queries, meaning=0.1)
    asked = similarity.encode(queries.take(sample))
    best = np.zeros((len(sample), 0))
    for start in range(0, len(rows), 10_000):
        some = rows[start : start + 10_000]
        pairs = Pairs(*np.indices((len(sample), len(some))).reshape(2, -1))
        scores = similarity.of_values(asked, similarity.encode(some), pairs)
        best = np.hstack([best, scores.reshape(len(sample), -1)])
        best = -np.partition(-best, range(10))[:, :10]
    return best


def main(options, folder):
    rows, queries = phrases(options.corpus, options.rows)
    for name, texts in {"left": queries, "right": rows}.items():
        pd.DataFrame({"id": range(len(texts)), "text": texts}).to_parquet(
            folder / name, row_group_size=50_000
        )

    def submit(program):
        (folder / "job.py").write_text(START + program)
        spark = ["--master", "local[2]", "--conf", "spark.ui.enabled=false"]
        return measure(BIN / "spark-submit", *spark, folder / "job.py", options.model, folder)

    ours = submit(OURS)
    print(f"match: {summary(ours)}", flush=True)
    found = pd.read_parquet(folder / "out")
    sample = np.arange(0, len(queries), len(queries) // 200)
    scores = found.pivot(index="id", columns="rank", values="similarity").reindex(sample).to_numpy()
    exact = exact_scores(sisg_spark.load(options.model), rows, queries, sample)
    print(f"the exact best: {np.mean(scores[:, 0] > exact[:, 0] - 1e-4):.1%};", end=" ")
    print(f"of the exact ten: {np.mean(scores > exact[:, -1:] - 1e-4):.1%};", end=" ")
    print(f"the garbled row: {found.query('rank == 1').eval('id == found').mean():.1%}", flush=True)
    if options.peers:
        from sparse_dot_topn import sp_matmul_topn

        started, tf_idf = time.perf_counter(), characters().set_params(dtype=np.float32)
        matrix, built = tf_idf.fit_transform(rows).T.tocsr(), time.perf_counter()
        top = sp_matmul_topn(tf_idf.transform(queries[:1000]), matrix, 10, n_threads=2)
        print(
            f"sparse_dot_topn: {built - started:.0f} s, and "
            f"{time.perf_counter() - built:.1f} s for 1,000 queries;",
            end=" ",
        )
        print(
            f"the garbled row: {np.mean(np.arange(1000) == top.argmax(axis=1).A1):.1%}", flush=True
        )
        theirs = submit(MINHASH)
        print(
            f"MinHashLSH: {theirs.seconds:.0f} s for 20 queries;",
            theirs.output.rpartition("found")[2][:4],
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("model", "corpus"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--peers", action="store_true")
    with tempfile.TemporaryDirectory() as temporary:
        main(parser.parse_args(), Path(temporary))
