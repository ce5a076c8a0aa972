"""Quality against the number of workers, beside a plain mean and MLlib's Word2Vec.

    workers.py run CORPUS SETS RESULTS.jsonl --method curvature --workers 1 2 8 --seeds 0 1 2
    workers.py plot RESULTS.jsonl PLOT.png

A run appends a line for each model, and skips those that are there already. No time is measured.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from pyspark.ml.feature import Word2Vec
from pyspark.sql import SparkSession
from scoring import scores

import sisg_spark

LABELS = {"curvature": "sisg-spark", "mean": "sisg-spark --merge mean", "mllib": "MLlib Word2Vec"}


def ours(text, sets, method, workers, seed):
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "model"
        settings = sisg_spark.Settings(dim=100, workers=workers, merge=method, seed=seed)
        sisg_spark.train(text, output, settings)
        model, manifest = (
            sisg_spark.load(output),
            json.loads((output / "manifest.json").read_text()),
        )
    loss = round(manifest["rounds"][-1]["held_out_loss"], 4)
    redone = max(record["caution"] for record in manifest["rounds"]) > 1
    return scores(sets, model.words, model.vectors) | {"loss": loss, "redone": redone}


def mllib(text, sets, _, workers, seed):
    tokens = text.selectExpr("split(value, ' ') AS tokens")
    estimator = Word2Vec(
        vectorSize=100, maxIter=5, numPartitions=workers, seed=seed, inputCol="tokens"
    )
    vectors = {
        word: vector.toArray() for word, vector in estimator.fit(tokens).getVectors().collect()
    }
    counts = tokens.selectExpr("explode(tokens) AS word").groupBy("word").count()
    words = [row.word for row in counts.orderBy("count", ascending=False).limit(30_000).collect()]
    return scores(sets, words, lambda some: [vectors.get(word, np.zeros(100)) for word in some])


def run(options):
    spark = (
        SparkSession.builder.master("local[*]")
        .config("spark.driver.host", "127.0.0.1")
        .config("spark.driver.memory", "8g" if options.method == "mllib" else "1g")
        .config("spark.driver.maxResultSize", "0")
        .config("spark.ui.enabled", "false")
        .config("spark.ui.showConsoleProgress", "false")
        .getOrCreate()
    )
    text, measure = (
        spark.read.text(str(options.corpus)),
        mllib if options.method == "mllib" else ours,
    )
    options.results.touch()
    for seed in options.seeds:
        for workers in options.workers:
            key = {"corpus": options.corpus.stem, "method": options.method}
            key |= {"workers": workers, "seed": seed}
            if json.dumps(key)[:-1] + "," not in options.results.read_text():
                result = key | measure(text, options.sets, options.method, workers, seed)
                with options.results.open("a") as file:
                    print(json.dumps(result), file=file)


def plot(options):
    from matplotlib import pyplot

    results = pd.read_json(options.results, lines=True).drop(columns="seed")
    groups = results.groupby(["corpus", "method", "workers"])
    means = groups[["similarity", "syntactic", "loss"]].mean().assign(seeds=groups.size())
    print(means.round(3).to_string())
    figure, axes = pyplot.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
    titles = {
        "similarity": "Word similarity (Spearman x 100)",
        "syntactic": "Syntactic analogies (%)",
    }
    for axis, (column, title) in zip(axes, titles.items(), strict=True):
        for method, label in LABELS.items():
            curve = means.loc[results.corpus[0], method][column]
            if method == "mean":  # one worker merges nothing, so both rules start there
                curve = pd.concat([means.loc[results.corpus[0], "curvature"][column][:1], curve])
            axis.plot(curve, marker="o", label=label)
        axis.set_xscale("log", base=2)
        axis.set_xticks(ticks := sorted(set(results.workers)), labels=ticks)
        axis.set(title=title, xlabel="workers (partitions for MLlib)", ylim=(0, 80))
        axis.grid(alpha=0.3)
    axes[0].legend(loc="lower left")
    figure.savefig(options.plot, dpi=110)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for action, paths in ((run, ["corpus", "sets", "results"]), (plot, ["results", "plot"])):
        command = commands.add_parser(action.__name__)
        command.set_defaults(action=action)
        for name in paths:
            command.add_argument(name, type=Path)
    running = commands.choices["run"]
    running.add_argument("--method", choices=LABELS, default="curvature")
    running.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4, 8, 16, 32, 64])
    running.add_argument("--seeds", type=int, nargs="+", default=[0])
    arguments = parser.parse_args()
    arguments.action(arguments)
