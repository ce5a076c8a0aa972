"""Predicting beside fastText and its fork fasttext-new, on one core, and then in Spark.

    classifier_serving.py LID.ftz LANGUAGES.csv.xz WIKI

Pages have about 2 KB. Each of our runs is in a new thread, and so starts with an empty cache of
tokens. The best of three runs counts. The fork runs in a process of its own, if it is installed.
"""

import csv
import lzma
import pickle
import random
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import fasttext
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measuring import measure
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

import sisg_spark

FORK = """
import pickle, sys, timeit, fasttext_new
model, texts = fasttext_new.load_model(sys.argv[1]), pickle.load(open(sys.argv[2], "rb"))
print(min(timeit.repeat(lambda: model.predict(texts), "gc.enable()", number=1, repeat=3)))
"""


def pages(sentences):
    found, page = [], ""
    for sentence in sentences:
        page += sentence + " "
        if len(page.encode()) >= 2000:
            found.append(page)
            page = ""
    return random.Random(0).sample(found, len(found))


def timed(function, *arguments):
    started = time.perf_counter()
    with ThreadPoolExecutor(1) as new_thread:
        new_thread.submit(function, *arguments).result()
    return time.perf_counter() - started


def agreement(ours, theirs, texts):
    same = 0
    for own, labels, chances in zip(ours.predict(texts, 3), *theirs.predict(texts, 3), strict=True):
        has_the_labels = [f"__label__{label}" for label, _ in own] == list(labels)
        same += has_the_labels and np.allclose([p for _, p in own], chances, rtol=0, atol=1e-4)
    return same


def compare(name, path, texts, folder):
    ours, theirs = sisg_spark.load(path), fasttext.load_model(str(path))
    same = agreement(ours, theirs, texts)
    runs = [(timed(ours.predict, texts), timed(theirs.predict, texts)) for _ in range(3)]
    own, peer = np.min(runs, axis=0)
    megabytes = sum(len(text.encode()) for text in texts) / 1e6
    line = f"{name}: {megabytes / own:.0f} MB/s, {peer / own:.1f}x fastText"
    if find_spec("fasttext_new"):
        (folder / "texts").write_bytes(pickle.dumps(texts))
        fork = measure(sys.executable, "-c", FORK, path, folder / "texts").output.split()[-1]
        line += f", {float(fork) / own:.1f}x the fork"
    print(f"{line}; the same top three on {same:,} of {len(texts):,}", flush=True)


def in_spark(path, texts, folder):
    def language(text):
        import builtins

        models = vars(builtins).setdefault("fasttext_models", {})  # one for each worker
        if path not in models:
            models[path] = fasttext.load_model(path)
        return models[path].predict([text.replace("\n", " ")])[0][0][0]

    (folder / "pages").mkdir()
    for part in range(2):
        pq.write_table(pa.table({"text": texts[part::2]}), folder / "pages" / f"{part}.parquet")
    spark = (
        SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false").getOrCreate()
    )
    frame = spark.read.parquet(str(folder / "pages"))
    ours = sisg_spark.register(spark, path).predict("text")[0]["label"]
    columns = [ours, F.udf(language)("text")]
    runs = [[timed(frame.groupBy(column).count().collect) for column in columns] for _ in range(3)]
    own, peer = np.min(runs, axis=0)
    print(f"Spark, {len(texts):,} pages: {own:.1f} s against {peer:.1f} s, {peer / own:.1f}x")


def main(lid, languages, wiki):
    with lzma.open(languages, "rt", newline="") as file:
        rows = [(" ".join(text.split()), label) for text, label in list(csv.reader(file))[1:]]
    sentences = [text for text, _ in rows]
    with open(wiki) as file:
        english = pages(line.strip() for line in file.readlines(200_000_000))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        compare("pages in English", lid, english[:10_000], folder)
        compare("pages in 75 languages", lid, pages(sentences), folder)
        compare(
            "sentences in 75 languages", lid, random.Random(0).sample(sentences, 50_000), folder
        )

        lines = [f"__label__{len(page) % 5} {page}\n" for page in english[-2000:]]
        (folder / "train.txt").write_text("".join(lines))
        bigrams = fasttext.train_supervised(
            str(folder / "train.txt"), wordNgrams=2, epoch=1, thread=10, verbose=0
        )
        bigrams.save_model(str(folder / "bigrams.bin"))
        compare("softmax with word bigrams", folder / "bigrams.bin", english[:5000], folder)
        in_spark(lid, english, folder)


if __name__ == "__main__":
    main(*sys.argv[1:])
